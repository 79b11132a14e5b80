#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

namespace tenfold {

// Runs the pieces of many calls at once. Workers take pieces from the calls in turn, and each
// caller works on its own, so no call waits behind another. Thread-safe.
class ThreadPool {
 public:
  // `threads` counts the caller: a pool of 1 starts no thread.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `work(i)` for each i in [0, pieces), and returns when all have returned.
  void Run(int64_t pieces, absl::FunctionRef<void(int64_t)> work);

 private:
  struct Call {
    absl::FunctionRef<void(int64_t)> work;
    int64_t pieces;
    // The pieces yet to start, as one stretch for each core. So a core meets the same data in every
    // call on a tensor, and may still have it in its caches.
    absl::InlinedVector<std::pair<int64_t, int64_t>, 4> stretches = {};
    int64_t started = 0;
    int64_t finished = 0;
    std::condition_variable done = {};
  };

  void Work();
  void RunNextPiece(Call& call, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Call*> waiting_;  // Calls with pieces yet to start.
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace tenfold
