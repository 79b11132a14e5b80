#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::server {

// Lets a few calls of one kind run, makes some more wait their turn, and refuses the rest at once.
// Thread-safe.
class Gate {
 public:
  struct Leave {
    void operator()(Gate* gate) const;
  };
  using Pass = std::unique_ptr<Gate, Leave>;

  // `kind` is a plural, for the refusal.
  Gate(const char* kind, int most_running, size_t most_waiting)
      : kind_(kind), most_running_(most_running), most_waiting_(most_waiting) {}

  // Fails if the queue is full, or if the call is cancelled while it waits.
  absl::StatusOr<Pass> Enter(const Context& context);

 private:
  const char* const kind_;
  const int most_running_;
  const size_t most_waiting_;
  std::mutex mutex_;
  int running_ = 0;
  std::list<std::condition_variable> waiting_;
};

}  // namespace tenfold::server
