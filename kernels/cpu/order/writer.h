#pragma once

#include "tenfold/kernels/cpu/order/task.h"
#include "tenfold/kernels/cpu/stage.h"
#include "tenfold/kernels/ops/order.h"

namespace tenfold::cpu {

// Turns the choices of a group into results, or into its part of a gradient. One per thread.
class ChoiceWriter {
 public:
  ChoiceWriter(const OrderTask& task, Scratch& scratch);

  // `choices` is [slice][pick].
  absl::Status Write(const Box& group, const order::Choice* choices) const;

 private:
  absl::Status WriteResults(const Box& group, const Pick& pick, const order::Choice* choices) const;
  void AddGradient(int64_t slice, int64_t position, double amount) const;

  const OrderTask& task_;
  Stage stage_;
  std::byte* flat_;
};

}  // namespace tenfold::cpu
