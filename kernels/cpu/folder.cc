#include "tenfold/kernels/cpu/folder.h"

#include "tenfold/kernels/cpu/reduce.h"

namespace tenfold::cpu {
namespace {

Tiling::Load LoadOf(const Plan& plan, const Inputs& inputs, bool backward, const Movers& movers) {
  const Recipe& recipe = plan.recipe;
  int64_t element_bytes = 0;
  for (const Job& job : recipe.jobs) {
    element_bytes = std::max(element_bytes, SizeOf(TileDType(job.element, false)));
  }
  const bool alone = !backward && recipe.jobs.size() == 1 && element_bytes == sizeof(float) &&
                     inputs.input.dtype == DType::kFloat32 && !inputs.where && !inputs.weights;
  return {movers.lanes,
          element_bytes,
          SizeOf(recipe.signature.input),
          StateBytes(recipe),
          backward,
          alone,
          alone && IsLight(recipe.jobs[0].accumulator),
          inputs.where || inputs.weights};
}

}  // namespace

Sweep::Sweep(const Context& context, const Plan& plan, const Inputs& inputs, bool backward)
    : context(context),
      plan(plan),
      inputs(inputs),
      movers(BestMovers()),
      tiling(backward ? BackwardAxes(plan) : plan.axes, LoadOf(plan, inputs, backward, movers)) {}

Folder::Folder(const Sweep& sweep, Scratch& scratch)
    : sweep_(sweep),
      loader_(sweep.plan, sweep.tiling, sweep.inputs, sweep.movers, scratch),
      states_(sweep.plan.recipe, sweep.tiling, sweep.plan.result_count, sweep.movers, scratch) {}

absl::Status Folder::Fold(const Block& block, const Block& next_block, const Share& share) {
  const std::vector<Job>& jobs = sweep_.plan.recipe.jobs;
  const auto fold_tile = [&](const Tile& tile, const PerOperand& next) -> absl::Status {
    for (size_t job = 0; job < jobs.size(); ++job) {
      const bool empty = sweep_.plan.slice_count == 0;
      if (!empty && (job == 0 || jobs[job].element != jobs[job - 1].element)) {
        TENFOLD_RETURN_IF_ERROR(
            loader_.Load(tile, next, jobs[job].element, Loader::Values::kIfValid));
      }
      if (empty || loader_.all_masked()) {
        const int64_t groups = CeilDiv(sweep_.tiling.SlotsOf(tile.extent), sweep_.movers.lanes);
        if (tile.fresh) states_.Fold(job, loader_.EmptyPanel(groups), tile.first_slot, tile.fresh);
        continue;
      }
      states_.Fold(job, loader_.panel(), tile.first_slot, tile.fresh);
      loader_.panel().StopFetching();
    }
    return CheckCancelled();
  };
  TENFOLD_RETURN_IF_ERROR(sweep_.tiling.ForEachTile(block, next_block, share, fold_tile));
  states_.Collapse(block);
  return absl::OkStatus();
}

}  // namespace tenfold::cpu
