#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tenfold/core/layout.h"
#include "tenfold/core/reduction.h"
#include "tenfold/kernels/device/device.h"

namespace tenfold::server {

// The memory behind a tensor and its views. Once others can reach it, use a StorageLock.
struct Storage {
  Device* device = nullptr;
  Buffer buffer;
  int64_t bytes = 0;
  std::atomic<uint64_t> version = 0;  // Counts writes.
  std::shared_mutex mutex;
};

struct Tensor {
  std::shared_ptr<Storage> storage;
  DType dtype = DType::kFloat32;
  Layout layout;

  TensorType type() const { return {dtype, layout.shape}; }
  Device& device() const { return *storage->device; }
  std::byte* first() const { return storage->buffer.get() + layout.offset * SizeOf(dtype); }
};

// A row-major tensor whose bytes are yet to be written.
absl::StatusOr<Tensor> AllocateTensor(const Context& context, Device& device,
                                      const TensorType& type);

absl::StatusOr<Tensor> ViewOf(Tensor tensor, Layout layout);

struct Arguments : OperandsOf<Tensor> {
  Tensor input;

  // The input, then the operands that are there.
  absl::InlinedVector<const Tensor*, 4> All() const;
};

// What a forward pass leaves for its backward pass.
struct KeptForward {
  Reduction reduction;
  Arguments arguments;
  std::vector<uint64_t> versions;  // Of arguments.All().
  Buffer states;                   // Null where recomputing them is cheaper.
  // Where it put each result. Once written again, that no longer holds it.
  struct Result {
    std::weak_ptr<Storage> storage;
    uint64_t version;
  };
  std::vector<Result> results = {};
};

// Locks storages in one global order, so that calls cannot deadlock.
class StorageLock {
 public:
  StorageLock() = default;
  StorageLock(const StorageLock&) = delete;
  StorageLock& operator=(const StorageLock&) = delete;
  ~StorageLock();

  // Name all the tensors, which must outlive the lock, and then call Acquire once.
  void Read(const Tensor& tensor) { wanted_.emplace_back(tensor.storage.get(), false); }
  void Write(const Tensor& tensor) { wanted_.emplace_back(tensor.storage.get(), true); }
  void Acquire();

 private:
  absl::InlinedVector<std::pair<Storage*, bool>, 4> wanted_;
  bool held_ = false;
};

}  // namespace tenfold::server
