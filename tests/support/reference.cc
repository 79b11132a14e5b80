#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace tenfold::test {
namespace {

using Slice = std::vector<Member>;
constexpr Exact kInf = std::numeric_limits<Exact>::infinity();
constexpr Exact kNan = std::numeric_limits<Exact>::quiet_NaN();

template <class Term>
Exact Total(const Slice& slice, Term term) {
  Exact total = 0;
  for (const Member& m : slice) total += m.weight * term(m);
  return total;
}

template <class Slope>
Truth WithGradient(Truth truth, const Slice& slice, Slope slope) {
  truth.gradient.clear();
  for (const Member& m : slice) truth.gradient.push_back(slope(m));
  return truth;
}

Exact WeightOf(const Slice& slice) {
  return Total(slice, [](const Member&) { return 1; });
}
Exact Sign(Exact x) { return std::isnan(x) ? x : x > 0 ? 1 : x < 0 ? -1 : 0; }

Truth Sum(const Slice& slice, Exact divisor) {
  const Exact sum = Total(slice, [](const Member& m) { return m.value; });
  const Exact size =
      Total(slice, [](const Member& m) { return std::abs(m.value) * Sign(m.weight); });
  return WithGradient({sum / divisor, Bound::kSum, size / divisor}, slice,
                      [&](const Member& m) { return m.weight / divisor; });
}

Truth Spread(const Slice& slice, Exact correction, bool root) {
  const Exact weight = WeightOf(slice);
  // Relative to the heaviest element, so that constant input has no rounding at all, and light
  // elements are not lost in that of the mean.
  const Exact first = slice.empty() ? 0 : std::ranges::max(slice, {}, &Member::weight).value;
  const Exact offset = Total(slice, [&](const Member& m) { return m.value - first; }) / weight;
  const auto deviation = [&](const Member& m) { return m.value - first - offset; };
  // W^2 - sum of w^2, which would cancel if it were written so.
  Exact unlike_pairs = 0;
  for (Exact before = 0; const Member& m : slice) {
    unlike_pairs += 2 * before * m.weight;
    before += m.weight;
  }
  const Exact like_pairs = Total(slice, [](const Member& m) { return m.weight; });
  Exact divisor = (unlike_pairs + (1 - correction) * like_pairs) / weight;
  if (!(divisor > 0)) divisor = kNan;
  const Exact variance =
      Total(slice, [&](const Member& m) { return deviation(m) * deviation(m); }) / divisor;
  const Exact std = std::sqrt(variance);
  // Above 1, the correction takes from the divisor what only whole weights can spare exactly.
  const bool cancels = correction > 1 && like_pairs != weight && divisor > 0;
  const Exact size = (std + std::abs(first + offset)) * (cancels ? weight / divisor : 1);
  const Truth truth{.value = root ? std : variance,
                    .bound = variance == 0 ? Bound::kExact : Bound::kSum,
                    .magnitude = root ? size : size * std,
                    .conditioning = std > 0 ? size / std : 1};
  return WithGradient(truth, slice, [&](const Member& m) {
    const Exact half = std::isnan(variance) ? kNan : m.weight * deviation(m) / divisor;
    return !root ? 2 * half : std == 0 ? 0 : half / std;
  });
}

Truth Product(const Slice& slice) {
  // Exponents are kept apart, since a long product leaves even Exact's range.
  struct Big {
    Exact mantissa = 1;
    int exponent = 0;
    Big Times(Big other) const {
      int shift = 0;
      const Exact product = std::frexp(mantissa * other.mantissa, &shift);
      return {product, exponent + other.exponent + shift};
    }
    Exact Value() const { return std::ldexp(mantissa, exponent); }
  };
  std::vector<Big> after(slice.size() + 1);
  for (size_t i = slice.size(); i-- > 0;) after[i] = after[i + 1].Times({slice[i].value});
  Truth truth{after[0].Value(), Bound::kProduct, std::abs(after[0].Value())};
  Big before;
  for (size_t i = 0; i < slice.size(); ++i) {
    truth.gradient.push_back(before.Times(after[i + 1]).Value());
    before = before.Times({slice[i].value});
  }
  return truth;
}

// The extreme of sign * x, or of sign * |x|, with a shared gradient; and its first position.
std::pair<Truth, Truth> Extreme(const Slice& slice, int sign, bool magnitude = false) {
  if (slice.empty()) return {{.value = kNan, .undefined = true}, {.value = -1, .undefined = true}};
  const auto key = [&](const Member& m) {
    return sign * (magnitude ? std::abs(m.value) : m.value);
  };
  const Member* best = slice.data();
  for (const Member& m : slice) {
    if (!std::isnan(best->value) && !(key(m) <= key(*best))) best = &m;
  }
  const auto ties = [&](const Member& m) { return key(m) == key(*best) || std::isnan(m.value); };
  const auto count = static_cast<Exact>(std::ranges::count_if(slice, ties));
  return {WithGradient({sign * key(*best)}, slice,
                       [&](const Member& m) {
                         return ties(m) ? (magnitude ? Sign(m.value) : 1) / count : 0;
                       }),
          {static_cast<Exact>(best->position)}};
}

Truth Nonzeros(const Slice& slice) {
  return WithGradient({Total(slice, [](const Member& m) { return m.value != 0 ? 1 : 0; })}, slice,
                      [](const Member&) { return 0; });
}

Truth Norm(const Slice& slice, Exact p, Exact divisor = 1) {
  if (std::isinf(p)) return Extreme(slice, p > 0 ? 1 : -1, true).first;
  if (p == 0) return Nonzeros(slice);
  if (p < 0 && slice.empty()) return {kNan};
  const auto power = [](Exact x, Exact y) { return y == 2 ? x * x : y == 1 ? x : std::pow(x, y); };
  const Exact norm = power(
      Total(slice, [&](const Member& m) { return power(std::abs(m.value), p); }) / divisor, 1 / p);
  const Truth truth{norm, p == 1 || p == 2 ? Bound::kSum : Bound::kRelative, norm,
                    p == 2 ? 1 : std::max(std::abs(p), 1 / std::abs(p))};
  return WithGradient(truth, slice, [&](const Member& m) -> Exact {
    if (m.value == 0 || norm == 0) return 0;
    return Sign(m.value) * power(std::abs(m.value) / norm, p - 1) * m.weight / divisor;
  });
}

Truth LogSumExp(const Slice& slice) {
  if (slice.empty()) return {-kInf};
  Truth largest = Extreme(slice, 1).first;
  const Exact top = largest.value;
  if (top == kInf) return largest;
  if (top == -kInf) return WithGradient(largest, slice, [](const Member&) { return 0; });
  const Exact total = Total(slice, [&](const Member& m) { return std::exp(m.value - top); });
  const Exact value = top + std::log(total);
  return WithGradient({value, Bound::kRelative, std::max<Exact>(1, std::abs(value))}, slice,
                      [&](const Member& m) { return std::exp(m.value - top) / total; });
}

// Stably, with NaN last.
Slice Sorted(Slice slice) {
  std::stable_sort(slice.begin(), slice.end(), [](const Member& a, const Member& b) {
    return a.value < b.value || (std::isnan(b.value) && !std::isnan(a.value));
  });
  return slice;
}

bool AreTied(const Member& a, const Member& b) {
  return a.value == b.value || (std::isnan(a.value) && std::isnan(b.value));
}

// The value and the position of one member; of none if `rank` is out of range.
std::vector<Truth> Picked(const Slice& slice, const Slice& sorted, int64_t rank) {
  const bool none = rank < 0 || rank >= std::ssize(sorted);
  const Member picked = none ? Member{kNan, 1, -1} : sorted[rank];
  return {WithGradient({.value = picked.value, .undefined = none}, slice,
                       [&](const Member& m) { return m.position == picked.position ? 1 : 0; }),
          {.value = static_cast<Exact>(picked.position), .undefined = none}};
}

Truth Quantile(const Slice& slice, const Slice& sorted, double q,
               const std::string& interpolation) {
  const auto last = std::ssize(sorted) - 1;
  if (last < 0 || std::isnan(sorted.back().value)) return Picked(slice, sorted, last)[0];
  double rank = q * static_cast<double>(last);
  if (interpolation == "lower") rank = std::floor(rank);
  if (interpolation == "higher") rank = std::ceil(rank);
  if (interpolation == "nearest") rank = std::nearbyint(rank);
  if (interpolation == "midpoint") rank = (std::floor(rank) + std::ceil(rank)) / 2;
  const Exact weight = rank - std::floor(rank);
  if (weight == 0) return Picked(slice, sorted, std::llround(rank))[0];
  const Member& low = sorted[std::llround(std::floor(rank))];
  const Member& high = sorted[std::llround(std::ceil(rank))];
  const Truth truth{(1 - weight) * low.value + weight * high.value, Bound::kInterpolated,
                    std::max(std::abs(low.value), std::abs(high.value))};
  return WithGradient(truth, slice, [&](const Member& m) {
    return m.position == low.position ? 1 - weight : m.position == high.position ? weight : 0;
  });
}

std::vector<Truth> OrderStatistic(const std::string& name, const Op& op, const Slice& slice) {
  const Slice sorted = Sorted(slice);
  if (name == "kthvalue") return Picked(slice, sorted, op.k.value_or(0) - 1);
  if (name == "quantile") {
    std::vector<Truth> truths(op.q.size());
    for (size_t i = 0; i < op.q.size(); ++i)
      truths[i] = Quantile(slice, sorted, op.q[i], op.interpolation);
    return truths;
  }
  if (name == "mode") {
    int64_t best = -1;
    for (int64_t i = 0, run = 0, longest = 0; i < std::ssize(sorted); ++i) {
      run = i > 0 && AreTied(sorted[i - 1], sorted[i]) ? run + 1 : 1;
      best = run > longest ? i : best;
      longest = std::max(longest, run);
    }
    return Picked(slice, sorted, best);
  }
  const auto nan =
      std::ranges::find_if(sorted, [](const Member& m) { return std::isnan(m.value); });
  std::vector<Truth> median = Picked(
      slice, sorted, nan != sorted.end() ? nan - sorted.begin() : (std::ssize(sorted) + 1) / 2 - 1);
  if (name == "median") return median;
  const auto ties = [&](const Member& m) { return AreTied(m, {median[0].value, 1, 0}); };
  const auto count = static_cast<Exact>(std::ranges::count_if(slice, ties));
  return {WithGradient(median[0], slice, [&](const Member& m) { return ties(m) ? 1 / count : 0; })};
}

std::vector<Truth> EvaluateKept(const std::string& name, const Op& op, const Slice& slice) {
  const Exact correction = op.correction.value_or(1);
  const Exact weight = WeightOf(slice);
  if (name == "sum") return {Sum(slice, 1)};
  if (name == "mean") return {Sum(slice, weight)};
  if (name == "prod") return {Product(slice)};
  if (name == "count_nonzero") return {Nonzeros(slice)};
  if (name == "all") return {{Nonzeros(slice).value == weight ? 1.0L : 0.0L}};
  if (name == "any") return {{Nonzeros(slice).value > 0 ? 1.0L : 0.0L}};
  if (name == "var" || name == "std") return {Spread(slice, correction, name == "std")};
  if (name == "var_mean" || name == "std_mean") {
    return {Spread(slice, correction, name == "std_mean"), Sum(slice, weight)};
  }
  if (name == "norm") return {Norm(slice, op.p.value_or(2))};
  if (name == "rms") return {Norm(slice, 2, weight)};
  if (name == "logsumexp") return {LogSumExp(slice)};
  if (name.starts_with("median") || name == "kthvalue" || name == "mode" || name == "quantile") {
    return OrderStatistic(name, op, slice);
  }
  if (name == "aminmax") return {Extreme(slice, -1).first, Extreme(slice, 1).first};
  const auto [value, index] = Extreme(slice, name.ends_with("max") ? 1 : -1);
  if (name == "amax" || name == "amin") return {value};
  if (name == "argmax" || name == "argmin") return {index};
  if (name != "max" && name != "min") throw std::invalid_argument("no reference for " + name);
  const Exact position = index.value;
  return {
      WithGradient(value, slice, [&](const Member& m) { return m.position == position ? 1 : 0; }),
      index};
}

struct Format {
  int digits;
  int min_exponent;
};

Exact Ulp(Exact x, DType dtype) {
  const Format format = dtype == DType::kFloat64    ? Format{53, -1022}
                        : dtype == DType::kFloat32  ? Format{24, -126}
                        : dtype == DType::kBFloat16 ? Format{8, -126}
                                                    : Format{11, -14};
  const int exponent = x != 0 && std::isfinite(x) ? std::ilogb(x) : format.min_exponent;
  return std::ldexp(Exact{1}, std::max(exponent, format.min_exponent) - format.digits + 1);
}

Exact RelativeTolerance(const Truth& truth, Exact size, DType dtype, int64_t count) {
  if (SizeOf(dtype) == 2) return 2 * Ulp(size, dtype) * truth.slack;
  if (dtype == DType::kFloat32) return 0x1p-20L * size * truth.slack;
  return truth.bound == Bound::kProduct ? count * Ulp(size, dtype) : 0x1p-45L * size * truth.slack;
}

}  // namespace

std::vector<Truth> Evaluate(const Op& op, const std::vector<Member>& slice) {
  if (!op.name.starts_with("nan")) return EvaluateKept(op.name, op, slice);
  Slice kept;
  std::copy_if(slice.begin(), slice.end(), std::back_inserter(kept),
               [](const Member& m) { return !std::isnan(m.value); });
  const std::string name = op.name.substr(3);
  std::vector<Truth> truths =
      EvaluateKept(name == "max" || name == "min" ? "a" + name : name, op, kept);
  for (Truth& truth : truths) {
    size_t next = 0;
    truth = WithGradient(truth, slice, [&](const Member& m) {
      return std::isnan(m.value) || truth.gradient.empty() ? 0 : truth.gradient[next++];
    });
  }
  return truths;
}

Exact ValueTolerance(const Truth& truth, DType dtype, int64_t count) {
  if (!IsFloating(dtype)) return 0;
  // An exact result may still need rounding: a count as float16, or a difference.
  if (truth.bound == Bound::kExact) return truth.value == 0 ? 0 : Ulp(truth.value, dtype) / 1.99L;
  if (truth.bound == Bound::kInterpolated) return 2 * Ulp(truth.magnitude, dtype);
  if (truth.bound != Bound::kSum) {
    return RelativeTolerance(truth, truth.magnitude, dtype, count) + Ulp(0, dtype);
  }
  const int64_t size = SizeOf(dtype);
  return (size == 2 ? 1 : 2) * Ulp(truth.value, dtype) + Ulp(0, dtype) +
         truth.magnitude * (size == 2   ? 0x1p-20L
                            : size == 4 ? 0x1p-40L
                                        : 0x1p-48L);
}

Exact GradientTolerance(const Truth& truth, Exact largest, DType dtype, int64_t count) {
  const Exact size = largest * (dtype == DType::kFloat64 ? truth.conditioning : 1);
  return RelativeTolerance(truth, size, dtype, count) + Ulp(0, dtype);
}

}  // namespace tenfold::test
