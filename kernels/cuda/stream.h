#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tenfold/kernels/cuda/health.h"
#include "tenfold/kernels/cuda/kernel_table.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::cuda {

// A CUDA stream, and the pinned memory that goes with it. One call has it at a time.
class Stream {
 public:
  Stream(Health& health, Memory& memory) : health_(health), memory_(memory) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Device memory that lasts until Finish.
  template <class T = std::byte>
  absl::StatusOr<T*> Scratch(int64_t count) {
    TENFOLD_ASSIGN_OR_RETURN(scratch_.emplace_back(),
                             context_->Allocate(memory_, count * sizeof(T)));
    return reinterpret_cast<T*>(scratch_.back().get());
  }
  // Read it only after Wait.
  Faults* faults() const { return &pinned_->faults; }

  // Runs `blocks` blocks, in as many launches as keep each short.
  template <class Arguments>
  absl::Status Launch(const Context& context, Kernel<Arguments> kernel, int64_t blocks,
                      int64_t block_elements, Arguments& arguments);

  absl::Status Zero(void* to, int64_t bytes);
  absl::Status CopyWithin(const std::byte* from, int64_t bytes, std::byte* to);
  // Through two pinned buffers: one is copied on the host while the other crosses the bus.
  absl::Status CopyIn(const std::byte* host, int64_t bytes, std::byte* to);
  absl::Status CopyOut(const std::byte* from, int64_t bytes, std::byte* host);

  absl::Status Wait();
  // Waits, and frees the scratch memory.
  absl::Status Finish();

  Health& health() const { return health_; }
  cudaStream_t handle() const { return stream_; }

 private:
  friend class StreamPool;

  struct Pinned {
    std::array<std::array<std::byte, kStagingBytes>, 2> staging;
    Faults faults;
  };

  absl::Status Open();

  Health& health_;
  Memory& memory_;
  const Context* context_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::array<cudaEvent_t, 2> staged_ = {};
  Pinned* pinned_ = nullptr;
  std::vector<Buffer> scratch_;
};

// Gives each running call a stream of its own, so that calls and transfers overlap. Thread-safe.
class StreamPool {
 public:
  StreamPool(Health& health, Memory& memory) : health_(health), memory_(memory) {}

  // Returns when the GPU has done all that `enqueue` started, even if that failed. `context` pays
  // for scratch memory, and may be null if there is none.
  absl::Status Run(const Context* context, absl::FunctionRef<absl::Status(Stream&)> enqueue);

 private:
  absl::StatusOr<std::unique_ptr<Stream>> Borrow();

  Health& health_;
  Memory& memory_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> idle_;
};

template <class Arguments>
absl::Status Stream::Launch(const Context& context, Kernel<Arguments> kernel, int64_t blocks,
                            int64_t block_elements, Arguments& arguments) {
  const int64_t window =
      kLaunchElements / std::clamp<int64_t>(block_elements, kBlockThreads, kLaunchElements);
  for (arguments.first_block = 0; arguments.first_block < blocks; arguments.first_block += window) {
    if (arguments.first_block > 0) TENFOLD_RETURN_IF_ERROR(Wait());
    TENFOLD_RETURN_IF_ERROR(context.CheckCancelled());
    cudaLaunchConfig_t config = {};
    config.gridDim.x = static_cast<unsigned>(std::min(window, blocks - arguments.first_block));
    config.blockDim.x = kBlockThreads;
    config.gridDim.y = config.gridDim.z = config.blockDim.y = config.blockDim.z = 1;
    config.stream = stream_;
    TENFOLD_CUDA(health_, cudaLaunchKernelEx, &config, kernel, arguments);
  }
  return absl::OkStatus();
}

}  // namespace tenfold::cuda
