// Parts a recipe into its streaming ops, order statistics and histograms, which back ends run
// apart.

#include "tenfold/kernels/device/device.h"

#include <algorithm>
#include <numeric>

#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold {
namespace {

// One pick per q, in ascending order. `place(pick, offset)` gets its offset in the output.
template <class Place>
void AddPicks(const Plan& plan, size_t index, std::vector<Pick>& picks, Place place) {
  const Output& output = plan.recipe.outputs[index];
  const Op& op = plan.recipe.signature.ops[output.op];
  std::vector<size_t> order(std::max<size_t>(op.q.size(), 1));
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return op.q[a] < op.q[b]; });
  for (const size_t i : order) {
    place(picks.emplace_back(Pick{.statistic = FindOp(op.name)->statistic,
                                  .interpolation = output.interpolation,
                                  .skip_nan = output.params.skip_nan,
                                  .k = op.k.value_or(0),
                                  .q = op.q.empty() ? 0 : op.q[i],
                                  .output = static_cast<int>(index),
                                  .dtype = output.dtype}),
          static_cast<int64_t>(i) * plan.result_count);
  }
}

Plan WithoutOutputs(Plan plan) {
  plan.recipe.outputs.clear();
  return plan;
}

// The outputs that accumulators give.
struct Folded {
  Folded(const Plan& whole, const Outputs& all) : plan(WithoutOutputs(whole)), states(all.states) {
    for (size_t i = 0; i < all.results.size(); ++i) {
      if (!IsFolded(whole.recipe.outputs[i].formula)) continue;
      plan.recipe.outputs.push_back(whole.recipe.outputs[i]);
      results.push_back(all.results[i]);
    }
  }

  Outputs outputs() const { return {results, states}; }

  Plan plan;
  std::vector<std::byte*> results;
  std::byte* states;
};

}  // namespace

bool Selection::Locates() const {
  const auto locates = [](const Pick& pick) { return pick.indices || pick.tied_state; };
  return gradient != nullptr || std::any_of(picks.begin(), picks.end(), locates);
}

bool Selection::Sorts(size_t most_selected) const {
  const auto is_mode = [](const Pick& pick) { return pick.statistic == Statistic::kMode; };
  return picks.size() > most_selected || std::any_of(picks.begin(), picks.end(), is_mode);
}

absl::Status Device::Reduce(const Context& context, const Plan& plan, const Inputs& inputs,
                            const Outputs& outputs) {
  TENFOLD_RETURN_IF_ERROR(CountHistograms(context, plan, inputs, outputs));
  if (plan.result_count == 0) return absl::OkStatus();
  if (plan.recipe.OnlyFolds()) return Fold(context, plan, inputs, outputs);
  if (const Folded folded(plan, outputs); !plan.recipe.jobs.empty()) {
    TENFOLD_RETURN_IF_ERROR(Fold(context, folded.plan, inputs, folded.outputs()));
  }
  if (!plan.recipe.orders) return absl::OkStatus();
  Selection selection;
  for (size_t i = 0; i < outputs.results.size(); ++i) {
    const Output& output = plan.recipe.outputs[i];
    if (output.formula == Formula::kOrderIndex) {
      selection.picks.back().indices = outputs.results[i];
    } else if (IsOrder(output.formula)) {
      AddPicks(plan, i, selection.picks, [&](Pick& pick, int64_t offset) {
        pick.values = outputs.results[i] + offset * SizeOf(output.dtype);
      });
    }
  }
  return Select(context, plan, inputs, selection);
}

absl::Status Device::Merge(const Context& context, const Recipe& recipe, int64_t result_count,
                           std::span<const std::byte* const> parts, const Outputs& outputs) {
  TENFOLD_RETURN_IF_ERROR(MergeHistograms(context, recipe, result_count, parts, outputs));
  if (recipe.jobs.empty()) return absl::OkStatus();
  const Folded folded({recipe}, outputs);
  return Join(context, folded.plan.recipe, result_count, parts, folded.outputs());
}

absl::Status Device::Backward(const Context& context, const Plan& plan, const Inputs& inputs,
                              const std::byte* states, std::span<const Incoming> incoming,
                              std::byte* gradient) {
  if (plan.result_count == 0 || plan.slice_count == 0) return absl::OkStatus();
  if (plan.recipe.OnlyFolds())
    return Differentiate(context, plan, inputs, states, incoming, gradient);

  // A value that shares its gradient among ties does so as an extreme would, from a state that
  // Select makes up. The others add theirs to a few elements afterwards.
  Plan dense = WithoutOutputs(plan);
  std::vector<Incoming> dense_incoming;
  Selection tied;
  Selection sparse{.gradient = gradient};
  std::vector<int64_t> tied_offsets;
  for (const Incoming& one : incoming) {
    Output output = plan.recipe.outputs[one.output];
    if (output.formula == Formula::kOrderValue) {
      AddPicks(plan, one.output, sparse.picks, [&](Pick& pick, int64_t offset) {
        pick.incoming = one.data ? one.data + offset * SizeOf(one.dtype) : nullptr;
        pick.incoming_dtype = one.dtype;
      });
      continue;
    }
    if (output.formula == Formula::kOrderTied) {
      AddPicks(plan, one.output, tied.picks, [](Pick&, int64_t) {});
      tied_offsets.push_back(StateBytes(dense.recipe) * plan.result_count);
      output.formula = Formula::kTiedExtreme;
      output.job = static_cast<int>(dense.recipe.jobs.size());
      dense.recipe.jobs.push_back({Accumulator::kExtreme,
                                   ElementOf(plan.recipe.keys),
                                   {.skip_nan = output.params.skip_nan}});
    }
    dense_incoming.push_back({dense.recipe.outputs.size(), one.data, one.dtype});
    dense.recipe.outputs.push_back(std::move(output));
  }

  Buffer made;
  if (!tied.picks.empty()) {
    TENFOLD_ASSIGN_OR_RETURN(
        made, context.Allocate(memory(), StateBytes(dense.recipe) * plan.result_count));
    if (!plan.recipe.jobs.empty()) {
      TENFOLD_RETURN_IF_ERROR(Fold(context, WithoutOutputs(plan), inputs, {.states = made.get()}));
    }
    for (size_t i = 0; i < tied.picks.size(); ++i) {
      tied.picks[i].tied_state = reinterpret_cast<double*>(made.get() + tied_offsets[i]);
    }
    TENFOLD_RETURN_IF_ERROR(Select(context, plan, inputs, tied));
  }
  TENFOLD_RETURN_IF_ERROR(
      dense_incoming.empty()
          ? Zero(gradient, inputs.input.layout.count() * SizeOf(ComputedAs(inputs.input.dtype)))
          : Differentiate(context, dense, inputs, made ? made.get() : states, dense_incoming,
                          gradient));
  return sparse.picks.empty() ? absl::OkStatus() : Select(context, plan, inputs, sparse);
}

}  // namespace tenfold
