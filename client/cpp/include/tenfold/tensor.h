#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tenfold/core/host_tensor.h"
#include "tenfold/core/layout.h"
#include "tenfold/core/reduction.h"

namespace tenfold {

namespace internal {
class Handle;
struct Access;
}  // namespace internal

struct CallOptions {
  absl::Duration timeout = absl::InfiniteDuration();  // Then DEADLINE_EXCEEDED.
  std::stop_token cancel = {};                        // Then CANCELLED.
  // Called on the caller's thread as a transfer goes on.
  std::function<void(int64_t bytes_done, int64_t bytes_in_all)> progress = {};
};

class Tensor;
class Forward;
using Operands = OperandsOf<Tensor>;

// The gradient that reaches each result; a result without one is left out. An empty list stands
// for ones at every floating result.
using Gradients = std::vector<std::optional<Tensor>>;

// A tensor on a server. Copies share one handle, which is released when the last of them goes.
// Thread-safe. It may outlive its Client.
class Tensor {
 public:
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return layout_.shape; }
  TensorType type() const { return {dtype_, layout_.shape}; }
  const Layout& layout() const { return layout_; }
  const std::string& device() const { return device_; }
  const std::string& handle() const;
  // "var" or "max.indices" for the result of a reduction; else empty.
  const std::string& result_name() const { return result_name_; }

  // Views share this tensor's storage. See Layout for what the arguments mean.
  absl::StatusOr<Tensor> Slice(int64_t dim, int64_t start, int64_t stop, int64_t step = 1) const;
  absl::StatusOr<Tensor> Select(int64_t dim, int64_t index) const;
  absl::StatusOr<Tensor> Permute(const Dims& order) const;
  absl::StatusOr<Tensor> Expand(const Dims& shape) const;
  // Never copies: FAILED_PRECONDITION where only a copy could have that shape.
  absl::StatusOr<Tensor> Reshape(const Dims& shape) const;
  absl::StatusOr<Tensor> AsStrided(const Layout& layout, const CallOptions& options = {}) const;

  // A row-major copy on "cpu" or a GPU such as "cuda:0".
  absl::StatusOr<Tensor> Copy(const std::string& device, const CallOptions& options = {}) const;

  absl::StatusOr<HostTensor> Download(const CallOptions& options = {}) const;
  // Hands `write` the row-major bytes in order, whole elements at a time.
  absl::Status DownloadTo(const std::function<absl::Status(std::string_view)>& write,
                          const CallOptions& options = {}) const;

  // The first result of one op with its default parameters: x.Reduce("var", {0, 2}).
  absl::StatusOr<Tensor> Reduce(const std::string& op, const Dims& dims = {},
                                bool keepdim = false) const;

  // The results of all the ops in order, from one read of the data.
  absl::StatusOr<std::vector<Tensor>> Reduce(const Reduction& reduction,
                                             const Operands& operands = {},
                                             const CallOptions& options = {}) const;
  // The same results in this process; small ones take a single round trip.
  absl::StatusOr<std::vector<HostTensor>> Fetch(const Reduction& reduction,
                                                const Operands& operands = {},
                                                const CallOptions& options = {}) const;
  // The same results, written into views of exactly their types.
  absl::Status ReduceInto(const std::vector<Tensor>& out, const Reduction& reduction,
                          const Operands& operands = {}, const CallOptions& options = {}) const;
  // The same results, and what makes their backward pass a single read of the data.
  absl::StatusOr<Forward> ReduceForBackward(const Reduction& reduction,
                                            const Operands& operands = {},
                                            const CallOptions& options = {}) const;
  // The partial state behind those results, for Client::Merge and Client::Finish.
  absl::StatusOr<Tensor> State(const Reduction& reduction, const Operands& operands = {},
                               const CallOptions& options = {}) const;

  // This tensor's gradient, with no forward pass before. If it is a piece of a larger tensor,
  // `state` is the merged state of the whole.
  absl::StatusOr<Tensor> Backward(const Reduction& reduction, const Gradients& gradients = {},
                                  const Operands& operands = {},
                                  const std::optional<Tensor>& state = {},
                                  const CallOptions& options = {}) const;

  // The gradient of broadcasting `shape` to this tensor's: sums away leading dims, and sums
  // stretched ones to size 1. With nothing to sum, it gives this tensor.
  absl::StatusOr<Tensor> SumToSize(const Dims& shape, const CallOptions& options = {}) const;

 private:
  friend internal::Access;

  Tensor(std::shared_ptr<const internal::Handle> handle, DType dtype, Layout layout,
         std::string device)
      : handle_(std::move(handle)),
        dtype_(dtype),
        layout_(std::move(layout)),
        device_(std::move(device)) {}

  absl::StatusOr<Tensor> ViewIfOk(const absl::StatusOr<Layout>& layout) const;

  std::shared_ptr<const internal::Handle> handle_;
  DType dtype_;
  Layout layout_;
  std::string device_;
  std::string result_name_;
};

// A forward pass that the server remembers. It keeps its input and operands alive.
class Forward {
 public:
  const std::vector<Tensor>& results() const { return results_; }

  // The input's gradient. FAILED_PRECONDITION if the input or an operand has been written since.
  absl::StatusOr<Tensor> Backward(const Gradients& gradients = {},
                                  const CallOptions& options = {}) const;

 private:
  friend internal::Access;

  Forward(std::shared_ptr<const internal::Handle> kept, std::vector<Tensor> results)
      : kept_(std::move(kept)), results_(std::move(results)) {}

  std::shared_ptr<const internal::Handle> kept_;
  std::vector<Tensor> results_;
};

}  // namespace tenfold
