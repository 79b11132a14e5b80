#include "tenfold/kernels/cuda/memory.h"

#include <algorithm>

namespace tenfold::cuda {

GpuMemory::~GpuMemory() {
  if (!health_.EnterToFree().ok()) return;
  if (stream_) health_.Check(cudaStreamDestroy(stream_), "cudaStreamDestroy").IgnoreError();
  if (pool_) health_.Check(cudaMemPoolDestroy(pool_), "cudaMemPoolDestroy").IgnoreError();
}

absl::Status GpuMemory::Open(int64_t capacity) {
  capacity_ = capacity;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = health_.index();
  TENFOLD_CUDA(health_, cudaMemPoolCreate, &pool_, &properties);
  // The threshold counts memory in use too, so Free does the trimming.
  uint64_t kept = UINT64_MAX;
  TENFOLD_CUDA(health_, cudaMemPoolSetAttribute, pool_, cudaMemPoolAttrReleaseThreshold, &kept);
  TENFOLD_CUDA(health_, cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
  return absl::OkStatus();
}

absl::StatusOr<Buffer> GpuMemory::Allocate(int64_t bytes) {
  TENFOLD_RETURN_IF_ERROR(health_.Enter());
  void* data = nullptr;
  const cudaError_t error =
      bytes > capacity_
          ? cudaErrorMemoryAllocation
          : cudaMallocFromPoolAsync(&data, std::max<int64_t>(bytes, 1), pool_, stream_);
  const absl::Status status = health_.Check(error, "cudaMallocFromPoolAsync");
  if (absl::IsResourceExhausted(status)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of memory on ", health_.name(), ": ", bytes, " bytes are needed, and this ",
        "server uses ", used_.load(), " of its ", capacity_));
  }
  TENFOLD_RETURN_IF_ERROR(status);
  used_ += bytes;
  Buffer buffer(static_cast<std::byte*>(data), {this, bytes});
  TENFOLD_CUDA(health_, cudaStreamSynchronize, stream_);
  return buffer;
}

Memory::Usage GpuMemory::usage() const {
  const int64_t used = used_;
  uint64_t reserved = 0;
  const cudaError_t error =
      cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved);
  health_.Check(error, "cudaMemPoolGetAttribute").IgnoreError();
  return {used, std::max<int64_t>(0, static_cast<int64_t>(reserved) - used), capacity_};
}

void GpuMemory::Return(std::byte* data, int64_t capacity) {
  used_ -= capacity;
  Free(data).IgnoreError();  // Health keeps it.
}

absl::Status GpuMemory::Free(std::byte* data) {
  TENFOLD_RETURN_IF_ERROR(health_.EnterToFree());
  TENFOLD_CUDA(health_, cudaFreeAsync, data, stream_);
  TENFOLD_CUDA(health_, cudaStreamSynchronize, stream_);
  // The GPU is shared: an idle server gives most of it back.
  TENFOLD_CUDA(health_, cudaMemPoolTrimTo, pool_, used_ + capacity_ / 4);
  return absl::OkStatus();
}

}  // namespace tenfold::cuda
