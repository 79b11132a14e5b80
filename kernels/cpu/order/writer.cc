#include "tenfold/kernels/cpu/order/writer.h"

#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/faults.h"

namespace tenfold::cpu {

ChoiceWriter::ChoiceWriter(const OrderTask& task, Scratch& scratch)
    : task_(task),
      stage_(BestMovers(), task.groups.capacity(), scratch),
      flat_(scratch.Take(task.groups.capacity())) {}

absl::Status ChoiceWriter::Write(const Box& group, const order::Choice* choices) const {
  const std::vector<Pick>& picks = task_.selection.picks;
  if (picks[0].values != nullptr) {
    for (const Pick& pick : picks) TENFOLD_RETURN_IF_ERROR(WriteResults(group, pick, choices++));
    return absl::OkStatus();
  }
  for (int64_t i = 0; i < group.cells; ++i, choices += picks.size()) {
    const int64_t slice = group.first + i;
    const int64_t result = task_.groups.OffsetOf(slice, kResult);
    if (task_.selection.gradient != nullptr) {
      order::ShareGradient(
          picks.data(), choices, static_cast<int>(picks.size()), result,
          [&](int64_t position, double amount) { AddGradient(slice, position, amount); });
      continue;
    }
    for (size_t p = 0; p < picks.size(); ++p) {
      order::WriteTiedState(choices[p], task_.kind, picks[p].tied_state + result,
                            task_.plan.result_count);
    }
  }
  return absl::OkStatus();
}

absl::Status ChoiceWriter::WriteResults(const Box& group, const Pick& pick,
                                        const order::Choice* choices) const {
  const Output& output = task_.plan.recipe.outputs[pick.output];
  const KeyKind kind = task_.kind;
  const int64_t pitch = task_.picks();
  auto* const reals = reinterpret_cast<double*>(flat_);
  auto* const integers = reinterpret_cast<int64_t*>(flat_);
  for (int64_t i = 0; i < group.cells; ++i) {
    const order::Choice& choice = choices[i * pitch];
    if (choice.rank[0] < 0 && output.params.integer) return NoResult(output);
    if (order::IsFloating(kind)) {
      reals[i] = order::RealValue(choice, kind);
    } else {
      integers[i] = order::KeyOfInteger(choice.key[0], kind);
    }
  }
  Region region;
  task_.groups.AppendTo(region, group, kResult);
  const auto write = [&](DType given, DType stored, std::byte* tensor) {
    return stage_.Write(flat_, given, region, stored, /*stream=*/false,
                        tensor + group.origin[kResult] * SizeOf(stored));
  };
  const DType given = order::IsFloating(kind)
                          ? DType::kFloat64
                          : TileDType(Element::kInt64, kind == KeyKind::kUInt64);
  if (!write(given, pick.dtype, pick.values)) return ResultDoesNotFit(output);
  if (pick.indices == nullptr) return absl::OkStatus();
  for (int64_t i = 0; i < group.cells; ++i) integers[i] = order::IndexOf(choices[i * pitch]);
  write(DType::kInt64, DType::kInt64, pick.indices);
  return absl::OkStatus();
}

void ChoiceWriter::AddGradient(int64_t slice, int64_t position, double amount) const {
  const Inputs& inputs = task_.inputs;
  const auto index = [&](Operand operand) {
    return task_.groups.OffsetOf(slice, operand) + task_.chunks.OffsetOf(position, operand);
  };
  if (task_.plan.recipe.signature.abs) {
    double x = LoadReal(inputs.input.first(), inputs.input.dtype, index(kInput));
    if (inputs.minus) x -= LoadReal(inputs.minus->first(), inputs.minus->dtype, index(kMinus));
    amount = order::ThroughAbs(amount, x);
  }
  std::byte* const gradient = task_.selection.gradient;
  const DType dtype = ComputedAs(inputs.input.dtype);
  const int64_t at = index(kGradient);
  StoreElement(LoadReal(gradient, dtype, at) + amount, gradient, dtype, at);
}

}  // namespace tenfold::cpu
