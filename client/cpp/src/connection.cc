#include "connection.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "tenfold/core/status.h"

namespace tenfold::internal {
namespace {

// Metadata holds 8 KB, and a message 4 MiB.
constexpr size_t kMostHandlesInHeader = 100;
constexpr size_t kMostHandlesInMessage = 50'000;
constexpr auto kReleaseDelay = std::chrono::milliseconds(50);
constexpr absl::Duration kCancelPoll = absl::Milliseconds(20);

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // The server is on this machine: tensors must not go to whatever http_proxy names.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Connection::Call knows what may be repeated, and gRPC's retries would copy every request.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

Connection::Connection(std::string address, absl::Duration connect_timeout)
    : address_(std::move(address)),
      connect_timeout_(connect_timeout),
      channel_(OpenChannel(address_)),
      stub_(v1::TensorService::NewStub(channel_)),
      releaser_([this](const std::stop_token& stop) { ReleaseWhenIdle(stop); }) {}

Connection::~Connection() {
  releaser_.request_stop();
  releaser_.join();
  ReleaseDropped();
}

absl::Status Connection::AwaitConnection(const CallOptions& options, absl::Time deadline) const {
  if (channel_->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY) return absl::OkStatus();
  const absl::Time give_up = absl::Now() + connect_timeout_;
  while (!channel_->WaitForConnected(
      absl::ToChronoTime(std::min(deadline, absl::Now() + kCancelPoll)))) {
    if (options.cancel.stop_requested()) return absl::CancelledError("the call was cancelled");
    const std::string message = absl::StrCat("no server answers at ", Quote(address_));
    if (absl::Now() >= deadline) return absl::DeadlineExceededError(message);
    if (absl::Now() >= give_up) return absl::UnavailableError(message);
  }
  return absl::OkStatus();
}

absl::Status Connection::Call(const CallOptions& options, const bool& repeatable, Attempt attempt) {
  const absl::Time deadline = absl::Now() + options.timeout;
  for (bool first = true;; first = false) {
    TENFOLD_RETURN_IF_ERROR(AwaitConnection(options, deadline));
    grpc::ClientContext context;
    if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
    std::vector<std::string> released = TakeDropped(kMostHandlesInHeader);
    if (!released.empty()) context.AddMetadata(wire::kReleaseHeader, absl::StrJoin(released, ","));
    const std::stop_callback on_cancel(options.cancel, [&] { context.TryCancel(); });

    absl::Status status = attempt(*stub_, context);
    if (status.ok()) return status;
    // The call may never have arrived, and releasing twice does no harm.
    for (std::string& handle : released) Drop(std::move(handle));
    if (!first || !repeatable || !absl::IsUnavailable(status)) return status;
  }
}

void Connection::Drop(std::string handle) {
  const std::lock_guard lock(mutex_);
  dropped_.push_back(std::move(handle));
  if (dropped_.size() == 1) dropped_some_.notify_one();
}

std::vector<std::string> Connection::TakeDropped(size_t most) {
  const std::lock_guard lock(mutex_);
  const auto first = dropped_.end() - static_cast<ptrdiff_t>(std::min(most, dropped_.size()));
  std::vector<std::string> taken(std::make_move_iterator(first),
                                 std::make_move_iterator(dropped_.end()));
  dropped_.erase(first, dropped_.end());
  return taken;
}

void Connection::ReleaseDropped() {
  for (auto handles = TakeDropped(kMostHandlesInMessage); !handles.empty();
       handles = TakeDropped(kMostHandlesInMessage)) {
    v1::ReleaseRequest request;
    request.mutable_handles()->Assign(handles.begin(), handles.end());
    v1::ReleaseResponse reply;
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(5)));
    const absl::Status status = wire::FromGrpc(stub_->Release(&context, request, &reply));
    if (status.ok() || absl::IsNotFound(status)) continue;
    for (std::string& handle : handles) Drop(std::move(handle));
    return;
  }
}

void Connection::ReleaseWhenIdle(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    dropped_some_.wait(lock, stop, [this] { return !dropped_.empty(); });
    lock.unlock();
    // On a condition of its own, so that a busy client's further drops do not wake this thread.
    std::mutex unshared;
    std::unique_lock pause(unshared);
    std::condition_variable_any().wait_for(pause, stop, kReleaseDelay, [] { return false; });
    if (!stop.stop_requested()) ReleaseDropped();
  }
}

}  // namespace tenfold::internal
