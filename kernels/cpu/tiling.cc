#include "tenfold/kernels/cpu/tiling.h"

#include <numeric>

#include "tenfold/kernels/cpu/kernel_table.h"

namespace tenfold::cpu {
namespace {

// A tile, the one being prefetched and a staged copy fit the first-level cache together. A
// gradient needs room there too.
constexpr int64_t kTileBytes = 8 << 10;
constexpr int64_t kBackwardTileBytes = 6 << 10;
// Columns are read in runs this long even where that makes a larger tile: memory is slow otherwise.
constexpr int64_t kColumnRun = 1024;
// Where the input runs one way and its gradient the other, a tile has runs this long of each.
constexpr int64_t kCrossedInputBytes = 256;
constexpr int64_t kCrossedGradientBytes = 1024;
// A block of columns is as wide as it can be while that leaves enough pieces for the threads.
constexpr int64_t kWidestBlock = 4096;
constexpr int64_t kNarrowestBlock = 256;
constexpr int64_t kEnoughPieces = 8;
// Rows that have the same weights stage them once for this many.
constexpr int64_t kRowsSharingWeights = 64;
// A line takes axes whole up to this many cells.
constexpr int64_t kWholeLine = 256;
// Below this width, too many lanes of a line would be idle.
constexpr int64_t kNarrowLine = 64;
// A reduced axis of this size repays the merging of slots.
constexpr int64_t kLongAxis = 256;
// Work is cut into about this many pieces, but none so small that waking a thread costs more.
constexpr int64_t kPieces = 128;
constexpr int64_t kLeastPieceElements = 1 << 16;

int64_t CellsOf(const Axes& axes, size_t first = 0) {
  int64_t cells = 1;
  for (size_t i = first; i < axes.size(); ++i) cells *= axes[i].size;
  return cells;
}

}  // namespace

PerOperand Moved(PerOperand origin, const Axes& axes, int64_t index) {
  for (size_t i = axes.size(); i-- > 0; index /= axes[i].size) {
    origin = Moved(origin, axes[i], index % axes[i].size);
  }
  return origin;
}

Tiling::Tiling(const Axes& axes, const Load& load) {
  ChoosePattern(axes, load);
  // A long row is followed to its end before the next, unless rows can share their staged weights.
  const bool share = load.weighs && cut.strides[kWhere] == 0 && cut.strides[kWeights] == 0;
  follows_rows_ = pattern == Pattern::kAlong && !(share && cut.size > 1) && !IsCrossed(load);
  const int64_t wanted = std::min(kEnoughPieces, CellsOf(axes) / kLeastPieceElements);
  // With few steps per fold, states are touched so often that they must stay in the first cache.
  const int64_t widest = load.light ? kColumnRun : kWidestBlock;
  for (int64_t width = widest; width >= kNarrowestBlock; width /= 2) {
    ChooseSizes(load, width);
    ChoosePieces(load);
    if (pieces() >= wanted) break;
  }
}

// Moves axes from `first` on into the line, innermost first, until one has to be cut.
void Tiling::TakeIntoLine(Axes& axes, size_t first, bool kept_only) {
  for (size_t i = axes.size(); i-- > first && cut.size == 1;) {
    const Axis axis = axes[i];
    const bool fits = pattern != Pattern::kAlong && inner_cells * axis.size <= kWholeLine;
    if (axis.reduced && (kept_only || !fits)) continue;
    axes.erase(axes.begin() + i);
    if (fits) {
      inner.insert(inner.begin(), axis);
      inner_cells *= axis.size;
      inner_results *= axis.reduced ? 1 : axis.size;
    } else {
      cut = axis;
    }
  }
}

void Tiling::ChoosePattern(Axes axes, const Load& load) {
  size_t inside = ChooseStepAxis(axes, kLongAxis);
  if (inside < axes.size()) {
    step = axes[inside];
    axes.erase(axes.begin() + inside);
  } else {
    inside = 0;
  }
  TakeIntoLine(axes, inside, /*kept_only=*/false);

  int64_t outer_results = 1;
  for (const Axis& axis : axes) outer_results *= axis.reduced ? 1 : axis.size;
  const int64_t full_fold = load.lanes / std::gcd(inner_cells, load.lanes);
  if (cut.size > 1) {
    pattern = Pattern::kAcross;
  } else if (inner_cells == 1) {
    const bool is_long = step.size * load.element_bytes > kMaxLaneBytes;
    pattern = is_long || outer_results < load.lanes / 2 ? Pattern::kAlong : Pattern::kTransposed;
    TakeIntoLine(axes, 0, /*kept_only=*/true);
  } else if (inner_cells < kNarrowLine && step.size >= 16 * full_fold) {
    pattern = Pattern::kAlong;
  } else if (inner_cells < kNarrowLine || inner_cells * step.size < kColumnRun) {
    TakeIntoLine(axes, 0, /*kept_only=*/true);
  }
  if (pattern == Pattern::kAlong) fold = full_fold;
  for (const Axis& axis : axes) (axis.reduced ? outer_reduced : outer_kept).push_back(axis);
}

bool Tiling::IsCrossed(const Load& load) const {
  if (!load.backward || cut.size == 1) return false;
  if (pattern == Pattern::kAcross) return step.strides[kInput] == 1;
  return pattern == Pattern::kAlong && cut.strides[kInput] == 1;
}

void Tiling::ChooseSizes(const Load& load, int64_t block_width) {
  const int64_t elements = (load.backward ? kBackwardTileBytes : kTileBytes) / load.element_bytes;
  const int64_t max_steps = kMaxLaneBytes / load.element_bytes;
  // An even number of steps, so that kernels take their quickest loop.
  const auto steps_for = [&](int64_t slots) {
    const int64_t least = load.light && slots >= kColumnRun ? kLightColumnSteps : kColumnSteps;
    return std::clamp((elements / slots) & ~1, least, max_steps);
  };
  // The tiles of a block start on whole groups of slots.
  const int64_t granule = load.lanes / std::gcd(SlotsOf(1), load.lanes);
  const auto extent_for = [&](int64_t cells) {
    return std::max<int64_t>(1, cells / (inner_cells * granule)) * granule;
  };
  int64_t block_slots = 1;
  if (IsCrossed(load)) {
    const bool across = pattern == Pattern::kAcross;
    const int64_t input_run = kCrossedInputBytes / load.element_bytes;
    const int64_t gradient_run = kCrossedGradientBytes / load.element_bytes;
    tile_steps = std::min(step.size, across ? input_run : std::min(gradient_run, max_steps * fold));
    tile_extent = extent_for(across ? gradient_run : input_run);
    block_slots = across ? 1 : block_width;
  } else if (pattern == Pattern::kAcross) {
    tile_steps = std::min(step.size, steps_for(SlotsOf(cut.size)));
    const int64_t run = load.backward ? kNarrowestBlock : std::min(kColumnRun, block_width);
    tile_extent = extent_for(std::max(run, elements / tile_steps));
    block_slots = block_width;
  } else if (pattern == Pattern::kAlong) {
    const int64_t row_steps = load.alone ? 2 * max_steps : max_steps;
    const int64_t most = (inner_cells == 1 ? row_steps : steps_for(SlotsOf(1))) * fold;
    // In like parts, since a tile can prefetch only as much of the next as it has itself.
    const int64_t part = RoundUp(CeilDiv(step.size, CeilDiv(step.size, most)), 2 * fold);
    tile_steps = std::min({step.size, most, part});
    tile_extent = extent_for(elements / tile_steps);
    block_slots = load.lanes * (follows_rows_ ? load.lanes : kRowsSharingWeights);
  } else {
    tile_steps = std::min(step.size, max_steps);
    tile_extent = extent_for(elements / tile_steps);
  }
  block_extent = std::min(cut.size, CeilDiv(block_slots, SlotsOf(tile_extent)) * tile_extent);
  tile_extent = std::min(tile_extent, cut.size);

  step_chunks_ = CeilDiv(step.size, tile_steps);
  cut_chunks_ = CeilDiv(cut.size, block_extent);
  passes = CellsOf(outer_reduced) * step_chunks_;
  blocks = CellsOf(outer_kept) * cut_chunks_;
}

void Tiling::ChoosePieces(const Load& load) {
  const int64_t block_elements = block_extent * inner_cells * step.size * CellsOf(outer_reduced);
  const int64_t piece_elements = std::max(kLeastPieceElements, blocks * block_elements / kPieces);
  blocks_per_piece = std::max<int64_t>(1, piece_elements / block_elements);
  // The states of split blocks wait in memory: under 1% of a large input.
  const int64_t allowance = std::max(block_elements * load.input_bytes / 160, (256 << 10) / blocks);
  const int64_t split_bytes = RoundUp(ResultsOf(block_extent), load.lanes) * load.state_bytes;
  splits = std::clamp<int64_t>(
      std::min(block_elements / piece_elements, allowance / std::max<int64_t>(split_bytes, 1)), 1,
      passes);
}

Share Tiling::ShareAt(int64_t piece) const {
  const int64_t first_block = piece / splits * blocks_per_piece;
  const int64_t split = piece % splits;
  return {first_block, std::min(blocks, first_block + blocks_per_piece), passes * split / splits,
          passes * (split + 1) / splits, split};
}

Block Tiling::BlockAt(int64_t index) const {
  const int64_t at = index % cut_chunks_ * block_extent;
  return {Moved(Moved(PerOperand{}, outer_kept, index / cut_chunks_), cut, at),
          std::min(block_extent, cut.size - at)};
}

Block Tiling::BlockAfter(const Block& block, int64_t index) const {
  if (!outer_kept.empty() || index >= blocks) return BlockAt(index % blocks);
  return {Moved(block.origin, cut, block_extent),
          std::min(block_extent, cut.size - index * block_extent)};
}

Region Tiling::RegionOf(const Tile& tile, Operand operand) const {
  Region region;
  if (pattern == Pattern::kAcross) region.Append(tile.steps, step.strides[operand]);
  region.Append(tile.extent, cut.strides[operand]);
  if (pattern == Pattern::kAlong) region.Append(tile.steps, step.strides[operand]);
  for (const Axis& axis : inner) region.Append(axis.size, axis.strides[operand]);
  if (pattern == Pattern::kTransposed) region.Append(tile.steps, step.strides[operand]);
  return region;
}

Region Tiling::ResultsOf(const Block& block) const {
  Region region;
  region.Append(block.extent, cut.strides[kResult]);
  for (const Axis& axis : inner) {
    if (!axis.reduced) region.Append(axis.size, axis.strides[kResult]);
  }
  return region;
}

}  // namespace tenfold::cpu
