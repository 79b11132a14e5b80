#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tenfold/kernels/runtime/allocator.h"
#include "tenfold/kernels/runtime/thread_pool.h"

namespace tenfold {

// What a kernel runs with.
struct Context {
  Allocator& allocator;
  ThreadPool& pool;
  // Asked from any thread, about once per megabyte of work. May be empty.
  std::function<bool()> cancelled = {};
  Account* account = nullptr;  // Pays for what the call allocates. May be null.

  // On the host, or on a device.
  absl::StatusOr<Buffer> Allocate(int64_t bytes) const { return Allocate(allocator, bytes); }
  absl::StatusOr<Buffer> Allocate(Memory& memory, int64_t bytes) const;

  absl::Status CheckCancelled() const;
  Context Uncancellable() const { return {allocator, pool, {}, account}; }

  // Runs the pieces on the pool. After a failure or a cancellation no further piece starts.
  absl::Status ForEachPiece(int64_t pieces, absl::FunctionRef<absl::Status(int64_t)> work) const;
};

}  // namespace tenfold
