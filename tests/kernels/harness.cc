#include "tests/kernels/harness.h"

#include <cmath>
#include <map>

#include "tenfold/kernels/cpu/simd/targets.h"

#include "hwy/targets.h"
#include "tenfold/kernels/plan/op_table.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

struct ResultArrays {
  explicit ResultArrays(const Plan& plan) {
    for (const Output& output : plan.recipe.outputs) {
      pointers.push_back(arrays.emplace_back(output.dtype, plan.result_shape).ref.storage);
    }
  }
  std::vector<Array> arrays;
  std::vector<std::byte*> pointers;
};

Array StateArray(const Plan& plan) {
  return {DType::kUInt8, Dims{plan.result_count * cpu::StateBytes(plan.recipe)}};
}

}  // namespace

Inputs Case::inputs() const {
  const auto ref = [](const std::optional<Array>& array) {
    return array ? std::optional(array->ref) : std::nullopt;
  };
  return {{ref(operands.where), ref(operands.weights), ref(operands.minus)}, input.ref};
}

std::string ToString(const Case& c) {
  const Layout& layout = c.input.ref.layout;
  return absl::StrCat(NameOf(c.input.ref.dtype), " ", tenfold::ToString(layout.shape), " strides ",
                      tenfold::ToString(layout.strides), " over ",
                      tenfold::ToString(c.reduction.dims), c.reduction.dtype ? " as " : "",
                      c.reduction.dtype ? NameOf(*c.reduction.dtype) : "",
                      c.operands.where ? " where" : "", c.operands.weights ? " weights" : "",
                      c.operands.minus ? " minus" : "", c.reduction.abs ? " abs" : "");
}

Context TestContext(int threads) {
  static std::map<int, ThreadPool> pools;
  return {TestAllocator(), pools.try_emplace(threads, threads).first->second};
}

absl::StatusOr<std::vector<Array>> Results(const Case& c, const Context& context) {
  const absl::StatusOr<Plan> plan = MakePlan(c.reduction, c.inputs(), Pass::kResults);
  if (!plan.ok()) return plan.status();
  ResultArrays results(*plan);
  const absl::Status status = cpu::Reduce(context, *plan, c.inputs(), {results.pointers});
  if (!status.ok()) return status;
  return results.arrays;
}

Array States(const Case& c, const Context& context) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  Array states = StateArray(plan);
  Must(cpu::Reduce(context, plan, c.inputs(), {.states = states.ref.storage}));
  return states;
}

Array MergeStates(const Case& c, const std::vector<Array>& states) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  std::vector<const std::byte*> parts(states.size());
  for (size_t i = 0; i < states.size(); ++i) parts[i] = states[i].ref.storage;
  Array merged = StateArray(plan);
  Must(cpu::Merge(TestContext(), plan.recipe, plan.result_count, parts,
                  {.states = merged.ref.storage}));
  return merged;
}

absl::StatusOr<std::vector<Array>> FinishStates(const Case& c, const Array& states) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  ResultArrays results(plan);
  const std::byte* part = states.ref.storage;
  const absl::Status status =
      cpu::Merge(TestContext(), plan.recipe, plan.result_count, {&part, 1}, {results.pointers});
  if (!status.ok()) return status;
  return results.arrays;
}

Array Gradient(const Case& c, const std::vector<std::optional<Array>>& incoming,
               const Array* states, const Context& context) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kBackward));
  std::vector<cpu::Incoming> given;
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (const auto& array = incoming[i]) given.push_back({i, array->ref.first(), array->ref.dtype});
  }
  Array gradient(ComputedAs(c.input.ref.dtype), c.input.shape());
  Must(cpu::Backward(context, plan, c.inputs(), states != nullptr ? states->ref.storage : nullptr,
                     given, gradient.ref.storage));
  return gradient;
}

std::vector<Op> EveryOp() {
  std::vector<Op> ops;
  for (const OpInfo& info : OpTable()) ops.push_back({info.name});
  for (const double p : {0.0, 1.0, 0.5, 3.0, -1.5, HUGE_VAL, -HUGE_VAL}) {
    ops.push_back({.name = "norm", .p = p});
  }
  ops.push_back({.name = "var", .correction = 0});
  ops.push_back({.name = "std", .correction = 1.375});
  return ops;
}

std::vector<Op> OpsFor(Case c) {
  std::vector<Op> ops;
  for (const Op& op : EveryOp()) {
    c.reduction.ops = {op};
    if (MakePlan(c.reduction, c.inputs(), Pass::kResults).ok()) ops.push_back(op);
  }
  return ops;
}

Array Random(DType dtype, const Layout& layout, std::mt19937& random) {
  std::normal_distribution<double> normal(0.25, 1.5);
  return Array(dtype, layout).Fill([&](int64_t) -> Exact {
    const double x = normal(random);
    if (IsFloating(dtype)) return random() % 8 == 0 ? std::round(x) + 0.5 : x;
    return std::trunc(IsSignedInteger(dtype) ? 5 * x : std::abs(2 * x));
  });
}

std::vector<int64_t> OnEveryTarget::Targets() { return hwy::SupportedAndGeneratedTargets(); }

std::string OnEveryTarget::Name(const testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

void OnEveryTarget::SetUp() {
  hwy::SetSupportedTargetsForTest(GetParam());
  ASSERT_STREQ(cpu::TargetName(), hwy::TargetName(GetParam()));
}

void OnEveryTarget::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace tenfold::test
