#include "tenfold/kernels/cuda/geometry.h"
#include "tenfold/kernels/cuda/reduce.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold::cuda {

static_assert(BackwardArguments::kMostTerms >= 2 * kMaxOps);

absl::Status Backward(const Context& context, Stream& stream, const Plan& plan,
                      const Inputs& inputs, const std::byte* states,
                      std::span<const Incoming> incoming, std::byte* gradient) {
  const Recipe& recipe = plan.recipe;
  const Terms terms = TermsOf(plan, inputs, states != nullptr, incoming);
  const Element element = recipe.jobs[terms.list[0].output.job].element;
  const auto geometry = [&](Sharing sharing) {
    return GeometryOf(plan, BackwardAxes(plan), inputs, element, sharing);
  };

  // A slice that one block holds in registers recomputes its state there.
  BackwardArguments arguments{.geometry = geometry(Sharing::kWholeSlice)};
  Geometry& g = arguments.geometry;
  const bool lacks_states = states == nullptr && (terms.needs & kNeedsState) != 0;
  const bool recomputes = lacks_states && g.tiles <= g.team.lanes;
  if (!recomputes) g = geometry(Sharing::kSpread);
  if (lacks_states && !recomputes) {
    TENFOLD_ASSIGN_OR_RETURN(
        std::byte* const made,
        stream.Scratch(FirstField(recipe, recipe.jobs.size()) * plan.result_count * 8));
    TENFOLD_RETURN_IF_ERROR(Reduce(context, stream, plan, inputs, {.states = made}));
    states = made;
  }

  const bool weights_depend_on_elements =
      inputs.weights && recipe.weight_rules.of_nans != recipe.weight_rules.of_numbers;
  arguments.reads_elements =
      recomputes || weights_depend_on_elements || (terms.needs & kNeedsElements) != 0;
  arguments.gradient = ViewOf(g, kGradient, gradient, ComputedAs(inputs.input.dtype));
  arguments.sources = SourcesOf(g, recipe, inputs, stream.faults());
  for (const Term& term : terms.list) {
    const int64_t first_word = FirstField(recipe, term.output.job) * plan.result_count;
    arguments.terms[arguments.term_count++] = {
        term.output.formula,
        term.output.params,
        (term.needs & kNeedsState) != 0,
        term.incoming.dtype,
        term.incoming.data,
        states != nullptr ? reinterpret_cast<const uint64_t*>(states) + first_word : nullptr};
  }
  const auto choose = element == Element::kFloat32 ? Float32Backward : Float64Backward;
  return stream.Launch(context, choose(inputs.weights.has_value(), recomputes), BlocksOf(g),
                       BlockElementsOf(g), arguments);
}

}  // namespace tenfold::cuda
