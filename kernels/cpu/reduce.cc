#include "tenfold/kernels/cpu/reduce.h"

#include <atomic>

#include "tenfold/kernels/cpu/folder.h"
#include "tenfold/kernels/cpu/workers.h"

namespace tenfold::cpu {
namespace {

absl::Status Emit(const BlockStates& states, const Block& block, const Outputs& outputs) {
  if (outputs.states != nullptr) states.Export(block, outputs.states);
  return states.Finish(block, outputs.results);
}

struct MergeTask {
  const Recipe& recipe;
  int64_t result_count;
  Tiling tiling;
};

struct Merger {
  Merger(const MergeTask& task, Scratch& scratch)
      : states(task.recipe, task.tiling, task.result_count, BestMovers(), scratch) {}
  void Prepare() {}

  BlockStates states;
};

}  // namespace

int64_t StateBytes(const Recipe& recipe) {
  int64_t fields = 0;
  for (const Job& job : recipe.jobs) fields += KernelsOf(job).fields;
  return fields * kWordBytes;
}

absl::Status Reduce(const Context& context, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs) {
  const Sweep sweep(context, plan, inputs, /*backward=*/false);
  const Tiling& tiling = sweep.tiling;
  Workers<Folder, Sweep> workers(context, sweep);

  // The states of a split block wait until all its pieces are done, and then merge in order.
  const int64_t part_bytes =
      RoundUp(tiling.ResultsOf(tiling.block_extent), sweep.movers.lanes) * StateBytes(plan.recipe);
  Buffer parts;
  if (tiling.splits > 1) {
    TENFOLD_ASSIGN_OR_RETURN(parts, context.Allocate(tiling.pieces() * part_bytes));
  }
  std::vector<std::atomic<int64_t>> saved(tiling.splits > 1 ? tiling.blocks : 0);
  return workers.Run(tiling.pieces(), [&](Folder& folder, int64_t piece) {
    const Share share = tiling.ShareAt(piece);
    const BlockStates& states = folder.states();
    return folder.ForEachBlock(share, [&](const Block& block, const Block& next) {
      TENFOLD_RETURN_IF_ERROR(folder.Fold(block, next, share));
      if (tiling.splits > 1) {
        std::byte* const first = parts.get() + (piece - share.split) * part_bytes;
        states.Save(block, first + share.split * part_bytes);
        if (++saved[share.first_block] < tiling.splits) return absl::OkStatus();
        for (int64_t split = 0; split < tiling.splits; ++split) {
          states.Restore(block, first + split * part_bytes, /*merge=*/split > 0);
        }
      }
      return Emit(states, block, outputs);
    });
  });
}

absl::Status Merge(const Context& context, const Recipe& recipe, int64_t result_count,
                   std::span<const std::byte* const> parts, const Outputs& outputs) {
  if (result_count == 0) return absl::OkStatus();
  Axis results{.size = result_count};
  results.strides[kResult] = 1;
  const MergeTask task{recipe, result_count,
                       Tiling(Simplify({results}, kResult),
                              {BestMovers().lanes, kWordBytes, kWordBytes, StateBytes(recipe)})};
  Workers<Merger, MergeTask> workers(context, task);
  return workers.Run(task.tiling.pieces(), [&](const Merger& merger, int64_t piece) {
    const Share share = task.tiling.ShareAt(piece);
    for (int64_t index = share.first_block; index < share.end_block; ++index) {
      const Block block = task.tiling.BlockAt(index);
      for (size_t i = 0; i < parts.size(); ++i) merger.states.Import(block, parts[i], i > 0);
      TENFOLD_RETURN_IF_ERROR(Emit(merger.states, block, outputs));
      TENFOLD_RETURN_IF_ERROR(context.CheckCancelled());
    }
    return absl::OkStatus();
  });
}

}  // namespace tenfold::cpu
