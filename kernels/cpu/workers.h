#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/stage.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::cpu {

// Runs pieces on the pool, lending each a Worker. There are only as many workers as threads at
// work. A Worker is built from (const Task&, Scratch&), touching no scratch before Prepare().
template <class Worker, class Task>
class Workers {
 public:
  Workers(const Context& context, const Task& task) : context_(context), task_(task) {}

  // Calls `work(worker, piece)` for each piece.
  template <class Work>
  absl::Status Run(int64_t pieces, Work work) {
    return context_.ForEachPiece(pieces, [&](int64_t piece) -> absl::Status {
      TENFOLD_ASSIGN_OR_RETURN(std::unique_ptr<Equipped> equipped, Borrow());
      absl::Status status = work(equipped->worker, piece);
      BestMovers().flush();
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(equipped));
      return status;
    });
  }

 private:
  // Aligned so that no other thread's data shares a cache line with a worker's counters.
  struct alignas(128) Equipped {
    Equipped(const Task& task, Buffer given)
        : buffer(std::move(given)), scratch(buffer.get()), worker(task, scratch) {}

    Buffer buffer;
    Scratch scratch;
    Worker worker;
  };

  absl::StatusOr<std::unique_ptr<Equipped>> Borrow() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      std::unique_ptr<Equipped> equipped = std::move(idle_.back());
      idle_.pop_back();
      return equipped;
    }
    const int64_t bytes = Equipped(task_, nullptr).scratch.size();
    TENFOLD_ASSIGN_OR_RETURN(Buffer buffer, context_.Allocate(bytes));
    auto equipped = std::make_unique<Equipped>(task_, std::move(buffer));
    equipped->worker.Prepare();
    return equipped;
  }

  const Context& context_;
  const Task& task_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Equipped>> idle_;
};

}  // namespace tenfold::cpu
