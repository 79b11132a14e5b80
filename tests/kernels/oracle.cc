#include "tests/kernels/oracle.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

std::vector<Exact> Spread(const std::optional<Array>& array, const Dims& shape, Exact otherwise) {
  if (array) return array->View(Must(array->ref.layout.Expand(shape))).Values();
  std::vector<Exact> values(ElementCount(shape), otherwise);
  return values;
}

bool FitsInteger(Exact value, DType dtype) {
  return VisitDType(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      return value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    }
    return true;
  });
}

bool IsClose(Exact got, Exact want, Exact tolerance, DType dtype) {
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got);
  if (std::isinf(want)) return got == want;
  if (std::isinf(got)) return RoundTo(dtype, want + std::copysign(tolerance, got)) == got;
  return std::abs(got - (dtype == DType::kBool ? RoundTo(dtype, want) : want)) <= tolerance;
}

testing::AssertionResult Mismatch(const std::string& what, int64_t index, Exact got, Exact want,
                                  Exact tolerance) {
  return testing::AssertionFailure()
         << (testing::Message() << std::setprecision(20) << what << "[" << index << "] is " << got
                                << ", not " << want << " +- " << tolerance);
}

}  // namespace

Oracle::Oracle(const Case& c)
    : case_(c), plan_(Must(MakePlan(c.reduction, c.inputs(), Pass::kResults))) {
  Collect();
  truths_.resize(plan_.recipe.outputs.size());
  for (size_t slice = 0; slice < slices_.size(); ++slice) {
    size_t output = 0;
    for (const Op& op : c.reduction.ops) {
      std::vector<Truth> truths = Evaluate(op, slices_[slice]);
      const size_t stacked = std::max<size_t>(op.q.size(), 1);
      for (size_t i = 0; i < truths.size(); ++i) {
        std::vector<Truth>& all = truths_[output + i / stacked];
        all.resize(stacked * slices_.size());
        all[i % stacked * slices_.size() + slice] = std::move(truths[i]);
      }
      output += truths.size() / stacked;
    }
  }
}

void Oracle::Collect() {
  const Dims& shape = case_.input.shape();
  const Dims& dims = case_.reduction.dims;
  const auto rank = static_cast<int64_t>(shape.size());
  std::vector<bool> reduced(rank + 1, dims.empty());
  for (const int64_t dim : dims) reduced[dim < 0 ? std::max<int64_t>(dim + rank, 0) : dim] = true;
  int64_t slices = 1;
  for (int64_t d = 0; d < rank; ++d) slices *= reduced[d] ? 1 : shape[d];
  slices_.resize(slices);
  sources_.resize(slices);

  const std::vector<Exact> values = case_.input.Values();
  const std::vector<Exact> where = Spread(case_.operands.where, shape, 1);
  const std::vector<Exact> weights = Spread(case_.operands.weights, shape, 1);
  const std::vector<Exact> minus = Spread(case_.operands.minus, shape, 0);
  Dims index(rank, 0);
  for (size_t i = 0; i < values.size(); ++i, Advance(index, shape)) {
    if (where[i] == 0 || weights[i] == 0) continue;
    int64_t slice = 0;
    int64_t position = 0;
    for (int64_t d = 0; d < rank; ++d) {
      int64_t& counter = reduced[d] ? position : slice;
      counter = counter * shape[d] + index[d];
    }
    Exact x = values[i];
    if (case_.operands.minus) x = static_cast<double>(x) - static_cast<double>(minus[i]);
    const Exact sign = !case_.reduction.abs ? 1 : x == 0 ? 0 : x < 0 ? -1 : 1;
    if (case_.reduction.abs) x = std::abs(x);
    if (case_.reduction.dtype) x = RoundTo(*case_.reduction.dtype, x);
    slices_[slice].push_back({x, weights[i], position});
    sources_[slice].push_back({static_cast<int64_t>(i), sign});
  }
}

testing::AssertionResult Oracle::Accepts(const absl::StatusOr<std::vector<Array>>& results) const {
  const bool integers = !IsFloating(case_.reduction.dtype.value_or(case_.input.ref.dtype));
  for (size_t output = 0; output < truths_.size(); ++output) {
    for (const Truth& truth : truths_[output]) {
      if (integers && truth.undefined) return IsInvalid(results, "no elements");
      if (!FitsInteger(truth.value, plan_.recipe.outputs[output].dtype)) {
        return Fails(results, absl::StatusCode::kOutOfRange, "does not fit");
      }
    }
  }
  if (!results.ok()) return testing::AssertionFailure() << results.status();
  for (size_t output = 0; output < truths_.size(); ++output) {
    const DType dtype = (*results)[output].ref.dtype;
    const std::vector<Exact> got = (*results)[output].Values();
    if (got.size() != truths_[output].size())
      return testing::AssertionFailure() << "wrong result count";
    for (size_t i = 0; i < got.size(); ++i) {
      const Truth& truth = truths_[output][i];
      const Exact tolerance = ValueTolerance(truth, dtype, plan_.slice_count);
      if (!IsClose(got[i], truth.value, tolerance, dtype)) {
        return Mismatch(plan_.recipe.outputs[output].name, i, got[i], truth.value, tolerance);
      }
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Oracle::AcceptsGradient(const std::vector<std::optional<Array>>& incoming,
                                                 const Array& gradient) const {
  // A gradient is as precise as the coarser of its own dtype and the one computed in.
  const DType stored = gradient.ref.dtype;
  const DType computed = ComputedAs(case_.reduction.dtype.value_or(stored));
  const std::vector<Exact> got = gradient.Values();
  std::vector<Exact> want(got.size());
  std::vector<Exact> tolerance(got.size());
  for (size_t output = 0; output < incoming.size(); ++output) {
    const std::optional<Array>& given = incoming[output];
    const std::vector<Exact> factors = given ? given->Values() : std::vector<Exact>();
    for (size_t slice = 0; slice < factors.size(); ++slice) {
      const Truth& truth = truths_[output][slice];
      Exact largest = 0;
      for (const Exact slope : truth.gradient) {
        if (std::isfinite(slope)) largest = std::max(largest, std::abs(slope * factors[slice]));
      }
      const Exact allowed =
          std::max(GradientTolerance(truth, largest, stored, plan_.slice_count),
                   GradientTolerance(truth, largest, computed, plan_.slice_count));
      for (size_t m = 0; m < truth.gradient.size(); ++m) {
        const Source& source = sources_[slice % slices_.size()][m];
        if (source.sign != 0)
          want[source.index] += truth.gradient[m] * factors[slice] * source.sign;
        tolerance[source.index] += allowed;
      }
    }
  }
  for (size_t i = 0; i < got.size(); ++i) {
    if (!IsClose(got[i], want[i], tolerance[i], stored)) {
      return Mismatch("gradient", i, got[i], want[i], tolerance[i]);
    }
  }
  return testing::AssertionSuccess();
}

std::vector<std::optional<Array>> Oracle::Incoming() const {
  const DType input = case_.input.ref.dtype;
  std::vector<std::optional<Array>> incoming(truths_.size());
  std::mt19937 random(7);
  bool any = false;
  for (size_t i = 0; i < incoming.size(); ++i) {
    const DType dtype = plan_.recipe.outputs[i].dtype;
    if (!IsFloating(input) || !IsFloating(dtype)) continue;
    incoming[i] = Random(dtype, plan_.ShapeOf(plan_.recipe.outputs[i]), random);
    any = true;
  }
  return any ? incoming : decltype(incoming)();
}

testing::AssertionResult IsRight(const Case& c) {
  const Oracle oracle(c);
  const auto explain = [&](testing::AssertionResult result, const char* way) {
    const Op& op = c.reduction.ops[0];
    return result << " in " << way << " of " << op.name << " (p " << op.p.value_or(2) << ") of "
                  << ToString(c);
  };
  if (auto ok = oracle.Accepts(Results(c)); !ok) return explain(ok, "the results");
  const std::optional<Array> states = HasState(c) ? std::optional(States(c)) : std::nullopt;
  if (states) {
    if (auto ok = oracle.Accepts(FinishStates(c, *states)); !ok) return explain(ok, "the states");
  }
  const auto incoming = oracle.Incoming();
  if (incoming.empty()) return testing::AssertionSuccess();
  if (auto ok = oracle.AcceptsGradient(incoming, Gradient(c, incoming)); !ok) {
    return explain(ok, "backward");
  }
  if (!states) return testing::AssertionSuccess();
  if (auto ok = oracle.AcceptsGradient(incoming, Gradient(c, incoming, &*states)); !ok) {
    return explain(ok, "backward from states");
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult IsRightForEveryOp(Case c) {
  const std::vector<Op> ops = OpsFor(c);
  if (ops.empty()) return testing::AssertionFailure() << "no op takes " << ToString(c);
  for (const Op& op : ops) {
    c.reduction.ops = {op};
    if (testing::AssertionResult result = IsRight(c); !result) return result;
  }
  return testing::AssertionSuccess();
}

}  // namespace tenfold::test
