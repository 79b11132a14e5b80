#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/kernels/plan/gradient.h"
#include "tenfold/kernels/plan/plan.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold {

// States are *exported*: for each job and field in turn, a row-major array of one 8-byte word per
// result; then for each binning the int64 counts of each result. That form is the same on every
// device.
struct Outputs {
  std::span<std::byte* const> results;  // One per output of the recipe, or none.
  std::byte* states = nullptr;          // Needs a recipe made for Purpose::kStates.
};

// Order statistics to take from a plan's slices. Its picks either all have `values`, or all have a
// `tied_state`, or add to `gradient`.
struct Selection {
  std::vector<Pick> picks = {};
  std::byte* gradient = nullptr;

  // Whether positions and ties are wanted, besides the keys.
  bool Locates() const;
  // Whether slices should be sorted: for a mode, or for more picks than this.
  bool Sorts(size_t most_selected) const;
};

// A place for tensors, and the kernels that run there. Thread-safe.
//
// Each call returns once its work is done. Pointers are into the device's memory unless named
// `host`. What a kernel writes is row-major and overlaps nothing that it reads; after a failure it
// holds anything.
class Device {
 public:
  virtual ~Device() = default;

  // "cpu" or "cuda:0"
  virtual const std::string& name() const = 0;
  // Such as "AVX2" or "NVIDIA H100".
  virtual std::string model() const = 0;
  virtual Memory& memory() = 0;
  // The error, once one has made the device unusable.
  virtual absl::Status health() const { return absl::OkStatus(); }

  // Bytes of the jobs' state per result, the same on every device.
  virtual int64_t StateBytes(const Recipe& recipe) const = 0;

  absl::Status Reduce(const Context& context, const Plan& plan, const Inputs& inputs,
                      const Outputs& outputs);
  // Joins the states of `result_count` results. There is at least one part.
  absl::Status Merge(const Context& context, const Recipe& recipe, int64_t result_count,
                     std::span<const std::byte* const> parts, const Outputs& outputs);
  // Writes the sum of the outputs' gradients, of dtype ComputedAs(input). The plan is for
  // Pass::kBackward, the input is floating, and `incoming` is not empty. Null `states` are
  // recomputed.
  absl::Status Backward(const Context& context, const Plan& plan, const Inputs& inputs,
                        const std::byte* states, std::span<const Incoming> incoming,
                        std::byte* gradient);

  // Between a view and its elements in row-major order. Only a broken device fails to Scatter.
  virtual absl::Status Gather(const Context& context, const TensorRef& from, std::byte* dense) = 0;
  virtual absl::Status Scatter(const Context& context, const std::byte* dense,
                               const TensorRef& to) = 0;
  virtual absl::Status Zero(std::byte* to, int64_t bytes) = 0;
  virtual absl::Status CopyIn(const void* host, int64_t bytes, std::byte* to) = 0;
  // Copies `count` elements from the row-major index `first` on.
  virtual absl::Status CopyOut(const Context& context, const TensorRef& from, int64_t first,
                               int64_t count, void* host) = 0;

 private:
  // Fills a binning's counts, which have that offset in exported states.
  using Counter =
      absl::FunctionRef<absl::Status(const Binning&, int64_t offset, std::byte* counts)>;

  absl::Status CountHistograms(const Context& context, const Plan& plan, const Inputs& inputs,
                               const Outputs& outputs);
  absl::Status MergeHistograms(const Context& context, const Recipe& recipe, int64_t result_count,
                               std::span<const std::byte* const> parts, const Outputs& outputs);
  absl::Status MakeHistograms(const Context& context, const Recipe& recipe,
                              const std::vector<Binning>& binnings, int64_t result_count,
                              const Outputs& outputs, Counter count);
  // Of all slices together, without NaN. As in NumPy, that of no elements is 0 to 1.
  absl::StatusOr<std::array<double, 2>> RangeOf(const Context& context, const Plan& plan,
                                                const Inputs& inputs);

  // Reduce, Merge and Backward, for recipes that only fold.
  virtual absl::Status Join(const Context& context, const Recipe& recipe, int64_t result_count,
                            std::span<const std::byte* const> parts, const Outputs& outputs) = 0;
  virtual absl::Status Fold(const Context& context, const Plan& plan, const Inputs& inputs,
                            const Outputs& outputs) = 0;
  virtual absl::Status Differentiate(const Context& context, const Plan& plan, const Inputs& inputs,
                                     const std::byte* states, std::span<const Incoming> incoming,
                                     std::byte* gradient) = 0;
  virtual absl::Status Select(const Context& context, const Plan& plan, const Inputs& inputs,
                              const Selection& selection) = 0;
  // Adds each element, as float64, to counts[result][slot]; see bins.h. The input is not empty.
  virtual absl::Status Tally(const Context& context, const Plan& plan, const Inputs& inputs,
                             const std::vector<double>& thresholds, int64_t* counts) = 0;
};

// The GPUs of this machine.
struct GpuDriver {
  // Fails with the reason if there are none.
  absl::StatusOr<int> (*count)();
  // `on_failure` is called at most once, from any thread, when health() stops being OK.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(int index, std::function<void()> on_failure);
};

}  // namespace tenfold
