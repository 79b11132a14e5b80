#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"

namespace tenfold {

class Allocator;

struct ReturnToAllocator {
  Allocator* allocator = nullptr;
  int64_t capacity = 0;
  void operator()(std::byte* data) const;
};

// Holds whatever its last user left in it: write every byte before anyone may read it.
using Buffer = std::unique_ptr<std::byte[], ReturnToAllocator>;

// Host memory under a budget. Large buffers lie on huge pages and are kept for reuse, because
// touching fresh pages costs several times what a kernel does. Thread-safe; outlives its buffers.
class Allocator {
 public:
  static constexpr int64_t kAlignment = 64;
  // Readable bytes after every buffer, so that a kernel can load a whole vector at the last
  // element.
  static constexpr int64_t kPadding = 128;

  struct Usage {
    int64_t used = 0;
    int64_t pooled = 0;
    int64_t limit = 0;
  };

  explicit Allocator(int64_t limit) { usage_.limit = limit; }
  ~Allocator();

  // RESOURCE_EXHAUSTED if the buffers in use would pass the limit.
  absl::StatusOr<Buffer> Allocate(int64_t bytes);

  Usage usage() const;

 private:
  friend ReturnToAllocator;

  struct Block {
    std::byte* data;
    int64_t capacity;
  };

  void Return(Block block);
  // Takes the oldest blocks out of the pool until it holds at most `bytes`.
  std::list<Block> Evict(int64_t bytes);
  static void Free(const std::list<Block>& blocks);

  mutable std::mutex mutex_;
  Usage usage_;
  std::list<Block> pool_;  // Most recently returned first.
};

}  // namespace tenfold
