// Devices, memory and streams.

#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "tests/cuda/host/runner.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
struct CUstream_st {
  int device;
  std::deque<std::function<cudaError_t()>> waiting = {};
  uint64_t done = 0;
};
struct CUevent_st {
  cudaStream_t stream = nullptr;
  uint64_t after = 0;
};
struct CUmemPool_st {
  int device;
  size_t used = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using tenfold::test::kEmulatedGpuBytes;
using tenfold::test::kEmulatedGpus;
using tenfold::test::Sabotage;

struct Allocation {
  size_t bytes;
  cudaMemPool_t pool;  // Null for pinned memory.
};

std::mutex mutex;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlive all other statics.
auto& allocations = *new std::map<const char*, Allocation>();
Sabotage sabotage = Sabotage::kNone;
thread_local int current_device = 0;

// The GPU whose memory holds the range; -1 for pinned memory, and -2 for any other.
int DeviceOf(const void* data, size_t bytes) {
  const auto* first = static_cast<const char*>(data);
  auto found = allocations.upper_bound(first);
  if (found == allocations.begin()) return -2;
  --found;
  if (first + bytes > found->first + found->second.bytes) return -2;
  return found->second.pool != nullptr ? found->second.pool->device : -1;
}

void SetReachable(int device, bool reachable) {
  for (const auto& [first, allocation] : allocations) {
    if (allocation.pool == nullptr || allocation.pool->device != device) continue;
    if (reachable) ASAN_UNPOISON_MEMORY_REGION(first, allocation.bytes);
    if (!reachable) ASAN_POISON_MEMORY_REGION(first, allocation.bytes);
  }
}

cudaError_t Enqueue(cudaStream_t stream, std::function<cudaError_t()> work) {
  if (stream->device != current_device) return cudaErrorInvalidDevice;
  stream->waiting.push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t RunUntil(cudaStream_t stream, uint64_t done) {
  if (stream == nullptr || stream->done >= done) return cudaSuccess;
  cudaError_t error = cudaSuccess;
  SetReachable(stream->device, true);
  for (; stream->done < done; ++stream->done, stream->waiting.pop_front()) {
    if (error == cudaSuccess) error = stream->waiting.front()();
  }
  SetReachable(stream->device, false);
  return error;
}

// Full of bytes that read as NaN.
void* Allocate(size_t bytes, cudaMemPool_t pool) {
  void* data = nullptr;
  if (posix_memalign(&data, 256, bytes) != 0) std::abort();
  allocations[static_cast<char*>(data)] = {bytes, pool};
  return std::memset(data, 0xFF, bytes);
}

cudaError_t Free(void* data) {
  const std::lock_guard lock(mutex);
  const auto node = allocations.extract(static_cast<char*>(data));
  if (node.empty()) return cudaErrorInvalidValue;
  if (node.mapped().pool != nullptr) node.mapped().pool->used -= node.mapped().bytes;
  std::free(data);
  return cudaSuccess;
}

template <class T>
cudaError_t Destroy(T* object) {
  delete object;
  return cudaSuccess;
}

}  // namespace

void tenfold::test::SabotageSecondGpu(Sabotage value) {
  const std::lock_guard lock(mutex);
  sabotage = value;
}

const char* cudaGetErrorString(cudaError_t error) {
  return std::array{"no error",       "invalid argument",         "out of memory",
                    "invalid device", "an illegal memory access", "insufficient driver"}[error];
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kEmulatedGpus;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return device >= 0 && device < kEmulatedGpus ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"emulated", kEmulatedGpuBytes};
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  *pool = new CUmemPool_st{properties->location.id};
  return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return Destroy(pool); }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/,
                                    void* value) {
  const std::lock_guard lock(mutex);
  *static_cast<uint64_t*>(value) = pool->used;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t /*stream*/) {
  const std::lock_guard lock(mutex);
  if (bytes > kEmulatedGpuBytes - pool->used) return cudaErrorMemoryAllocation;
  pool->used += bytes;
  *data = Allocate(bytes, pool);
  ASAN_POISON_MEMORY_REGION(*data, bytes);
  return cudaSuccess;
}

// At once, which is the worst that another stream can expect.
cudaError_t cudaFreeAsync(void* data, cudaStream_t /*stream*/) { return Free(data); }

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  const std::lock_guard lock(mutex);
  *data = Allocate(bytes, nullptr);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) { return Free(data); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{current_device};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return Destroy(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  return RunUntil(stream, stream->done + stream->waiting.size());
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return Destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->done + stream->waiting.size()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::lock_guard lock(mutex);
  return RunUntil(event->stream, event->after);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return Enqueue(stream, [=] {
    if (DeviceOf(to, bytes) != stream->device) return cudaErrorInvalidValue;
    std::memset(to, value, bytes);
    return cudaSuccess;
  });
}

// Stricter than CUDA: the host's side must be pinned.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return Enqueue(stream, [=] {
    if (DeviceOf(from, bytes) != (kind == cudaMemcpyHostToDevice ? -1 : stream->device) ||
        DeviceOf(to, bytes) != (kind == cudaMemcpyDeviceToHost ? -1 : stream->device)) {
      return cudaErrorInvalidValue;
    }
    std::memcpy(to, from, bytes);
    return cudaSuccess;
  });
}

cudaError_t EnqueueKernel(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  if (config.gridDim.x == 0 || config.gridDim.x > INT32_MAX) return cudaErrorInvalidValue;
  return Enqueue(config.stream, [config, thread = std::move(thread)] {
    const Sabotage now = config.stream->device == 1 ? sabotage : Sabotage::kNone;
    if (now == Sabotage::kNone) tenfold::test::RunGrid(config.gridDim.x, config.blockDim.x, thread);
    return now == Sabotage::kCrash ? cudaErrorIllegalAddress : cudaSuccess;
  });
}
