#pragma once

#include <optional>

#include "tenfold/tensor.h"

namespace tenfold {

struct SumLayerOptions {
  int64_t dim = 0;  // A negative one counts from the end.
  // An input with one dim more than this is a batch, and a non-negative `dim` shifts by one.
  std::optional<int64_t> sample_rank = {};
  bool average = false;
  bool squeeze = true;  // Drops the summed dim, unless it is the only one.
};

// A network layer that sums or averages one dim. Not thread-safe.
class SumLayer {
 public:
  explicit SumLayer(SumLayerOptions options = {}) : options_(options) {}

  absl::StatusOr<Tensor> Forward(const Tensor& input, const CallOptions& options = {});

  // The dense gradient of the last Forward's input. `gradient` has its output's shape, and any
  // strides.
  absl::StatusOr<Tensor> Backward(const Tensor& gradient, const CallOptions& options = {}) const;

  // Lets go of the last input and output.
  void ClearState() { last_.reset(); }

 private:
  SumLayerOptions options_;
  std::optional<tenfold::Forward> last_;
};

}  // namespace tenfold
