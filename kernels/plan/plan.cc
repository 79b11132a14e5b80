#include "tenfold/kernels/plan/plan.h"

#include <algorithm>
#include <bitset>
#include <limits>

#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/op_table.h"

namespace tenfold {
namespace {

using DimSet = std::bitset<kMaxRank>;

absl::StatusOr<DimSet> ReducedDims(const Dims& dims, int64_t rank) {
  DimSet reduced;
  if (dims.empty()) return reduced.set();
  for (const int64_t given : dims) {
    TENFOLD_ASSIGN_OR_RETURN(const int64_t dim, WrapDim(given, rank));
    if (reduced[dim]) return Invalid("dim ", dim, " appears twice in ", ToString(dims));
    reduced.set(dim);
  }
  return reduced;
}

absl::Status CheckPiece(const Piece& piece, const Dims& shape) {
  TENFOLD_RETURN_IF_ERROR(CheckShape(piece.whole_shape));
  bool fits = piece.whole_shape.size() == shape.size() && piece.start.size() == shape.size();
  for (size_t d = 0; fits && d < shape.size(); ++d) {
    fits = piece.start[d] >= 0 && piece.start[d] <= piece.whole_shape[d] - shape[d];
  }
  if (fits) return absl::OkStatus();
  return Invalid("a piece of shape ", ToString(shape), " at ", ToString(piece.start),
                 " does not lie within ", ToString(piece.whole_shape));
}

absl::Status Broadcast(const char* name, const std::optional<TensorRef>& tensor, Operand operand,
                       const Dims& shape, Axes& axes) {
  if (!tensor) return absl::OkStatus();
  const absl::StatusOr<Layout> layout = tensor->layout.Expand(shape);
  if (!layout.ok()) return Within(name, layout.status());
  for (size_t d = 0; d < shape.size(); ++d) axes[d].strides[operand] = layout->strides[d];
  return absl::OkStatus();
}

bool Takes(const Op& op, OpTraits trait) {
  const OpInfo* info = FindOp(op.name);
  return info != nullptr && info->Has(trait);
}

// Hands a parameter of the whole reduction to the ops that take it. If none does, all get it, so
// that the recipe refuses it.
template <class T>
void Share(const Op& shared, T Op::* parameter, OpTraits trait, std::vector<Op>& ops) {
  const auto takes = [trait](const Op& op) { return Takes(op, trait); };
  if (shared.*parameter == T()) return;
  const bool taken = std::any_of(ops.begin(), ops.end(), takes);
  for (Op& op : ops) {
    if (op.*parameter == T() && (!taken || takes(op))) op.*parameter = shared.*parameter;
  }
}

Signature SignatureOf(const Reduction& reduction, const Inputs& inputs) {
  const DType input = inputs.input.dtype;
  const bool casts =
      reduction.dtype && (*reduction.dtype != input || !IsFloating(input) || inputs.minus);
  std::vector<Op> ops = reduction.ops;
  Share(reduction.shared, &Op::correction, kTakesCorrection, ops);
  Share(reduction.shared, &Op::p, kTakesP, ops);
  Share(reduction.shared, &Op::k, kTakesK, ops);
  for (Op& op : ops) op.q_axis |= op.q.empty() && reduction.shared.q_axis && Takes(op, kTakesQ);
  Share(reduction.shared, &Op::q, kTakesQ, ops);
  Share(reduction.shared, &Op::interpolation, kTakesInterpolation, ops);
  Share(reduction.shared, &Op::edges, kTakesBins, ops);
  Share(reduction.shared, &Op::bins, kTakesBins, ops);
  Share(reduction.shared, &Op::range, kTakesBins, ops);
  return {.ops = std::move(ops),
          .input = input,
          .cast = casts ? reduction.dtype : std::nullopt,
          .abs = reduction.abs,
          .subtracts = inputs.minus.has_value(),
          .weighted = inputs.weights.has_value(),
          .wide_weights = inputs.weights && !HoldsExactly(DType::kFloat32, inputs.weights->dtype),
          .placed = reduction.piece.has_value()};
}

absl::Status CheckSlices(const Plan& plan, const Dims& shape) {
  for (const Output& output : plan.recipe.outputs) {
    if (output.needs_elements && plan.whole_slice_count == 0) {
      return Invalid(output.name, " has no value over a dim of size 0, in shape ", ToString(shape));
    }
    const Op& op = plan.recipe.signature.ops[output.op];
    if (op.k.value_or(0) > plan.whole_slice_count) {
      return Invalid("k is ", op.k.value_or(0), ", but a slice has only ", plan.whole_slice_count,
                     " elements");
    }
    if (!IsFolded(output.formula)) TENFOLD_RETURN_IF_ERROR(CheckShape(plan.ShapeOf(output)));
  }
  TENFOLD_RETURN_IF_ERROR(CheckCountsFit(plan.recipe, plan.result_count));
  if (plan.slice_count != plan.whole_slice_count) return CheckHasState(plan.recipe);
  return absl::OkStatus();
}

}  // namespace

Axes Simplify(Axes axes, Operand leader) {
  axes.erase(std::remove_if(axes.begin(), axes.end(), [](const Axis& a) { return a.size == 1; }),
             axes.end());
  // A broadcast axis goes outermost, so that the inner loops run through memory. If none can, it
  // goes innermost, so that scattered elements are fetched only once.
  const bool runs = std::any_of(axes.begin(), axes.end(),
                                [leader](const Axis& a) { return a.strides[leader] == 1; });
  const auto rank = [&](const Axis& axis) {
    const int64_t stride = axis.strides[leader];
    return stride == 0 && runs ? std::numeric_limits<int64_t>::max() : stride;
  };
  std::stable_sort(axes.begin(), axes.end(),
                   [&](const Axis& a, const Axis& b) { return rank(a) > rank(b); });
  Axes merged;
  for (const Axis& axis : axes) {
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!merged.empty() && merged.back().reduced == axis.reduced &&
        std::equal(merged.back().strides.begin(), merged.back().strides.end(), axis.strides.begin(),
                   continues)) {
      merged.back().size *= axis.size;
      merged.back().strides = axis.strides;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

size_t ChooseStepAxis(const Axes& axes, int64_t long_size) {
  size_t best = axes.size();
  for (size_t i = axes.size(); i-- > 0;) {
    if (!axes[i].reduced) continue;
    if (axes[i].size >= long_size) return i;
    if (best == axes.size() || axes[i].size > axes[best].size) best = i;
  }
  return best;
}

Dims Plan::ShapeOf(const Output& output) const {
  const Op& op = recipe.signature.ops[output.op];
  if (output.formula == Formula::kBinEdges) return {recipe.binnings[output.job].bins + 1};
  Dims shape = result_shape;
  if (output.formula == Formula::kBinCounts) shape.push_back(recipe.binnings[output.job].bins);
  if (op.q_axis) shape.insert(shape.begin(), std::ssize(op.q));
  return shape;
}

Axes KeptAxes(const Plan& plan) {
  Axes kept;
  std::copy_if(plan.axes.begin(), plan.axes.end(), std::back_inserter(kept),
               [](const Axis& axis) { return !axis.reduced; });
  return kept;
}

Axes SliceAxes(const Plan& plan, bool by_position) {
  Axes reduced;
  std::copy_if(plan.axes.begin(), plan.axes.end(), std::back_inserter(reduced),
               [](const Axis& axis) { return axis.reduced; });
  return Simplify(std::move(reduced), by_position ? kPosition : kInput);
}

absl::Status CheckWeightsDoNotCancel(const Reduction& reduction, const Inputs& inputs) {
  if (!inputs.weights || inputs.weights->layout.rank() != 1 || reduction.piece) {
    return absl::OkStatus();
  }
  const Dims& shape = inputs.input.layout.shape;
  const int64_t length = inputs.weights->layout.count();
  TENFOLD_ASSIGN_OR_RETURN(const DimSet reduced, ReducedDims(reduction.dims, std::ssize(shape)));
  const auto averages = std::ranges::find_if(reduction.ops, [](const Op& op) {
    return Takes(op, kTakesWeights) && !Takes(op, kTakesNegativeWeights);
  });
  if (length < 2 || averages == reduction.ops.end() || reduced[shape.size() - 1]) {
    return absl::OkStatus();
  }
  const auto along = [&](size_t dim) {
    Dims spelled(shape.size(), 1);
    spelled[dim] = length;
    return ToString(spelled);
  };
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!reduced[dim] || shape[dim] != length) continue;
    return Invalid("weights of shape [", length,
                   "] line up with the last dim, which is kept, and so ", "would cancel in ",
                   averages->name, "; give them the shape ", along(dim), " to weigh along dim ",
                   dim, ", or ", along(shape.size() - 1), " for the last dim");
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> MakePlan(const Reduction& reduction, const Inputs& inputs, Pass pass) {
  const Layout& input = inputs.input.layout;
  const Dims& shape = input.shape;
  Plan plan;
  TENFOLD_ASSIGN_OR_RETURN(
      plan.recipe, MakeRecipe(SignatureOf(reduction, inputs),
                              pass == Pass::kResults ? Purpose::kResults : Purpose::kStates));
  TENFOLD_ASSIGN_OR_RETURN(const DimSet reduced, ReducedDims(reduction.dims, input.rank()));
  if (reduction.piece) TENFOLD_RETURN_IF_ERROR(CheckPiece(*reduction.piece, shape));
  if (inputs.where && inputs.where->dtype != DType::kBool) {
    return Invalid("where must be bool, not ", NameOf(inputs.where->dtype));
  }

  if (pass == Pass::kBackward && reduction.dtype && !IsFloating(*reduction.dtype)) {
    return Invalid("a cast to ", NameOf(*reduction.dtype), " has no gradient");
  }

  // Positions and the gradient keep axes from merging, so they get strides only when needed.
  const auto locates = [](const Job& job) { return job.accumulator == Accumulator::kExtreme; };
  const bool positions = plan.recipe.gives_indices || plan.recipe.orders ||
                         (pass != Pass::kResults &&
                          std::any_of(plan.recipe.jobs.begin(), plan.recipe.jobs.end(), locates));
  Axes axes(shape.size());
  plan.result_count = plan.slice_count = plan.whole_slice_count = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    Axis& axis = axes[d];
    axis.size = shape[d];
    axis.reduced = reduced[d];
    axis.strides[kInput] = input.strides[d];
    if (pass == Pass::kBackward) axis.strides[kGradient] = plan.result_count * plan.slice_count;
    if (!axis.reduced) {
      axis.strides[kResult] = plan.result_count;
      plan.result_count *= axis.size;
      continue;
    }
    if (positions) axis.strides[kPosition] = plan.whole_slice_count;
    if (reduction.piece) plan.first_position += reduction.piece->start[d] * axis.strides[kPosition];
    plan.slice_count *= axis.size;
    plan.whole_slice_count *= reduction.piece ? reduction.piece->whole_shape[d] : axis.size;
  }
  for (const Axis& axis : axes) {
    if (!axis.reduced || reduction.keepdim)
      plan.result_shape.push_back(axis.reduced ? 1 : axis.size);
  }
  TENFOLD_RETURN_IF_ERROR(CheckSlices(plan, shape));
  TENFOLD_RETURN_IF_ERROR(Broadcast("where", inputs.where, kWhere, shape, axes));
  TENFOLD_RETURN_IF_ERROR(Broadcast("weights", inputs.weights, kWeights, shape, axes));
  TENFOLD_RETURN_IF_ERROR(Broadcast("minus", inputs.minus, kMinus, shape, axes));

  for (Axis& axis : axes) {
    if (plan.result_count == 0 || (plan.slice_count == 0 && axis.reduced)) axis.size = 1;
  }
  plan.axes = Simplify(std::move(axes), kInput);
  return plan;
}

}  // namespace tenfold
