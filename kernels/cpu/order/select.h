#pragma once

#include "tenfold/kernels/cpu/order/task.h"

// The drivers of the order statistics, one for each length of slice.
namespace tenfold::cpu {

absl::Status SelectShort(const OrderTask& task);
absl::Status SelectResident(const OrderTask& task);
absl::Status SelectLong(const OrderTask& task);

inline absl::Status Select(const OrderTask& task) {
  if (task.length == OrderTask::Length::kShort) return SelectShort(task);
  return task.length == OrderTask::Length::kLong ? SelectLong(task) : SelectResident(task);
}

}  // namespace tenfold::cpu
