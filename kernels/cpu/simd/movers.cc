// The loops that bring elements into tiles and out again. Most are plain C++ that the compiler
// vectorises, once for each target.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tenfold/kernels/cpu/simd/movers.cc"
#include "hwy/foreach_target.h"

#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/simd/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());

#include "tenfold/kernels/cpu/simd/transpose.inc"

// Calls `visit(i)` for each i below `count`, and `prefetch(i)` before each run of kRun.
constexpr int64_t kRun = 64;
template <class Fetch, class Visit>
HWY_INLINE void ForEachIndex(int64_t count, Fetch prefetch, Visit visit) {
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    prefetch(i);
#pragma GCC ivdep
    for (int64_t k = 0; k < kRun; ++k) visit(i + k);
  }
  for (; i < count; ++i) visit(i);
}

template <class From, class To>
HWY_FLATTEN bool Convert(const std::byte* bytes, int64_t count, int64_t ahead, std::byte* out) {
  const From* HWY_RESTRICT from = reinterpret_cast<const From*>(bytes);
  To* HWY_RESTRICT to = reinterpret_cast<To*>(out);
  int misfits = 0;
  ForEachIndex(
      count, [&](int64_t i) { Prefetch<kRun * sizeof(From)>(from + i, ahead); },
      [&](int64_t i) { misfits |= Encode(Decode(from[i]), to[i]) ? 0 : 1; });
  return misfits == 0;
}

#if HWY_TARGET <= HWY_AVX2
// These targets have an instruction for it. On the others, Highway loses infinities and NaN.
bool WidenFloat16(const std::byte* bytes, int64_t count, int64_t ahead, std::byte* out) {
  const hn::ScalableTag<float> tag;
  const auto* from = reinterpret_cast<const hwy::float16_t*>(bytes);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Prefetch<kLanes * sizeof(Float16)>(from + i, ahead);
    hn::StoreU(hn::PromoteTo(tag, hn::LoadU(hn::Rebind<hwy::float16_t, decltype(tag)>(), from + i)),
               tag, reinterpret_cast<float*>(out) + i);
  }
  return Convert<Float16, float>(bytes + i * sizeof(Float16), count - i, ahead,
                                 out + i * sizeof(float));
}
#endif

template <class T, bool kWeights, bool kMask>
HWY_INLINE Weighing WeighLoop(const T* weights, int64_t weights_ahead, const uint8_t* mask,
                              int64_t mask_ahead, int64_t count, T least, T* to) {
  int bad = 0;
  int some = 0;
  ForEachIndex(
      count,
      [&](int64_t i) {
        if constexpr (kWeights) Prefetch<kRun * sizeof(T)>(weights + i, weights_ahead);
        if constexpr (kMask) Prefetch<kRun>(mask + i, mask_ahead);
      },
      [&](int64_t i) {
        const T weight = kWeights ? weights[i] : 1;
        bad |= (weight >= least) & (weight <= std::numeric_limits<T>::max()) ? 0 : 1;
        const T kept = !kMask || mask[i] != 0 ? weight : 0;
        some |= kept != 0 ? 1 : 0;
        to[i] = kept;
      });
  return {bad == 0, some != 0};
}

template <class T>
HWY_FLATTEN Weighing Weigh(const std::byte* weight_bytes, int64_t weights_ahead,
                           const std::byte* mask_bytes, int64_t mask_ahead, int64_t count,
                           double least, std::byte* out) {
  const auto* weights = reinterpret_cast<const T*>(weight_bytes);
  const auto* mask = reinterpret_cast<const uint8_t*>(mask_bytes);
  const auto floor = static_cast<T>(std::max<double>(least, std::numeric_limits<T>::lowest()));
  T* to = reinterpret_cast<T*>(out);
  if (weights == nullptr)
    return WeighLoop<T, false, true>(weights, 0, mask, mask_ahead, count, 0, to);
  if (mask == nullptr)
    return WeighLoop<T, true, false>(weights, weights_ahead, mask, 0, count, floor, to);
  return WeighLoop<T, true, true>(weights, weights_ahead, mask, mask_ahead, count, floor, to);
}

// Integers give their magnitude as a uint64.
template <class T>
void Magnitudes(const std::byte* bytes, int64_t count, std::byte* out) {
  const T* from = reinterpret_cast<const T*>(bytes);
  T* to = reinterpret_cast<T*>(out);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<T>) {
      to[i] = from[i] < 0 ? static_cast<T>(-static_cast<uint64_t>(from[i])) : from[i];
    } else {
      to[i] = std::abs(from[i]);
    }
  }
}

template <class A, class B>
HWY_FLATTEN void Subtract(const std::byte* a_bytes, int64_t a_ahead, const std::byte* b_bytes,
                          int64_t b_ahead, int64_t count, std::byte* out) {
  const A* a = reinterpret_cast<const A*>(a_bytes);
  const B* b = reinterpret_cast<const B*>(b_bytes);
  auto* to = reinterpret_cast<double*>(out);
  ForEachIndex(
      count,
      [&](int64_t i) {
        if (a_ahead != 0) Prefetch<kRun * sizeof(A)>(a + i, a_ahead);
        if (b_ahead != 0) Prefetch<kRun * sizeof(B)>(b + i, b_ahead);
      },
      [&](int64_t i) { to[i] = double{a[i]} - double{b[i]}; });
}

template <class T>
void ApplySigns(const std::byte* bytes, int64_t count, std::byte* out) {
  const T* signs = reinterpret_cast<const T*>(bytes);
  T* values = reinterpret_cast<T*>(out);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = signs[i] == 0 ? 0 : signs[i] < 0 ? -values[i] : values[i];
  }
}

void StreamBytes(const std::byte* from, int64_t bytes, std::byte* to) {
  [[maybe_unused]] const hn::ScalableTag<uint64_t> tag;
  constexpr int64_t kVectorBytes = kVectorLanes<uint64_t> * sizeof(uint64_t);
  const int64_t head = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % kCacheLine);
  const int64_t end = head + (bytes - head) / kCacheLine * kCacheLine;
  if (head > 0) std::memcpy(to, from, head);
  for (int64_t i = head; i < end; i += kVectorBytes) {
#if HWY_TARGET == HWY_SCALAR
    std::memcpy(to + i, from + i, kVectorBytes);
#else
    const auto v =
        hn::LoadU(hn::ScalableTag<uint8_t>(), reinterpret_cast<const uint8_t*>(from + i));
    hn::Stream(hn::BitCast(tag, v), tag, reinterpret_cast<uint64_t*>(to + i));
#endif
  }
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

void Flush() { hwy::FlushStream(); }

template <class T>
ElementMovers MoversFor() {
  using Bits = hwy::MakeUnsigned<T>;
  return {&Transpose<Bits>, &Untranspose<Bits>, &Weigh<T>, &Magnitudes<T>, &ApplySigns<T>};
}

template <class Tiled, class... Stored>
void AddConverters(Movers& movers, std::tuple<Stored...> /*types*/) {
  constexpr auto kTiled = static_cast<size_t>(DTypeOf<Tiled>());
  ((movers.convert[static_cast<size_t>(DTypeOf<Stored>())][kTiled] = &Convert<Stored, Tiled>), ...);
  ((movers.convert[kTiled][static_cast<size_t>(DTypeOf<Stored>())] = &Convert<Tiled, Stored>), ...);
}

Movers MakeMovers() {
  Movers movers{.target = hwy::TargetName(HWY_TARGET),
                .lanes = kLanes,
                .elements = {MoversFor<float>(), MoversFor<double>(), MoversFor<int64_t>()},
                .subtract = {{{&Subtract<float, float>, &Subtract<float, double>},
                              {&Subtract<double, float>, &Subtract<double, double>}}},
                .unzip = &UnzipStates,
                .stream = &StreamBytes,
                .flush = &Flush};
  AddConverters<float>(movers, ElementTypes());
  AddConverters<double>(movers, ElementTypes());
  AddConverters<int64_t>(movers, ElementTypes());
  AddConverters<uint64_t>(movers, ElementTypes());
  movers.convert[static_cast<size_t>(DType::kBool)][static_cast<size_t>(DType::kBool)] =
      &Convert<Bool, Bool>;
#if HWY_TARGET <= HWY_AVX2
  movers.convert[static_cast<size_t>(DType::kFloat16)][static_cast<size_t>(DType::kFloat32)] =
      &WidenFloat16;
#endif
  return movers;
}

}  // namespace

const Movers* TargetMovers() {
  static const Movers movers = MakeMovers();
  return &movers;
}

}  // namespace tenfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::cpu {
HWY_EXPORT(TargetMovers);
const Movers& BestMovers() { return *HWY_DYNAMIC_DISPATCH(TargetMovers)(); }
}  // namespace tenfold::cpu
#endif
