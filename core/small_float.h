#pragma once

#include <bit>
#include <cstdint>

namespace tenfold {

// A floating-point format narrower than float32. Conversions have no branches, so loops over
// them vectorise, and round to nearest even. A format without infinities overflows to NaN.
template <class Bits, int kMantissaBits, bool kHasInfinity = true>
struct SmallFloat {
  Bits bits;

  SmallFloat() = default;

  constexpr explicit SmallFloat(float value) {
    const auto raw = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = raw & 0x7FFFFFFF;
    const uint32_t rounding = (1U << (kDropped - 1)) - 1 + ((magnitude >> kDropped) & 1);
    uint32_t code = (magnitude - kRebias + rounding) >> kDropped;
    if constexpr (kRebias != 0) {
      // Adding a float whose ulp is our smallest subnormal makes the hardware do the rounding.
      constexpr uint32_t kAligner = kRebias + ((kDropped + 1U) << 23);
      const float aligned = std::bit_cast<float>(magnitude) + std::bit_cast<float>(kAligner);
      code = magnitude < kRebias + (1U << 23) ? std::bit_cast<uint32_t>(aligned) - kAligner : code;
    }
    code = code > kFirstSpecial ? kFirstSpecial : code;
    code = magnitude > 0x7F800000 ? kMagnitudeMask : code;
    bits = static_cast<Bits>(code | (raw >> 31 << (kWidth - 1)));
  }

  constexpr explicit operator float() const {
    if constexpr (kRebias == 0) return std::bit_cast<float>(uint32_t{bits} << kDropped);
    const uint32_t code = bits & kMagnitudeMask;
    const uint32_t shifted = code << kDropped;
    constexpr uint32_t kSmallestNormal = kRebias + (1U << 23);
    const float subnormal =
        std::bit_cast<float>(shifted + kSmallestNormal) - std::bit_cast<float>(kSmallestNormal);
    uint32_t raw = shifted < (1U << 23) ? std::bit_cast<uint32_t>(subnormal) : shifted + kRebias;
    raw = code >= kFirstSpecial ? shifted | 0x7F800000 : raw;
    return std::bit_cast<float>(raw | (uint32_t{bits} >> (kWidth - 1) << 31));
  }

 private:
  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kDropped = 23 - kMantissaBits;
  static constexpr uint32_t kRebias = (128U - (1U << (kWidth - 2 - kMantissaBits))) << 23;
  static constexpr uint32_t kMagnitudeMask = (1U << (kWidth - 1)) - 1;
  static constexpr uint32_t kFirstSpecial =
      kHasInfinity ? kMagnitudeMask >> kMantissaBits << kMantissaBits : kMagnitudeMask;
};

using Float16 = SmallFloat<uint16_t, 10>;
using BFloat16 = SmallFloat<uint16_t, 7>;
using Float8E4M3 = SmallFloat<uint8_t, 3, false>;
using Float8E5M2 = SmallFloat<uint8_t, 2>;

}  // namespace tenfold
