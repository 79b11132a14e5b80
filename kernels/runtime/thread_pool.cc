#include "tenfold/kernels/runtime/thread_pool.h"

#include <sched.h>

#include <algorithm>

namespace tenfold {

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t pieces, absl::FunctionRef<void(int64_t)> work) {
  if (pieces <= 1 || workers_.empty()) {
    for (int64_t i = 0; i < pieces; ++i) work(i);
    return;
  }
  Call call{work, pieces};
  const int64_t stretches = std::min<int64_t>(pieces, threads());
  for (int64_t i = 0; i < stretches; ++i) {
    call.stretches.emplace_back(pieces * i / stretches, pieces * (i + 1) / stretches);
  }
  std::unique_lock lock(mutex_);
  waiting_.push_back(&call);
  for (int64_t i = 1; i < stretches; ++i) wake_.notify_one();
  while (call.started < pieces) RunNextPiece(call, lock);
  call.done.wait(lock, [&] { return call.finished == pieces; });
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
    RunNextPiece(*waiting_.back(), lock);
  }
}

void ThreadPool::RunNextPiece(Call& call, std::unique_lock<std::mutex>& lock) {
  const size_t own = static_cast<unsigned>(sched_getcpu()) % call.stretches.size();
  size_t index = own;
  while (call.stretches[index].first == call.stretches[index].second) {
    index = (index + 1) % call.stretches.size();
  }
  auto& [first, end] = call.stretches[index];
  const int64_t piece = index == own ? first++ : --end;
  if (++call.started == call.pieces) waiting_.remove(&call);
  lock.unlock();
  call.work(piece);
  lock.lock();
  if (++call.finished == call.pieces) call.done.notify_one();
}

}  // namespace tenfold
