#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "tenfold/kernels/runtime/account.h"

namespace tenfold {

class Memory;

struct ReturnToMemory {
  Memory* memory = nullptr;
  int64_t capacity = 0;
  Account* account = nullptr;  // And what it was charged.
  int64_t charged = 0;
  void operator()(std::byte* data) const;
};

// Holds whatever its last user left in it: write every byte before anyone may read it.
using Buffer = std::unique_ptr<std::byte[], ReturnToMemory>;

// The memory of one device. Thread-safe; outlives its buffers.
class Memory {
 public:
  struct Usage {
    int64_t used = 0;
    int64_t pooled = 0;
    int64_t limit = 0;
  };

  virtual ~Memory() = default;

  // RESOURCE_EXHAUSTED if there is no room.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;
  virtual Usage usage() const = 0;

 private:
  friend ReturnToMemory;

  virtual void Return(std::byte* data, int64_t capacity) = 0;
};

inline void ReturnToMemory::operator()(std::byte* data) const {
  memory->Return(data, capacity);
  if (account != nullptr) account->Adjust(-charged);
}

}  // namespace tenfold
