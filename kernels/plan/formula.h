#pragma once

#include <cstdint>
#include <limits>

namespace tenfold {

// The type that elements are loaded as. Each holds its inputs exactly.
enum class Element : uint8_t { kFloat32, kFloat64, kInt64 };
inline constexpr int kElementCount = 3;

// A partial state with Fold and Merge. Defined in kernels/ops.
enum class Accumulator : uint8_t {
  kSum,
  kAbsoluteSum,
  kSquareSum,
  kPowerSum,
  kMoments,
  kProduct,
  kLogSumExp,
  kRange,
  kExtreme,
  kCount,
  kEnd,
};

// A way from an accumulator's state to one result, and to that result's gradient.
enum class Formula : uint8_t {
  kSum,
  kIntegerSum,
  kMean,
  kNorm1,
  kNorm2,
  kRms,
  kNorm,
  kVariance,
  kDeviation,
  kMomentsMean,
  kProduct,
  kLogSumExp,
  kRangeEnd,
  kTiedExtreme,
  kIndexedExtreme,
  kExtremeIndex,
  kNonzeros,
  kAll,
  kAny,
  // These have no accumulator, and are made by Device::Select.
  kOrderValue,  // Its gradient goes to the elements that were picked.
  kOrderTied,   // Its gradient is shared among the elements that equal it.
  kOrderIndex,
  // These are made from the counts of Device::Tally, and have no gradient.
  kBinCounts,
  kBinEdges,
  kBinnedQuantile,
  kEnd,
};

constexpr bool IsFolded(Formula formula) { return formula < Formula::kOrderValue; }
constexpr bool IsBinned(Formula formula) { return formula >= Formula::kBinCounts; }
constexpr bool IsOrder(Formula formula) { return !IsFolded(formula) && !IsBinned(formula); }

// Defined in kernels/ops/order.h.
enum class Statistic : uint8_t { kNone, kMedian, kKth, kQuantile, kMode };
enum class Interpolation : uint8_t { kLinear, kLower, kHigher, kNearest, kMidpoint };

// What is asked of an element's weight, from the least to the most.
enum class WeightRule : uint8_t { kUnchecked, kFinite, kFiniteAndNotNegative };

constexpr double LeastWeight(WeightRule rule) {
  return rule == WeightRule::kFiniteAndNotNegative ? 0 : std::numeric_limits<double>::lowest();
}

// Only the ops that an element takes part in have a say, and the nan ops leave NaN out.
struct WeightRules {
  WeightRule of_numbers = WeightRule::kFinite;
  WeightRule of_nans = WeightRule::kUnchecked;
};

// The run-time parameters of an accumulator. Formulas that agree on them share one state.
struct FoldParams {
  double p = 0;              // kPowerSum
  bool smallest = false;     // kExtreme
  bool magnitude = false;    // kExtreme
  bool is_unsigned = false;  // kInt64 elements are the bits of a uint64.
  bool weighted = false;
  bool skip_nan = false;

  bool operator==(const FoldParams&) const = default;
};

// The run-time parameters of a formula, with those of its accumulator.
struct Params : FoldParams {
  double correction = 0;  // kVariance, kDeviation
  double gain = 1;        // Multiplies the gradient of kSum.
  bool lower = false;     // Which end kRangeEnd gives.
  bool integer = false;   // The result cannot be NaN, so a slice with no elements may fail.
};

}  // namespace tenfold
