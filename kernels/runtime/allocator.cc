#include "tenfold/kernels/runtime/allocator.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tenfold/core/shape.h"
#include "tenfold/core/status.h"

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

absl::Status Allocator::CheckRoom(int64_t bytes, int64_t capacity) const {
  if (capacity <= usage_.limit - usage_.used) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory: ", bytes, " bytes are needed, and ", usage_.used,
                   " of the limit of ", usage_.limit, " are in use"));
}

absl::Status Allocator::Reserve(int64_t bytes) {
  std::unique_lock lock(mutex_);
  TENFOLD_RETURN_IF_ERROR(CheckRoom(bytes, bytes));
  usage_.used += bytes;
  const std::list<Block> evicted = Evict(usage_.limit - usage_.used);
  lock.unlock();
  Free(evicted);
  return absl::OkStatus();
}

void Allocator::Adjust(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  usage_.used += bytes;
}

absl::StatusOr<Buffer> Allocator::Allocate(int64_t bytes) {
  const int64_t alignment = AlignmentFor(bytes);
  const int64_t capacity = RoundUp(bytes + kPadding, alignment);
  std::unique_lock lock(mutex_);
  TENFOLD_RETURN_IF_ERROR(CheckRoom(bytes, capacity));
  if (capacity >= kSmallestPooled) {
    const auto block = std::find_if(pool_.begin(), pool_.end(), [&](const Block& b) {
      return b.capacity >= capacity &&
             b.capacity <= std::min(capacity + capacity / 8, usage_.limit - usage_.used);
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
    return Free(block);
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

// glibc keeps what is freed in the middle of a heap, which would take the process past its limit.
void Allocator::Free(const Block& block) {
  constexpr int64_t kTrimBytes = 32 << 20;
  std::free(block.data);
  if (freed_.fetch_add(block.capacity) % kTrimBytes + block.capacity >= kTrimBytes) malloc_trim(0);
}

void Allocator::Free(const std::list<Block>& blocks) {
  for (const Block& block : blocks) Free(block);
}

}  // namespace tenfold
