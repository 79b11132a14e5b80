#include "tests/kernels/oracle.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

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

// One element of a gradient: the sum of a part for each result, each rounded to both dtypes.
struct Slope {
  DType stored, computed;
  Exact value = 0;
  Exact tolerance = 0;
  int parts = 0;
  bool overflows = false;
  bool is_zero_times_infinity = false;

  void Add(Exact derivative, Exact incoming, Exact allowed) {
    value += derivative * incoming;
    tolerance += allowed;
    if (++parts > 1 && std::isfinite(value)) tolerance += std::abs(value) * 0x1p-53L;
    overflows |= PassesRange(derivative * incoming) || PassesRange(value);
    is_zero_times_infinity |= incoming == 0 && std::isinf(derivative);
  }

  bool Accepts(Exact got) const {
    if (is_zero_times_infinity || IsClose(got, value, tolerance, stored)) return true;
    // One part overflows to its own infinity; several may also meet as NaN.
    return overflows && (parts > 1 ? !std::isfinite(got) : got == value * HUGE_VALL);
  }

  bool PassesRange(Exact x) const {
    return std::isfinite(x) && (std::isinf(RoundTo(stored, x)) || std::isinf(RoundTo(computed, x)));
  }
};

Case PieceOf(const Case& whole, int64_t dim, int64_t start, int64_t stop) {
  const auto cut = [&](const Array& array) {
    return array.View(
        Must(Must(array.ref.layout.Expand(whole.input.shape())).Slice(dim, start, stop)));
  };
  Case piece{cut(whole.input), whole.reduction};
  piece.operands = {whole.operands.where.transform(cut), whole.operands.weights.transform(cut),
                    whole.operands.minus.transform(cut)};
  Dims origin(whole.input.shape().size(), 0);
  origin[dim] = start;
  piece.reduction.piece = Piece{whole.input.shape(), origin};
  return piece;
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
  const std::vector<Exact> where = Expanded(case_.operands.where, shape, 1);
  const std::vector<Exact> weights = Expanded(case_.operands.weights, shape, 1);
  const std::vector<Exact> minus = Expanded(case_.operands.minus, shape, 0);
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
    if (case_.reduction.dtype) {
      x = RoundTo(*case_.reduction.dtype, x);
      misfits_ |= !FitsInteger(x, *case_.reduction.dtype);
    }
    slices_[slice].push_back({x, weights[i], position});
    sources_[slice].push_back({static_cast<int64_t>(i), sign});
  }
}

testing::AssertionResult Oracle::Accepts(const absl::StatusOr<std::vector<Array>>& results) const {
  if (misfits_) return Fails(results, absl::StatusCode::kOutOfRange, "does not fit dtype");
  const bool integers = !IsFloating(case_.reduction.dtype.value_or(case_.input.ref.dtype));
  bool undefined = false;
  bool too_large = false;
  for (size_t output = 0; output < truths_.size(); ++output) {
    for (const Truth& truth : truths_[output]) {
      undefined |= integers && truth.undefined;
      too_large |=
          !truth.undefined && !FitsInteger(truth.value, plan_.recipe.outputs[output].dtype);
    }
  }
  // Where there are both, either may be found first.
  if (too_large && (!undefined || absl::IsOutOfRange(results.status()))) {
    return Fails(results, absl::StatusCode::kOutOfRange, "does not fit");
  }
  if (undefined) return IsInvalid(results, "no elements");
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
  std::vector<Slope> wanted(got.size(), {stored, computed});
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
        wanted[source.index].Add(source.sign != 0 ? truth.gradient[m] * source.sign : 0,
                                 source.sign != 0 ? factors[slice] : 0, allowed);
      }
    }
  }
  for (size_t i = 0; i < got.size(); ++i) {
    if (!wanted[i].Accepts(got[i])) {
      return Mismatch("gradient", i, got[i], wanted[i].value, wanted[i].tolerance);
    }
  }
  return testing::AssertionSuccess();
}

std::vector<std::optional<Array>> Oracle::Incoming() const {
  const DType input = case_.input.ref.dtype;
  if (!IsFloating(input) || !IsFloating(case_.reduction.dtype.value_or(input))) return {};
  std::vector<std::optional<Array>> incoming(truths_.size());
  std::mt19937 random(7);
  bool any = false;
  for (size_t i = 0; i < incoming.size(); ++i) {
    const DType dtype = plan_.recipe.outputs[i].dtype;
    if (!IsFloating(dtype)) continue;
    incoming[i] = Random(dtype, plan_.ShapeOf(plan_.recipe.outputs[i]), random);
    any = true;
  }
  return any ? incoming : decltype(incoming)();
}

testing::AssertionResult IsRight(const Case& c) {
  const Oracle oracle(c);
  return IsRight(c, oracle, oracle.Incoming());
}

testing::AssertionResult IsRight(const Case& c, const Oracle& oracle,
                                 const std::vector<std::optional<Array>>& incoming) {
  const auto explain = [&](testing::AssertionResult result, const char* way) {
    return result << " in " << way << " of " << ToString(c);
  };
  if (auto ok = oracle.Accepts(Results(c)); !ok) return explain(ok, "the results");
  if (oracle.misfits()) return testing::AssertionSuccess();
  const std::optional<Array> states = HasState(c) ? std::optional(States(c)) : std::nullopt;
  if (states) {
    if (auto ok = oracle.Accepts(FinishStates(c, *states)); !ok) return explain(ok, "the states");
  }
  if (c.reduction.dtype && !IsFloating(*c.reduction.dtype)) {
    return explain(IsInvalid(MakePlan(c.reduction, c.inputs(), Pass::kBackward), "has no gradient"),
                   "backward");
  }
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

testing::AssertionResult IsRightInPieces(const Case& whole, int64_t dim, const Dims& edges,
                                         const std::vector<std::optional<Array>>& incoming) {
  const auto explain = [&](testing::AssertionResult result) {
    return result << " in pieces " << tenfold::ToString(edges) << " of " << ToString(whole);
  };
  std::vector<Case> pieces;
  for (size_t i = 1; i < edges.size(); ++i) {
    pieces.push_back(PieceOf(whole, dim, edges[i - 1], edges[i]));
  }
  Array merged = States(pieces.back());
  for (size_t i = pieces.size() - 1; i-- > 0;) {
    merged = MergeStates(whole, {merged, i % 2 == 0 ? States(pieces[i]) : StatesOnCpu(pieces[i])});
  }
  const Oracle oracle(whole);
  if (auto ok = oracle.Accepts(FinishStates(whole, merged)); !ok) return explain(ok);

  if (incoming.empty()) return testing::AssertionSuccess();
  const Array gradient(ComputedAs(whole.input.ref.dtype), whole.input.shape());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::vector<Exact> part = Gradient(pieces[i], incoming, &merged).Values();
    gradient.View(Must(gradient.ref.layout.Slice(dim, edges[i], edges[i + 1])))
        .Fill([&](int64_t at) { return part[at]; });
  }
  return explain(oracle.AcceptsGradient(incoming, gradient));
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
