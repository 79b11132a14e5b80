#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace tenfold::cpu {

// Finds the slots of a histogram's elements: by arithmetic where its thresholds lie evenly, else by
// a binary search. Either way a comparison with a threshold has the last word, so it is exact.
struct SlotFinder {
  const double* thresholds;
  int32_t count;
  double origin, scale;
  bool even;  // Each threshold is its own Nearest. As that never decreases, it is then off by <= 1.

  int32_t Nearest(double x) const {
    const double place = (x - origin) * scale + 0.5;
    return static_cast<int32_t>(std::min(place > 0 ? place : 0, count - 1.0));
  }
};

// Adds one to counts[offsets[i] + slot of values[i]], unless the value is NaN or masked. `mask`
// may be null.
void CountSlots(const SlotFinder& finder, const double* values, const std::byte* mask,
                const int32_t* offsets, int64_t count, uint32_t* counts);

}  // namespace tenfold::cpu
