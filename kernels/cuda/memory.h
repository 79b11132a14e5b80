#pragma once

#include <atomic>

#include "tenfold/kernels/cuda/health.h"
#include "tenfold/kernels/runtime/memory.h"

namespace tenfold::cuda {

// A stream-ordered pool, on a stream that runs no kernels and so never waits for one. A buffer is
// ready on every stream when Allocate returns, and no stream may still be using it when it goes.
class GpuMemory final : public Memory {
 public:
  explicit GpuMemory(Health& health) : health_(health) {}
  GpuMemory(const GpuMemory&) = delete;
  GpuMemory& operator=(const GpuMemory&) = delete;
  ~GpuMemory() override;

  absl::Status Open(int64_t capacity);

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  Usage usage() const override;

 private:
  void Return(std::byte* data, int64_t capacity) override;
  absl::Status Free(std::byte* data);

  Health& health_;
  cudaMemPool_t pool_ = nullptr;
  cudaStream_t stream_ = nullptr;
  int64_t capacity_ = 0;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace tenfold::cuda
