#include "tenfold/kernels/cuda/stream.h"

#include <cstring>

#include "tenfold/core/shape.h"

namespace tenfold::cuda {

Stream::~Stream() {
  if (!health_.EnterToFree().ok()) return;
  for (cudaEvent_t event : staged_) {
    if (event) health_.Check(cudaEventDestroy(event), "cudaEventDestroy").IgnoreError();
  }
  if (stream_) health_.Check(cudaStreamDestroy(stream_), "cudaStreamDestroy").IgnoreError();
  if (pinned_) health_.Check(cudaFreeHost(pinned_), "cudaFreeHost").IgnoreError();
}

absl::Status Stream::Open() {
  TENFOLD_CUDA(health_, cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
  for (cudaEvent_t& event : staged_) {
    TENFOLD_CUDA(health_, cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
  }
  // With unified addressing, kernels reach it at the host's own address.
  void* pinned = nullptr;
  TENFOLD_CUDA(health_, cudaHostAlloc, &pinned, sizeof(Pinned), cudaHostAllocMapped);
  pinned_ = static_cast<Pinned*>(pinned);
  return absl::OkStatus();
}

absl::Status Stream::Zero(void* to, int64_t bytes) {
  TENFOLD_CUDA(health_, cudaMemsetAsync, to, 0, bytes, stream_);
  return absl::OkStatus();
}

absl::Status Stream::CopyWithin(const std::byte* from, int64_t bytes, std::byte* to) {
  TENFOLD_CUDA(health_, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, stream_);
  return absl::OkStatus();
}

absl::Status Stream::CopyIn(const std::byte* host, int64_t bytes, std::byte* to) {
  for (int64_t at = 0, turn = 0; at < bytes; at += kStagingBytes, turn ^= 1) {
    const int64_t length = std::min(kStagingBytes, bytes - at);
    std::byte* const staging = pinned_->staging[turn].data();
    TENFOLD_CUDA(health_, cudaEventSynchronize, staged_[turn]);
    std::memcpy(staging, host + at, length);
    TENFOLD_CUDA(health_, cudaMemcpyAsync, to + at, staging, length, cudaMemcpyHostToDevice,
                 stream_);
    TENFOLD_CUDA(health_, cudaEventRecord, staged_[turn], stream_);
  }
  return absl::OkStatus();
}

absl::Status Stream::CopyOut(const std::byte* from, int64_t bytes, std::byte* host) {
  const int64_t pieces = CeilDiv(bytes, kStagingBytes);
  const auto length = [&](int64_t piece) {
    return std::min(kStagingBytes, bytes - piece * kStagingBytes);
  };
  for (int64_t next = 0; next <= pieces; ++next) {
    if (next < pieces) {
      TENFOLD_CUDA(health_, cudaMemcpyAsync, pinned_->staging[next % 2].data(),
                   from + next * kStagingBytes, length(next), cudaMemcpyDeviceToHost, stream_);
      TENFOLD_CUDA(health_, cudaEventRecord, staged_[next % 2], stream_);
    }
    if (const int64_t piece = next - 1; piece >= 0) {
      TENFOLD_CUDA(health_, cudaEventSynchronize, staged_[piece % 2]);
      std::memcpy(host + piece * kStagingBytes, pinned_->staging[piece % 2].data(), length(piece));
    }
  }
  return absl::OkStatus();
}

absl::Status Stream::Wait() {
  TENFOLD_CUDA(health_, cudaStreamSynchronize, stream_);
  return absl::OkStatus();
}

absl::Status Stream::Finish() {
  absl::Status status = Wait();
  scratch_.clear();
  return status;
}

absl::StatusOr<std::unique_ptr<Stream>> StreamPool::Borrow() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Stream> stream = std::move(idle_.back());
    idle_.pop_back();
    return stream;
  }
  auto stream = std::make_unique<Stream>(health_, memory_);
  TENFOLD_RETURN_IF_ERROR(stream->Open());
  return stream;
}

absl::Status StreamPool::Run(const Context* context,
                             absl::FunctionRef<absl::Status(Stream&)> enqueue) {
  TENFOLD_RETURN_IF_ERROR(health_.Enter());
  TENFOLD_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, Borrow());
  *stream->faults() = {};
  stream->context_ = context;
  absl::Status status = enqueue(*stream);
  status.Update(stream->Finish());
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(stream));
  return status;
}

}  // namespace tenfold::cuda
