#pragma once

#include <cstddef>
#include <cstdint>

namespace tenfold::cpu {

// Starts to fetch the kBytes that lie `ahead` bytes after `data`. They need not exist.
template <size_t kBytes>
[[gnu::always_inline]] inline void Prefetch(const void* data, int64_t ahead) {
  constexpr size_t kCacheLine = 64;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) + ahead;
#pragma GCC unroll 8
  for (size_t offset = 0; offset < kBytes; offset += kCacheLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved out of its array.
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
  }
}

}  // namespace tenfold::cpu
