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
#include "tenfold/core/shape.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/simd/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());

#include "tenfold/kernels/cpu/simd/runs.inc"
#include "tenfold/kernels/cpu/simd/transpose.inc"

template <class From, class To>
HWY_FLATTEN bool Convert(const std::byte* bytes, int64_t count, int64_t ahead, std::byte* out) {
  const From* HWY_RESTRICT from = reinterpret_cast<const From*>(bytes);
  To* HWY_RESTRICT to = reinterpret_cast<To*>(out);
  int misfits = 0;
  ForEachIndex(
      count, [&](int64_t i) { Prefetch<kRun * sizeof(From)>(from + i, ahead); },
      [&](int64_t i) {
        if constexpr (std::is_same_v<From, Bool>) {
          Encode((from[i].byte + 255) >> 8, to[i]);  // Decode's comparison would not vectorise.
        } else {
          misfits |= Encode(Decode(from[i]), to[i]) ? 0 : 1;
        }
      });
  return misfits == 0;
}

#if HWY_TARGET <= HWY_AVX2
// These targets widen float16 in one instruction, and float8 is a few shifts away from that. On the
// others, Highway loses infinities and NaN.
template <class From>
bool WidenThroughFloat16(const std::byte* bytes, int64_t count, int64_t ahead, std::byte* out) {
  const hn::ScalableTag<float> tag;
  const hn::Rebind<uint16_t, decltype(tag)> bits;
  using Stored = decltype(From::bits);
  const auto* from = reinterpret_cast<const Stored*>(bytes);
  constexpr bool kRebiased = std::is_same_v<From, Float8E4M3>;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Prefetch<1>(from + i, ahead);
    const auto stored = hn::LoadU(hn::Rebind<Stored, decltype(tag)>(), from + i);
    hn::Vec<decltype(bits)> half;
    if constexpr (sizeof(Stored) == 2) {
      half = stored;
    } else {
      half = hn::ShiftLeft<8>(hn::PromoteTo(bits, stored));
    }
    if constexpr (kRebiased) {
      const auto magnitude = hn::And(half, hn::Set(bits, 0x7FFF));
      const auto number = hn::Or(hn::Xor(half, magnitude), hn::ShiftRight<1>(magnitude));
      half = hn::IfThenElse(hn::Eq(magnitude, hn::Set(bits, 0x7F00)), half, number);  // Its NaN.
    }
    const auto wide =
        hn::PromoteTo(tag, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(tag)>(), half));
    hn::StoreU(kRebiased ? hn::Mul(wide, hn::Set(tag, 256)) : wide, tag,
               reinterpret_cast<float*>(out) + i);
  }
  return Convert<From, float>(bytes + i * sizeof(From), count - i, ahead, out + i * sizeof(float));
}

template <class... From>
void AddWideners(Movers& movers) {
  constexpr auto kTo = static_cast<size_t>(DType::kFloat32);
  ((movers.convert[static_cast<size_t>(DTypeOf<From>())][kTo] = &WidenThroughFloat16<From>), ...);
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
        const T kept = !kMask || mask[i] != 0 ? weight : 0;
        bad |= ((kept >= least) & (kept <= std::numeric_limits<T>::max())) ? 0 : 1;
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

template <class T>
void MarkNumbers(const std::byte* bytes, const std::byte* mask, int64_t count, std::byte* out) {
  const T* HWY_RESTRICT values = reinterpret_cast<const T*>(bytes);
  auto* HWY_RESTRICT to = reinterpret_cast<uint8_t*>(out);
  for (int64_t i = 0; i < count; ++i) to[i] = std::isnan(values[i]) ? 0 : 0xFF;
  if (mask == nullptr) return;
  for (int64_t i = 0; i < count; ++i) to[i] &= static_cast<uint8_t>(mask[i]);
}

void NarrowSigns(const std::byte* bytes, int64_t count, std::byte* out) {
  const auto* from = reinterpret_cast<const double*>(bytes);
  auto* to = reinterpret_cast<float*>(out);
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<float>(from[i] == 0 ? 0.0 : from[i] < 0 ? -1.0 : 1.0);
  }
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
  return {&Transpose<Bits>, &Untranspose<Bits>, &TransposeMatrix<Bits>, &Weigh<T>,
          &MarkNumbers<T>,  &Magnitudes<T>,     &ApplySigns<T>};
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
                .narrow_signs = &NarrowSigns,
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
  AddWideners<Float16, Float8E4M3, Float8E5M2>(movers);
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
