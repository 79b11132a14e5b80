#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "tenfold/kernels/runtime/memory.h"

namespace tenfold {

// Host memory under a budget. Large buffers lie on huge pages and are kept for reuse, because
// touching fresh pages costs several times what a kernel does. Thread-safe; outlives its buffers.
class Allocator final : public Memory {
 public:
  static constexpr int64_t kAlignment = 64;
  // Readable bytes after every buffer, so that a kernel can load a whole vector at the last
  // element.
  static constexpr int64_t kPadding = 128;

  explicit Allocator(int64_t limit) { usage_.limit = limit; }
  ~Allocator() override;

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  Usage usage() const override;

 private:
  struct Block {
    std::byte* data;
    int64_t capacity;
  };

  void Return(std::byte* data, int64_t capacity) override;
  // Takes the oldest blocks out of the pool until it holds at most `bytes`.
  std::list<Block> Evict(int64_t bytes);
  static void Free(const std::list<Block>& blocks);

  mutable std::mutex mutex_;
  Usage usage_;
  std::list<Block> pool_;  // Most recently returned first.
};

}  // namespace tenfold
