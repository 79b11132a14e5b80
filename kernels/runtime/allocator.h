#pragma once

#include <atomic>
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

  // These count memory from elsewhere as used: if it fits, or regardless. Negative gives it back.
  absl::Status Reserve(int64_t bytes);
  void Adjust(int64_t bytes);

 private:
  struct Block {
    std::byte* data;
    int64_t capacity;
  };

  // Needs the lock.
  absl::Status CheckRoom(int64_t bytes, int64_t capacity) const;
  void Return(std::byte* data, int64_t capacity) override;
  // Takes the oldest blocks out of the pool until it holds at most `bytes`.
  std::list<Block> Evict(int64_t bytes);
  void Free(const Block& block);
  void Free(const std::list<Block>& blocks);

  mutable std::mutex mutex_;
  std::atomic<int64_t> freed_ = 0;
  Usage usage_;
  std::list<Block> pool_;  // Most recently returned first.
};

}  // namespace tenfold
