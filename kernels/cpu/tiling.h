#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/region.h"
#include "tenfold/kernels/plan/plan.h"

namespace tenfold::cpu {

// How a tile's elements become steps and lanes.
enum class Pattern : uint8_t {
  kAcross,      // Columns: the line gives the lanes. Dense order [step][cut][inner].
  kAlong,       // Long rows, narrow columns: `fold` steps lie side by side. [cut][step][inner].
  kTransposed,  // Short rows: the line gives the lanes after a transposition. [cut][inner][step].
};

// The results that are finished together: a range of the cut axis, with all the inner axes.
struct Block {
  PerOperand origin;
  int64_t extent;
};

// A part of a block's elements that fits the first-level cache.
struct Tile {
  PerOperand origin;
  int64_t extent;  // Along the cut axis.
  int64_t steps;   // Along the step axis.
  int64_t first_slot;
  bool fresh;  // No earlier tile of this walk has the same slots.
};

// Blocks [first_block, end_block), and of each the passes [first_pass, end_pass).
struct Share {
  int64_t first_block, end_block;
  int64_t first_pass, end_pass;
  int64_t split;
};

// Cuts a plan's axes into pieces, blocks and tiles. It depends on shapes and strides alone, so
// the order of all arithmetic is the same for any number of threads.
//
// One reduced axis gives the *steps* that a lane folds. The *line* is a cut through other axes,
// kept or reduced; each of its cells is a *slot* with a state of its own. Slots that belong to
// one result are merged when their block is complete. The axes left over are outer loops. A
// *pass* is one tile's worth of steps at one index of the outer reduced axes.
struct Tiling {
  // What the tiling has to leave room for.
  struct Load {
    int64_t lanes;
    int64_t element_bytes;  // In a tile.
    int64_t input_bytes;    // Of an element in memory.
    int64_t state_bytes;    // Of all states of one result.
    bool backward = false;
    bool alone = false;  // One accumulator reads float32 in place, and has the cache to itself.
    bool light = false;  // And it IsLight.
    bool weighs = false;
  };

  Tiling(const Axes& axes, const Load& load);

  Pattern pattern = Pattern::kAcross;
  Axis step{.reduced = true};
  Axis cut;  // The outermost axis of the line. Kept.
  Axes inner;
  Axes outer_kept;
  Axes outer_reduced;
  int64_t inner_cells = 1;
  int64_t inner_results = 1;
  int64_t fold = 1;
  int64_t tile_steps = 1;
  int64_t tile_extent = 1;
  int64_t block_extent = 1;

  int64_t blocks = 1;
  int64_t passes = 1;
  int64_t blocks_per_piece = 1;
  int64_t splits = 1;  // Pieces per block.

  int64_t SlotsOf(int64_t extent) const { return extent * fold * inner_cells; }
  int64_t ResultsOf(int64_t extent) const { return extent * inner_results; }
  int64_t tile_elements() const { return tile_extent * inner_cells * tile_steps; }
  int64_t pieces() const { return CeilDiv(blocks, blocks_per_piece) * splits; }

  bool IsOneTile(const Block& block) const { return passes == 1 && block.extent <= tile_extent; }

  Share ShareAt(int64_t piece) const;
  Block BlockAt(int64_t index) const;
  // The block at `index`, given the one before it.
  Block BlockAfter(const Block& block, int64_t index) const;

  // An operand's elements in the pattern's dense order, and a block's results in slot order.
  Region RegionOf(const Tile& tile, Operand operand) const;
  Region ResultsOf(const Block& block) const;

  // Calls `visit(tile, origin of the tile after it)` in an order that follows memory.
  template <class Visit>
  absl::Status ForEachTile(const Block& block, const Block& next_block, const Share& share,
                           Visit visit) const;

 private:
  void ChoosePattern(Axes axes, const Load& load);
  void TakeIntoLine(Axes& axes, size_t first, bool kept_only);
  // Whether the input runs along one axis of a tile, and the gradient along the other.
  bool IsCrossed(const Load& load) const;
  void ChooseSizes(const Load& load, int64_t block_width);
  void ChoosePieces(const Load& load);

  bool follows_rows_ = false;
  int64_t step_chunks_ = 1;
  int64_t cut_chunks_ = 1;
};

inline PerOperand Moved(PerOperand origin, const Axis& axis, int64_t by) {
  for (size_t i = 0; i < origin.size(); ++i) origin[i] += by * axis.strides[i];
  return origin;
}

// `origin` moved to the row-major `index` of `axes`.
PerOperand Moved(PerOperand origin, const Axes& axes, int64_t index);

template <class Visit>
absl::Status Tiling::ForEachTile(const Block& block, const Block& next_block, const Share& share,
                                 Visit visit) const {
  if (IsOneTile(block)) {
    return visit(Tile{block.origin, block.extent, step.size, 0, true}, next_block.origin);
  }
  // Each tile waits until the next is known. They take turns, so that none is ever copied.
  std::array<Tile, 2> tiles = {};
  size_t made = 0;
  int64_t outer = share.first_pass / step_chunks_;
  int64_t first_chunk = share.first_pass % step_chunks_;
  PerOperand base = Moved(block.origin, outer_reduced, outer);
  for (int64_t pass = share.first_pass; pass < share.end_pass;) {
    const int64_t chunks =
        follows_rows_ ? std::min(step_chunks_ - first_chunk, share.end_pass - pass) : 1;
    for (int64_t at = 0; at < block.extent; at += tile_extent) {
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        const int64_t first_step = (first_chunk + chunk) * tile_steps;
        Tile& tile = tiles[made++ % 2];
        for (size_t i = 0; i < base.size(); ++i) {
          tile.origin[i] = base[i] + at * cut.strides[i] + first_step * step.strides[i];
        }
        tile.extent = std::min(tile_extent, block.extent - at);
        tile.steps = std::min(tile_steps, step.size - first_step);
        tile.first_slot = SlotsOf(at);
        tile.fresh = pass + chunk == share.first_pass;
        if (made > 1) TENFOLD_RETURN_IF_ERROR(visit(tiles[made % 2], tile.origin));
      }
    }
    first_chunk += chunks;
    if (first_chunk == step_chunks_) {
      first_chunk = 0;
      base = Moved(block.origin, outer_reduced, ++outer);
    }
    pass += chunks;
  }
  return visit(tiles[(made - 1) % 2], next_block.origin);
}

}  // namespace tenfold::cpu
