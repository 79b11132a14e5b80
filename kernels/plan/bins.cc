#include "tenfold/kernels/plan/bins.h"

#include <algorithm>
#include <cmath>

#include "tenfold/core/status.h"

namespace tenfold {
namespace {

absl::Status CheckEdges(const Op& op) {
  const std::vector<double>& edges = op.edges;
  if (op.bins || !op.range.empty()) return Invalid(op.name, " takes edges, or bins and a range");
  if (edges.size() < 2 || std::ssize(edges) > kMaxBins + 1) {
    return Invalid(op.name, " takes 2 to ", kMaxBins + 1, " edges, not ", edges.size());
  }
  for (size_t i = 1; i < edges.size(); ++i) {
    if (!(edges[i - 1] <= edges[i])) {
      return Invalid("edges must not decrease or be NaN, but ", edges[i], " follows ",
                     edges[i - 1]);
    }
  }
  return absl::OkStatus();
}

// Also between infinities, and where the difference would overflow.
double Between(double low, double high, double share) {
  if (share == 0) return low;
  if (std::isinf(low) && std::isinf(high)) return share < 0.5 ? low : high;
  return std::isinf(low) || std::isinf(high) ? low + high : std::lerp(low, high, share);
}

double ElementAt(std::span<const double> edges, std::span<const int64_t> ends, int64_t rank) {
  const size_t slot = std::upper_bound(ends.begin(), ends.end(), rank) - ends.begin();
  if (slot == 0) return -HUGE_VAL;
  if (slot >= edges.size()) return HUGE_VAL;
  const auto before = static_cast<double>(rank - ends[slot - 1]);
  return Between(edges[slot - 1], edges[slot],
                 (before + 0.5) / static_cast<double>(ends[slot] - ends[slot - 1]));
}

}  // namespace

void Binning::AdmitEndsRoundedTo(DType dtype) {
  if (!IsFloating(dtype)) return;
  const auto rounded = [dtype](double end) {
    return VisitDType(dtype, [end]<class T>(std::type_identity<T>) {
      T element;
      Encode(end, element);
      return static_cast<double>(Decode(element));
    });
  };
  const double low = rounded(edges.front());
  const double high = rounded(edges.back());
  if (std::isfinite(low) && low < edges.front()) lowest = low;
  if (std::isfinite(high) && high > edges.back()) highest = high;
}

std::vector<double> Binning::Thresholds() const {
  std::vector<double> thresholds = edges;
  thresholds.front() = std::min(edges.front(), lowest);
  // The last bin has its upper edge too.
  const double last = std::max(edges.back(), highest);
  thresholds.back() = last < HUGE_VAL ? std::nextafter(last, HUGE_VAL) : NAN;
  return thresholds;
}

absl::Status ResolveBins(Op& op) {
  if (!op.edges.empty()) return CheckEdges(op);
  if (!op.bins && !op.q.empty()) return Invalid(op.name, " needs edges or bins");
  const int64_t bins = op.bins.value_or(10);
  if (bins < 1 || bins > kMaxBins) return Invalid("bins is from 1 to ", kMaxBins, ", not ", bins);
  op.bins = bins;
  if (op.range.empty()) return absl::OkStatus();
  if (op.range.size() != 2 || !std::isfinite(op.range[0]) || !std::isfinite(op.range[1]) ||
      op.range[0] > op.range[1]) {
    return Invalid("a range is two finite numbers, the smaller first");
  }
  op.edges = EqualEdges(op.range[0], op.range[1], bins, /*widens=*/op.q.empty());
  op.bins.reset();
  op.range.clear();
  return absl::OkStatus();
}

std::vector<double> EqualEdges(double low, double high, int64_t bins, bool widens) {
  if (low == high && widens) {
    low -= 0.5;
    high += 0.5;
  }
  const auto count = static_cast<double>(bins);
  const double step = (high - low) / count;
  std::vector<double> edges(bins + 1, high);
  for (int64_t i = 0; i < bins; ++i) {
    const auto index = static_cast<double>(i);
    edges[i] = std::isnormal(step) ? std::min(index * step + low, high)
                                   : std::lerp(low, high, index / count);
  }
  return edges;
}

double ApproxQuantile(std::span<const double> edges, std::span<const int64_t> ends, double q) {
  if (ends.back() == 0) return NAN;
  const double exact = q * static_cast<double>(ends.back() - 1);
  const auto rank = static_cast<int64_t>(exact);
  return Between(ElementAt(edges, ends, rank), ElementAt(edges, ends, rank + 1),
                 exact - static_cast<double>(rank));
}

}  // namespace tenfold
