#include "tenfold/kernels/cuda/geometry.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace tenfold::cuda {
namespace {

static_assert(kMostDigits > kMaxRank);

int PowerOfTwo(int64_t at_least, int at_most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(at_least, 1, at_most)));
}

// A plan's axes, parted at the step axis. All are innermost first.
struct Parts {
  Axis step{.reduced = true};
  Axes kept, inner, outer;  // The last two are reduced.
  int64_t columns = 1;      // Results within one step.
};

Parts Part(const Axes& axes) {
  const size_t step = ChooseStepAxis(axes, /*long_size=*/kWarp);
  Parts parts;
  if (step < axes.size()) parts.step = axes[step];
  for (size_t i = axes.size(); i-- > 0;) {
    const bool inside = step == axes.size() || i > step;
    if (i == step) continue;
    (!axes[i].reduced ? parts.kept : inside ? parts.inner : parts.outer).push_back(axes[i]);
    if (!axes[i].reduced && inside) parts.columns *= axes[i].size;
  }
  return parts;
}

bool RunsInQuads(const Axes& axes, const Axis& step, Operand operand, int64_t offset) {
  const auto aligned = [&](const Axis& axis) {
    return axis.strides == step.strides || axis.strides[operand] % kQuad == 0;
  };
  return step.strides[operand] == 1 && step.size % kQuad == 0 && offset % kQuad == 0 &&
         std::all_of(axes.begin(), axes.end(), aligned);
}

// How many neighbouring lanes interleave their tiles along the step axis.
int Interleaving(const Parts& parts, bool along, int64_t tiles_per_row, Sharing sharing) {
  if (along) {
    // Fewer than four lanes would leave sectors of memory half used.
    const int64_t few = std::max(tiles_per_row / kLeastTiles, std::min<int64_t>(tiles_per_row, 4));
    return PowerOfTwo(sharing == Sharing::kFold ? few : tiles_per_row, kWarp);
  }
  if (parts.columns >= kWarp) return 1;
  return static_cast<int>(std::clamp<int64_t>(tiles_per_row, 1, kBlockThreads / parts.columns));
}

// Gives a result more lanes while the GPU has too few blocks, or while `all` can still be met.
Team ChooseTeam(const Geometry& g, bool along, int interleaving, int64_t columns, bool all) {
  Team team{interleaving, kBlockThreads / interleaving, along};
  // Eight columns of float32 are one sector of memory.
  const int64_t narrowest = along ? 1 : std::min<int64_t>(columns, all ? 8 : kWarp);
  while (team.lanes < g.tiles && team.width / 2 >= narrowest &&
         (all || CeilDiv(g.results, team.width) < kEnoughBlocks)) {
    team = {2 * team.lanes, team.width / 2, along};
  }
  return team;
}

void ChooseSplits(Geometry& g, Sharing sharing) {
  const int64_t turns = CeilDiv(g.tiles, g.team.lanes);
  const int64_t wanted = sharing == Sharing::kFold ? kEnoughBlocks / g.result_blocks : turns;
  const int64_t turns_per_split =
      std::clamp(CeilDiv(turns, std::max<int64_t>(wanted, 1)), kLeastTiles, kMostTiles);
  g.splits = std::max<int64_t>(1, CeilDiv(turns, turns_per_split));
  g.tiles_per_split = std::min(g.tiles, turns_per_split * g.team.lanes);
}

}  // namespace

Digit DigitOf(const Axis& axis) {
  const auto size = static_cast<uint64_t>(axis.size);
  const int shift = static_cast<int>(std::bit_width(size - 1));
  const auto excess = static_cast<unsigned __int128>((uint64_t{1} << shift) - size);
  Digit digit{axis.size, static_cast<uint64_t>((excess << 64) / size + 1), shift, {}};
  std::copy(axis.strides.begin(), axis.strides.end(), digit.strides);
  return digit;
}

Geometry GeometryOf(const Plan& plan, const Axes& axes, const Inputs& inputs, Element element,
                    Sharing sharing) {
  const Parts parts = Part(axes);
  const Axis& step = parts.step;
  const bool along = !axes.empty() && axes.back().reduced;
  const int length = kTileBytes / static_cast<int>(SizeOf(TileDType(element, false)));
  const int interleaving = Interleaving(parts, along, CeilDiv(step.size, length), sharing);
  const bool quads = RunsInQuads(axes, step, kInput, inputs.input.layout.offset) ||
                     RunsInQuads(axes, step, kGradient, 0);

  Geometry g{.hop = quads ? 1 : interleaving,
             .quad_hop = kQuad * interleaving,
             .steps = step.size,
             .results = plan.result_count,
             .tiles = plan.slice_count > 0 ? 1 : 0,
             .first_position = plan.first_position};
  g.length = static_cast<int>(std::min<int64_t>(length, CeilDiv(step.size, g.quad_hop) * kQuad));
  std::copy(step.strides.begin(), step.strides.end(), g.step_strides);

  const auto add_tiles = [&](const Digit& digit) {
    if (digit.size > 1) g.digits[g.result_digits + g.tile_digits++] = digit;
    g.tiles *= digit.size;
  };
  const auto add_steps = [&](int64_t size, int64_t by) {
    Digit digit = DigitOf({.size = size});
    for (int i = 0; i < kStepIndex; ++i) digit.strides[i] = by * step.strides[i];
    digit.strides[kStepIndex] = by;
    add_tiles(digit);
  };
  for (const Axis& axis : parts.kept) g.digits[g.result_digits++] = DigitOf(axis);
  for (const Axis& axis : parts.inner) add_tiles(DigitOf(axis));
  add_steps(interleaving, quads ? kQuad : 1);
  add_steps(CeilDiv(step.size, length * interleaving), length * interleaving);
  for (const Axis& axis : parts.outer) add_tiles(DigitOf(axis));

  g.team = ChooseTeam(g, along, interleaving, parts.columns, sharing == Sharing::kWholeSlice);
  g.result_blocks = CeilDiv(g.results, g.team.width);
  ChooseSplits(g, sharing);
  return g;
}

Team MergeTeam(int64_t results, int64_t parts) {
  const int lanes = PowerOfTwo(parts / kLeastTiles, kBlockThreads / PowerOfTwo(results, kWarp));
  return {lanes, kBlockThreads / lanes};
}

View ViewOf(const Geometry& g, Operand operand, std::byte* first, DType dtype) {
  const auto aligned = [&](const Digit& digit) { return digit.strides[operand] % kQuad == 0; };
  return {first, dtype,
          g.hop == 1 && g.step_strides[operand] == 1 && g.steps % kQuad == 0 &&
              reinterpret_cast<uintptr_t>(first) % (kQuad * SizeOf(dtype)) == 0 &&
              std::all_of(g.digits, g.digits + g.result_digits + g.tile_digits, aligned)};
}

Sources SourcesOf(const Geometry& geometry, const Recipe& recipe, const Inputs& inputs,
                  Faults* faults) {
  const auto view = [&](Operand operand, const std::optional<TensorRef>& tensor) {
    return tensor ? ViewOf(geometry, operand, tensor->first(), tensor->dtype) : View();
  };
  const Signature& signature = recipe.signature;
  return {.input = view(kInput, inputs.input),
          .where = view(kWhere, inputs.where),
          .weights = view(kWeights, inputs.weights),
          .minus = view(kMinus, inputs.minus),
          .abs = signature.abs,
          .rounds = Rounds(signature),
          .cast = signature.cast.value_or(signature.input),
          .weight_rules = recipe.weight_rules,
          .faults = faults};
}

}  // namespace tenfold::cuda
