#pragma once

#include "absl/status/status.h"
#include "tenfold/kernels/cpu/block_states.h"
#include "tenfold/kernels/cpu/loader.h"
#include "tenfold/kernels/cpu/tiling.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::cpu {

// One walk over an input. Shared by its threads.
struct Sweep {
  Sweep(const Context& context, const Plan& plan, const Inputs& inputs, bool backward);

  const Context& context;
  const Plan& plan;
  const Inputs& inputs;
  const Movers& movers;
  const Tiling tiling;
};

// Folds blocks of the input into states, every job from the same tile. One per thread.
class Folder {
 public:
  Folder(const Sweep& sweep, Scratch& scratch);
  void Prepare() { loader_.Prepare(); }

  // Leaves in states() one state per result, of the share's passes over the block.
  absl::Status Fold(const Block& block, const Block& next_block, const Share& share);

  // Calls `visit(block, next block)` for each block of a share.
  template <class Visit>
  absl::Status ForEachBlock(const Share& share, Visit visit) const {
    Block block = sweep_.tiling.BlockAt(share.first_block);
    for (int64_t index = share.first_block; index < share.end_block; ++index) {
      const Block next = sweep_.tiling.BlockAfter(block, index + 1);
      TENFOLD_RETURN_IF_ERROR(visit(block, next));
      block = next;
    }
    return absl::OkStatus();
  }

  // To be called for every tile.
  absl::Status CheckCancelled() {
    return ++tiles_ % 128 == 0 ? sweep_.context.CheckCancelled() : absl::OkStatus();
  }

  Loader& loader() { return loader_; }
  const BlockStates& states() const { return states_; }

 private:
  const Sweep& sweep_;
  Loader loader_;
  BlockStates states_;
  uint64_t tiles_ = 0;
};

}  // namespace tenfold::cpu
