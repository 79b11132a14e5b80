#include "tests/kernels/harness.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "tenfold/kernels/cpu/device.h"
#include "tenfold/kernels/cpu/reduce.h"
#include "tenfold/kernels/plan/op_table.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

std::unique_ptr<Device> device;

// Lends arrays to the device for one call. The CPU uses them where they are.
class Loan {
 public:
  TensorRef In(const Array& array) {
    TensorRef ref = array.ref;
    if (&device->memory() == &TestAllocator()) return ref;
    ref.storage = buffers_.emplace_back(Must(device->memory().Allocate(array.storage_bytes))).get();
    Must(device->CopyIn(array.ref.storage, array.storage_bytes, ref.storage));
    return ref;
  }

  Inputs In(const Case& c) {
    const auto maybe = [&](const std::optional<Array>& array) {
      return array ? std::optional(In(*array)) : std::nullopt;
    };
    return {{maybe(c.operands.where), maybe(c.operands.weights), maybe(c.operands.minus)},
            In(c.input)};
  }

  std::byte* Out(const Array& array) {
    return outputs_.emplace_back(array, In(array)).second.storage;
  }

  std::vector<std::byte*> ResultsOf(const Plan& plan) {
    std::vector<std::byte*> pointers;
    pointers.reserve(plan.recipe.outputs.size());
    for (const Output& output : plan.recipe.outputs) {
      pointers.push_back(Out({output.dtype, plan.ShapeOf(output)}));
    }
    return pointers;
  }

  // What went Out, after a call that gave `status`.
  absl::StatusOr<std::vector<Array>> Return(const absl::Status& status) const {
    if (!status.ok()) return status;
    std::vector<Array> arrays;
    for (const auto& [array, lent] : outputs_) {
      if (lent.storage != array.ref.storage) {
        Must(device->CopyOut(TestContext(), lent, 0, lent.layout.count(), array.ref.storage));
      }
      arrays.push_back(array);
    }
    return arrays;
  }

 private:
  std::vector<Buffer> buffers_;
  std::vector<std::pair<Array, TensorRef>> outputs_;
};

Array StateArray(const Plan& plan) {
  return {DType::kUInt8,
          Dims{plan.result_count * (cpu::StateBytes(plan.recipe) + plan.recipe.CountBytes())}};
}

// By the tables of docs/reductions.md, and not by the planner's.
bool DocsAllow(const Op& op, const Case& c) {
  const std::string name = op.name.substr(op.name.starts_with("nan") ? 3 : 0);
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, name);
  };
  const bool averages = among({"mean", "var", "std", "var_mean", "std_mean", "rms"});
  const bool floating = IsFloating(c.reduction.dtype.value_or(c.input.ref.dtype));
  if (!floating && (averages || among({"norm", "quantile"}))) return false;
  if (!floating && (c.operands.minus || c.operands.weights)) return false;
  if (c.operands.weights && !averages && name != "sum") return false;

  const Dims& dims = c.reduction.dims;
  const Dims& shape = c.input.shape();
  int64_t length = 1;
  for (int64_t d = 0; d < std::ssize(shape); ++d) {
    const bool reduced = dims.empty() || std::ranges::contains(dims, d) ||
                         std::ranges::contains(dims, d - std::ssize(shape));
    length *= reduced ? shape[d] : 1;
  }
  const double p = op.p.value_or(2);
  const bool takes_empty_slices =
      averages || among({"sum", "prod", "count_nonzero", "all", "any", "logsumexp"}) ||
      (name == "norm" && p >= 0 && std::isfinite(p));
  return length >= op.k.value_or(takes_empty_slices ? 0 : 1);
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
  const auto describe = [](std::string* out, const Op& op) {
    absl::StrAppend(out, op.name, op.p ? absl::StrCat("(", *op.p, ")") : "");
  };
  return absl::StrCat(absl::StrJoin(c.reduction.ops, ", ", describe), " of ",
                      NameOf(c.input.ref.dtype), " ", tenfold::ToString(layout.shape), " strides ",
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
  Loan loan;
  return loan.Return(device->Reduce(context, *plan, loan.In(c), {loan.ResultsOf(*plan)}));
}

bool HasState(const Case& c) {
  return !Must(MakePlan(c.reduction, c.inputs(), Pass::kResults)).recipe.orders;
}

Array States(const Case& c, const Context& context) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  Loan loan;
  const Outputs outputs{.states = loan.Out(StateArray(plan))};
  return Must(loan.Return(device->Reduce(context, plan, loan.In(c), outputs)))[0];
}

Array StatesOnCpu(const Case& c) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  Array states = StateArray(plan);
  Must(cpu::MakeDevice(TestAllocator())
           ->Reduce(TestContext(), plan, c.inputs(), {.states = states.ref.storage}));
  return states;
}

Array MergeStates(const Case& c, const std::vector<Array>& states) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  Loan loan;
  std::vector<const std::byte*> parts(states.size());
  for (size_t i = 0; i < states.size(); ++i) parts[i] = loan.In(states[i]).storage;
  return Must(loan.Return(device->Merge(TestContext(), plan.recipe, plan.result_count, parts,
                                        {.states = loan.Out(StateArray(plan))})))[0];
}

absl::StatusOr<std::vector<Array>> FinishStates(const Case& c, const Array& states) {
  const Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kStates));
  Loan loan;
  const std::byte* part = loan.In(states).storage;
  return loan.Return(device->Merge(TestContext(), plan.recipe, plan.result_count, {&part, 1},
                                   {loan.ResultsOf(plan)}));
}

Array Gradient(const Case& c, const std::vector<std::optional<Array>>& incoming,
               const Array* states, const Context& context) {
  Plan plan = Must(MakePlan(c.reduction, c.inputs(), Pass::kBackward));
  plan.has_own_states = states != nullptr && !c.reduction.piece;
  Loan loan;
  std::vector<Incoming> given;
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (const auto& array = incoming[i])
      given.push_back({i, loan.In(*array).first(), array->ref.dtype});
  }
  const std::byte* const kept = states != nullptr ? loan.In(*states).storage : nullptr;
  std::byte* const gradient = loan.Out({ComputedAs(c.input.ref.dtype), c.input.shape()});
  return Must(loan.Return(device->Backward(context, plan, loan.In(c), kept, given, gradient)))[0];
}

std::vector<Op> EveryOp() {
  std::vector<Op> ops;
  for (const OpInfo& info : OpTable()) {
    if (info.Has(kTakesBins)) continue;
    Op& op = ops.emplace_back(Op{info.name});
    if (info.Has(kTakesK)) op.k = 2;
    if (info.Has(kTakesQ)) op.q = {0.7, 0, 0.5, 1};
  }
  for (const char* interpolation : {"lower", "higher", "nearest", "midpoint"}) {
    ops.push_back({.name = "quantile", .q = {0.375}, .interpolation = interpolation});
  }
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
    const absl::Status planned = MakePlan(c.reduction, c.inputs(), Pass::kResults).status();
    EXPECT_EQ(planned.ok(), DocsAllow(op, c)) << ToString(c) << ": " << planned;
    if (planned.ok()) ops.push_back(op);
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

void OnEveryTarget::SetUp() {
  device = GetParam().enter();
  if (device == nullptr) GTEST_SKIP() << "this machine has no " << GetParam().name;
}

void OnEveryTarget::TearDown() { device = nullptr; }

}  // namespace tenfold::test
