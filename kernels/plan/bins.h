#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "tenfold/core/reduction.h"

// What histograms mean, for every device.
//
// A slice's state is a count for each *slot*: the elements below the first edge, each bin, and the
// elements above the last edge. NaN is in none.
namespace tenfold {

inline constexpr int64_t kMaxBins = 1 << 16;

struct Binning {
  int64_t bins;
  std::vector<double> edges;  // Empty until the range of the input is known.
  bool widens = false;        // For EqualEdges then. It would make quantiles miss.
  // Numbers just outside the edges that count all the same.
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;

  // Whoever clamps float32 data to a range of -0.1 to 0.1 gets elements that lie just beyond it.
  void AdmitEndsRoundedTo(DType dtype);

  int64_t slots() const { return bins + 2; }
  // An element's slot is the number of these that it reaches. The last may be NaN.
  std::vector<double> Thresholds() const;

  bool operator==(const Binning&) const = default;
};

// Checks an op's edges, bins and range, and leaves it with either edges or bins alone.
absl::Status ResolveBins(Op& op);

// As NumPy's for float64, which `widens` a range of one number by a half each way.
std::vector<double> EqualEdges(double low, double high, int64_t bins, bool widens = true);

// Takes a bin's elements to lie evenly in it. An infinity where a neighbour lies outside the
// edges, and NaN for no elements. `ends` has the running totals of the slots' counts.
double ApproxQuantile(std::span<const double> edges, std::span<const int64_t> ends, double q);

}  // namespace tenfold
