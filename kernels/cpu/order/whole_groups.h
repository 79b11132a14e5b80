#pragma once

#include "tenfold/kernels/cpu/order/task.h"
#include "tenfold/kernels/cpu/workers.h"
#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {

// Calls `worker.Choose(group)` for every group, each on one thread.
template <template <class> class Worker>
absl::Status ChooseInWholeGroups(const OrderTask& task) {
  constexpr int64_t kPieceKeys = 1 << 17;
  const int64_t groups = task.groups.count();
  const int64_t per_piece = CeilDiv(kPieceKeys, task.groups.capacity() * task.plan.slice_count);
  const auto run = [&]<class Key>(Key) {
    Workers<Worker<Key>, OrderTask> workers(task.context, task);
    return workers.Run(CeilDiv(groups, per_piece), [&](Worker<Key>& worker, int64_t piece) {
      for (int64_t i = piece * per_piece; i < std::min(groups, (piece + 1) * per_piece); ++i) {
        TENFOLD_RETURN_IF_ERROR(worker.Choose(task.groups.At(i)));
      }
      return absl::OkStatus();
    });
  };
  if (task.kind == KeyKind::kFloat32) return run(int32_t());
  return run(int64_t());
}

inline order::Choice* TakeChoices(const OrderTask& task, Scratch& scratch) {
  return reinterpret_cast<order::Choice*>(
      scratch.Take(task.groups.capacity() * task.picks() * sizeof(order::Choice) / kWordBytes));
}

}  // namespace tenfold::cpu
