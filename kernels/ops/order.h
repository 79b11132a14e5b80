#pragma once

#include <bit>
#include <limits>
#include <type_traits>

#include "tenfold/kernels/plan/pick.h"

// What the order statistics mean, for every device: which ranks each needs, and what it makes of
// the elements there. All is constexpr, which lets CUDA device code use it too.
namespace tenfold::order {

template <class Float>
using KeyFor = std::conditional_t<sizeof(Float) == 4, int32_t, int64_t>;

// A masked element sorts last, and NaN before it. A 64-bit integer may have either key.
template <class Key>
inline constexpr Key kMaskedKey = std::numeric_limits<Key>::max();
template <class Key>
inline constexpr Key kNanKey = kMaskedKey<Key> - 1;

// Makes the bits of negative floats order as the floats do, and undoes that.
template <class Key>
constexpr Key Mirrored(Key bits) {
  return bits ^ (bits >> (8 * sizeof(Key) - 1) & std::numeric_limits<Key>::max());
}

template <class Float>
constexpr KeyFor<Float> KeyOfFloat(Float x) {
  using Key = KeyFor<Float>;
  const bool is_nan = x != x;  // NOLINT(misc-redundant-expression)
  return is_nan ? kNanKey<Key> : Mirrored(std::bit_cast<Key>(x + 0));  // -0 + 0 is +0.
}

// Its own inverse.
constexpr int64_t KeyOfInteger(int64_t x, KeyKind kind) {
  return kind == KeyKind::kUInt64 ? x ^ std::numeric_limits<int64_t>::min() : x;
}

constexpr bool IsFloating(KeyKind kind) { return kind <= KeyKind::kFloat64; }

constexpr double FloatOf(int64_t key, KeyKind kind) {
  if (kind == KeyKind::kFloat64) return std::bit_cast<double>(Mirrored(key));
  return std::bit_cast<float>(Mirrored(static_cast<int32_t>(key)));
}

// Of the elements of a slice that the mask leaves.
struct Census {
  int64_t count = 0;
  int64_t nans = 0;
};

// The two elements that a pick takes from one slice; often one, twice.
struct Choice {
  int64_t rank[2];  // In a stable sort. Negative if the slice has no such statistic.
  double weight;    // Of the second.
  int64_t key[2];
  int64_t position[2];
  int64_t ties;  // Elements that equal the first.

  constexpr int ends() const { return rank[0] < 0 ? 0 : rank[0] == rank[1] ? 1 : 2; }
};

// Sets the ranks and the weight. A mode's rank is ModeRank's to give.
constexpr void Aim(const Pick& pick, const Census& census, Choice& choice) {
  const int64_t count = census.count - (pick.skip_nan ? census.nans : 0);
  const bool meets_nan = census.nans > 0 && !pick.skip_nan;
  int64_t rank = count - 1;
  double weight = 0;
  if (pick.statistic == Statistic::kKth) {
    rank = pick.k <= count ? pick.k - 1 : -1;
  } else if (pick.statistic == Statistic::kMedian) {
    rank = meets_nan ? count - census.nans : (count - 1) >> 1;
  } else if (pick.statistic == Statistic::kQuantile && count > 0 && !meets_nan) {
    const double exact = pick.q * static_cast<double>(count - 1);
    rank = static_cast<int64_t>(exact);
    const double rest = exact - static_cast<double>(rank);
    switch (pick.interpolation) {
      case Interpolation::kLinear: weight = rest; break;
      case Interpolation::kMidpoint: weight = rest > 0 ? 0.5 : 0; break;
      case Interpolation::kHigher: rank += rest > 0 ? 1 : 0; break;
      case Interpolation::kNearest:
        rank += rest > 0.5 || (rest == 0.5 && rank % 2 == 1) ? 1 : 0;
        break;
      case Interpolation::kLower: break;
    }
  }
  choice.rank[0] = rank;
  choice.rank[1] = rank + (weight > 0 ? 1 : 0);
  choice.weight = weight;
}

// The end of the first of the longest runs; -1 if there are no keys.
template <class Key>
constexpr int64_t ModeRank(const Key* sorted, int64_t count) {
  int64_t best = count > 0 ? 0 : -1;
  for (int64_t i = 1, longest = 1; i < count; ++i) {
    if (sorted[i] != sorted[i - longest]) continue;
    best = i;
    ++longest;
  }
  return best;
}

constexpr double RealValue(const Choice& choice, KeyKind kind) {
  if (choice.rank[0] < 0) return std::numeric_limits<double>::quiet_NaN();
  const double low = FloatOf(choice.key[0], kind);
  if (choice.weight == 0) return low;
  const double high = FloatOf(choice.key[1], kind);
  const double w = choice.weight;
  const double gap = high - low;
  if (!(gap <= std::numeric_limits<double>::max())) return low * (1 - w) + high * w;
  return w < 0.5 ? low + gap * w : high - gap * (1 - w);
}

constexpr int64_t IndexOf(const Choice& choice) {
  return choice.rank[0] < 0 ? -1 : choice.position[0];
}

constexpr void WriteTiedState(const Choice& choice, KeyKind kind, double* first, int64_t pitch) {
  first[0] = RealValue(choice, kind);
  first[pitch] = 0;
  first[2 * pitch] = choice.rank[0] < 0 ? 0 : static_cast<double>(choice.ties);
}

// Calls `add(position, amount)` for the elements that one slice's picks took. The quantiles of an
// op ascend, so holding two positions back adds each element's shares before they are rounded.
template <class Add>
constexpr void ShareGradient(const Pick* picks, const Choice* choices, int count, int64_t result,
                             Add add) {
  int64_t positions[2] = {-1, -1};
  double sums[2] = {};
  for (int i = 0; i < count; ++i) {
    const Choice& choice = choices[i];
    const Pick& pick = picks[i];
    const double incoming =
        pick.incoming ? LoadReal(pick.incoming, pick.incoming_dtype, result) : 1;
    for (int end = 0; end < choice.ends(); ++end) {
      const int64_t held = choice.rank[end] % 2;
      if (positions[held] != choice.position[end]) {
        if (positions[held] >= 0) add(positions[held], sums[held]);
        positions[held] = choice.position[end];
        sums[held] = 0;
      }
      sums[held] += incoming * (end == 0 ? 1 - choice.weight : choice.weight);
    }
  }
  for (int held = 0; held < 2; ++held) {
    if (positions[held] >= 0) add(positions[held], sums[held]);
  }
}

// The derivative of `abs` at x, times `amount`.
constexpr double ThroughAbs(double amount, double x) {
  return x == 0 ? 0 : x < 0 ? -amount : amount;
}

}  // namespace tenfold::order
