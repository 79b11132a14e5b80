#include "tenfold/sum_layer.h"

#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<Tensor> SumLayer::Forward(const Tensor& input, const CallOptions& options) {
  ClearState();
  const int64_t rank = input.layout().rank();
  const bool shifts = options_.dim >= 0 && options_.dim < rank && options_.sample_rank == rank - 1;
  const Reduction reduction{.ops = {{options_.average ? "mean" : "sum"}},
                            .dims = {shifts ? options_.dim + 1 : options_.dim},
                            .keepdim = !options_.squeeze || rank == 1};
  TENFOLD_ASSIGN_OR_RETURN(tenfold::Forward forward,
                           input.ReduceForBackward(reduction, {}, options));
  return last_.emplace(std::move(forward)).results()[0];
}

absl::StatusOr<Tensor> SumLayer::Backward(const Tensor& gradient,
                                          const CallOptions& options) const {
  if (!last_) return absl::FailedPreconditionError("SumLayer::Backward needs a Forward before it");
  return last_->Backward({gradient}, options);
}

}  // namespace tenfold
