#include "tenfold/kernels/runtime/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tenfold/core/shape.h"

namespace tenfold {
namespace {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kSmallestPooled = 64 << 10;
constexpr size_t kMostPooledBlocks = 256;

int64_t AlignmentFor(int64_t bytes) {
  return bytes >= 2 * kHugePage ? kHugePage : Allocator::kAlignment;
}

}  // namespace

Allocator::~Allocator() { Free(pool_); }

absl::StatusOr<Buffer> Allocator::Allocate(int64_t bytes) {
  const int64_t alignment = AlignmentFor(bytes);
  const int64_t capacity = RoundUp(bytes + kPadding, alignment);
  std::unique_lock lock(mutex_);
  if (capacity > usage_.limit - usage_.used) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: ", bytes, " bytes are needed, and ", usage_.used,
                     " of the limit of ", usage_.limit, " are in use"));
  }
  if (capacity >= kSmallestPooled) {
    const auto block = std::find_if(pool_.begin(), pool_.end(), [&](const Block& b) {
      return b.capacity >= capacity && b.capacity <= capacity + capacity / 8;
    });
    if (block != pool_.end()) {
      Buffer buffer(block->data, {this, block->capacity});
      usage_.used += block->capacity;
      usage_.pooled -= block->capacity;
      pool_.erase(block);
      return buffer;
    }
  }
  usage_.used += capacity;
  const std::list<Block> evicted = Evict(usage_.limit - usage_.used);
  lock.unlock();

  Free(evicted);
  void* data = std::aligned_alloc(alignment, capacity);
  if (data == nullptr) {
    lock.lock();
    usage_.used -= capacity;
    return absl::ResourceExhaustedError(absl::StrCat("the system refused ", bytes, " bytes"));
  }
  if (alignment == kHugePage) madvise(data, capacity, MADV_HUGEPAGE);
  return Buffer(static_cast<std::byte*>(data), {this, capacity});
}

Allocator::Usage Allocator::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void Allocator::Return(std::byte* data, int64_t capacity) {
  const Block block{data, capacity};
  std::unique_lock lock(mutex_);
  usage_.used -= block.capacity;
  if (block.capacity < kSmallestPooled) {
    lock.unlock();
    std::free(block.data);
    return;
  }
  pool_.push_front(block);
  usage_.pooled += block.capacity;
  // The machine is shared: an idle server gives most of its budget back.
  const std::list<Block> evicted = Evict(usage_.limit / 4);
  lock.unlock();
  Free(evicted);
}

std::list<Allocator::Block> Allocator::Evict(int64_t bytes) {
  std::list<Block> evicted;
  while (usage_.pooled > bytes || pool_.size() > kMostPooledBlocks) {
    usage_.pooled -= pool_.back().capacity;
    evicted.splice(evicted.end(), pool_, std::prev(pool_.end()));
  }
  return evicted;
}

void Allocator::Free(const std::list<Block>& blocks) {
  for (const Block& block : blocks) std::free(block.data);
}

}  // namespace tenfold
