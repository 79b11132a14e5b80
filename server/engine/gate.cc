#include "tenfold/server/engine/gate.h"

#include "absl/strings/str_cat.h"

namespace tenfold::server {

absl::StatusOr<Gate::Pass> Gate::Enter(const Context& context) {
  constexpr auto kCancelPoll = std::chrono::milliseconds(20);
  std::unique_lock lock(mutex_);
  if (waiting_.size() >= most_waiting_) {
    return absl::ResourceExhaustedError(absl::StrCat("the server is busy: ", running_, " ", kind_,
                                                     " are running, and ", waiting_.size(),
                                                     " are waiting"));
  }
  const auto turn = waiting_.emplace(waiting_.end());
  absl::Status status;
  while (status.ok() && (turn != waiting_.begin() || running_ >= most_running_)) {
    if (turn->wait_for(lock, kCancelPoll) != std::cv_status::timeout) continue;
    lock.unlock();
    status = context.CheckCancelled();
    lock.lock();
  }
  waiting_.erase(turn);
  if (!waiting_.empty()) waiting_.front().notify_one();
  if (!status.ok()) return status;
  ++running_;
  return Pass(this);
}

void Gate::Leave::operator()(Gate* gate) const {
  const std::lock_guard lock(gate->mutex_);
  --gate->running_;
  if (!gate->waiting_.empty()) gate->waiting_.front().notify_one();
}

}  // namespace tenfold::server
