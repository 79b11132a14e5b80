#include "tenfold/kernels/cuda/health.h"

namespace tenfold::cuda {

Health::Health(int index, std::function<void()> on_failure)
    : index_(index), name_(absl::StrCat("cuda:", index)), on_failure_(std::move(on_failure)) {}

absl::Status Health::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

absl::Status Health::Check(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Clears it, or a later launch would report it again.
  const std::string message = absl::StrCat(call, ": ", cudaGetErrorString(error));
  if (error == cudaErrorMemoryAllocation) {
    return absl::ResourceExhaustedError(absl::StrCat(name_, ": ", message));
  }
  std::unique_lock lock(mutex_);
  if (!status_.ok()) return status_;
  status_ = absl::InternalError(absl::StrCat(name_, " has failed in ", message));
  lock.unlock();
  if (on_failure_) on_failure_();
  return status();
}

absl::Status Health::Enter() {
  TENFOLD_RETURN_IF_ERROR(status());
  return EnterToFree();
}

}  // namespace tenfold::cuda
