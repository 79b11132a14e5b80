#pragma once

#include <cstddef>
#include <cstdint>

#include "tenfold/core/dtype.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/region.h"
#include "tenfold/kernels/runtime/allocator.h"

namespace tenfold::cpu {

// Hands out the parts of one allocation. Without one, it only adds up their sizes.
class Scratch {
 public:
  explicit Scratch(std::byte* base = nullptr) : base_(base) {}

  // Room for `count` 8-byte words, and for the vectors that loops let spill past them.
  std::byte* Take(int64_t count) {
    constexpr int64_t kSpill = 16 * 16 * kWordBytes;
    const int64_t at = size_;
    size_ += RoundUp(count * kWordBytes + kSpill, Allocator::kAlignment);
    return base_ == nullptr ? nullptr : base_ + at;
  }
  int64_t size() const { return size_; }

 private:
  std::byte* base_;
  int64_t size_ = 0;
};

// Dense elements, and how far after them the next tile's lie; 0 if they are a copy.
struct Dense {
  const std::byte* data = nullptr;
  int64_t ahead = 0;
};

// Moves regions between tensors and dense arrays of another dtype.
class Stage {
 public:
  // For regions of up to `capacity` elements.
  Stage(const Movers& movers, int64_t capacity, Scratch& scratch)
      : movers_(movers), raw_(scratch.Take(capacity)) {}

  // The region as `wanted`, in `buffer` unless the tensor has it just so.
  Dense Read(const Region& region, Dense tensor, DType stored, DType wanted,
             std::byte* buffer) const;

  // False if an element does not fit `stored`. With `stream`, long runs bypass the caches.
  bool Write(const std::byte* dense, DType given, const Region& region, DType stored, bool stream,
             std::byte* tensor) const;

 private:
  const Movers& movers_;
  std::byte* raw_;
};

// An output this large would not stay in the caches anyway.
inline bool WorthStreaming(int64_t bytes) { return bytes >= 16 << 20; }

}  // namespace tenfold::cpu
