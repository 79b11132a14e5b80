#pragma once

#include <cstddef>
#include <cstdint>

namespace tenfold::cpu {

// Starts to fetch kBytes, which need not exist.
template <size_t kBytes>
[[gnu::always_inline]] inline void Prefetch(uintptr_t address) {
  constexpr size_t kCacheLine = 64;
#pragma GCC unroll 16
  for (size_t offset = 0; offset < kBytes; offset += kCacheLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved out of its array.
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
  }
}

template <size_t kBytes>
[[gnu::always_inline]] inline void Prefetch(const void* data, int64_t ahead) {
  Prefetch<kBytes>(reinterpret_cast<uintptr_t>(data) + ahead);
}

}  // namespace tenfold::cpu
