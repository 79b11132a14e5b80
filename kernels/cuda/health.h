#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "tenfold/core/status.h"

namespace tenfold::cuda {

// Judges every CUDA call on one GPU. Running out of memory harms nothing. After any other error
// the GPU's contents cannot be trusted, and it stays failed. Thread-safe.
class Health {
 public:
  Health(int index, std::function<void()> on_failure);

  int index() const { return index_; }
  const std::string& name() const { return name_; }
  absl::Status status() const;

  absl::Status Check(cudaError_t error, const char* call);
  // Makes this GPU the calling thread's, unless it has failed.
  absl::Status Enter();
  // The same even then, to give back what is held.
  absl::Status EnterToFree() { return Check(cudaSetDevice(index_), "cudaSetDevice"); }

 private:
  const int index_;
  const std::string name_;
  const std::function<void()> on_failure_;
  mutable std::mutex mutex_;
  absl::Status status_;
};

#define TENFOLD_CUDA(health, function, ...) \
  TENFOLD_RETURN_IF_ERROR((health).Check(function(__VA_ARGS__), #function))

}  // namespace tenfold::cuda
