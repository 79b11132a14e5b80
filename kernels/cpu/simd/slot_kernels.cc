#include "tenfold/kernels/cpu/slot_kernels.h"

#include <cmath>

#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/slot_kernels.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::HWY_NAMESPACE {

// Each loop is over a run of elements, so that the compiler vectorises those without a look-up,
// and the look-ups of different elements overlap.
HWY_FLATTEN void CountRuns(const SlotFinder& given, const double* values, const std::byte* mask,
                           const int32_t* offsets, int64_t count, uint32_t* counts) {
  constexpr int64_t kRun = 128;
  const SlotFinder finder = given;
  for (int64_t first = 0; first < count; first += kRun) {
    const int64_t length = std::min(kRun, count - first);
    const double* const x = values + first;
    uint32_t candidates[kRun];
    uint32_t valid[kRun];
    for (int64_t i = 0; i < length; ++i) {
      candidates[i] = finder.even ? finder.Nearest(x[i]) : 0;
      valid[i] = std::isnan(x[i]) ? 0 : 1;
    }
    for (int64_t i = 0; mask != nullptr && i < length; ++i) {
      valid[i] &= mask[first + i] != std::byte{0} ? 1 : 0;
    }
    for (uint32_t left = finder.even ? 1 : finder.count; left > 1; left -= left / 2) {
      const uint32_t half = left / 2;
      for (int64_t i = 0; i < length; ++i) {
        candidates[i] += half * (x[i] >= finder.thresholds[candidates[i] + half]);
      }
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) {
      const uint32_t slot = candidates[i] + (x[i] >= finder.thresholds[candidates[i]]);
      counts[offsets[first + i] + slot] += valid[i];
    }
  }
}

}  // namespace tenfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::cpu {
HWY_EXPORT(CountRuns);
void CountSlots(const SlotFinder& finder, const double* values, const std::byte* mask,
                const int32_t* offsets, int64_t count, uint32_t* counts) {
  HWY_DYNAMIC_DISPATCH(CountRuns)(finder, values, mask, offsets, count, counts);
}
}  // namespace tenfold::cpu
#endif
