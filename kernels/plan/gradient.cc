#include "tenfold/kernels/plan/gradient.h"

#include "tenfold/kernels/plan/op_table.h"

namespace tenfold {

Terms TermsOf(const Plan& plan, const Inputs& inputs, bool has_states,
              std::span<const Incoming> incoming) {
  Terms terms;
  for (const Incoming& one : incoming) {
    Output output = plan.recipe.outputs[one.output];
    const bool mean = output.formula == Formula::kMean || output.formula == Formula::kMomentsMean;
    if (mean && !inputs.where && !inputs.weights && !output.params.skip_nan && !has_states) {
      // The count is known, so the input need not be read for it.
      output.formula = Formula::kSum;
      output.params.gain = 1 / static_cast<double>(plan.slice_count);
    }
    unsigned needs = InfoOf(output.formula).gradient_needs;
    const bool filters = output.params.skip_nan || plan.recipe.signature.abs;
    if (filters) needs |= kNeedsElements;
    // Merged states may count their positions in other tensors.
    const bool located = plan.has_own_states && output.formula == Formula::kTiedExtreme &&
                         !filters && !output.params.magnitude;
    terms.needs |= needs;
    terms.list.push_back({one, std::move(output), needs,
                          located ? std::optional(Formula::kIndexedExtreme) : std::nullopt});
  }
  return terms;
}

// Where the input is permuted, strided reads cost far less than strided writes would.
Axes BackwardAxes(const Plan& plan) {
  const bool reorders = !plan.axes.empty() && plan.axes.back().strides[kGradient] != 1;
  return reorders ? Simplify(plan.axes, kGradient) : plan.axes;
}

}  // namespace tenfold
