#include "connection.h"

#include <algorithm>
#include <format>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "tenfold/core/status.h"

namespace tenfold::internal {
namespace {

// Metadata holds 8 KB, and a message 4 MiB.
constexpr size_t kMostHandlesInHeader = 100;
constexpr size_t kMostHandlesInMessage = 50'000;
constexpr auto kReleaseDelay = std::chrono::milliseconds(50);
constexpr auto kRetryDelay = std::chrono::milliseconds(500);
constexpr double kLongestRenewal = 30;
constexpr absl::Duration kCancelPoll = absl::Milliseconds(20);

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Tensors must not go to whatever http_proxy names.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Connection::Call knows what may be repeated, and gRPC's retries would copy every request.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  // A pod that is replaced has a new address, and gRPC would keep the old one for 30 s.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 500);
  const bool tls = options.tls || !options.root_certificates.empty();
  return grpc::CreateCustomChannel(
      wire::ToGrpcAddress(address),
      tls ? grpc::SslCredentials({options.root_certificates}) : grpc::InsecureChannelCredentials(),
      arguments);
}

std::string NewSessionId() {
  std::random_device random;
  return std::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// The server may have run such a call, and made handles that its reply would have brought.
bool MayHaveRun(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsUnavailable(status) || absl::IsUnknown(status) || absl::IsInternal(status);
}

}  // namespace

Connection::Connection(std::string address, const ClientOptions& options)
    : address_(std::move(address)),
      options_(options),
      session_(NewSessionId()),
      channel_(OpenChannel(address_, options)),
      stub_(v1::TensorService::NewStub(channel_)),
      tender_([this](const std::stop_token& stop) { Tend(stop); }) {}

Connection::~Connection() {
  tender_.request_stop();
  tender_.join();
  if (dropped_.empty()) return;
  dropped_ = {"#all"};
  ReleaseDropped({}).IgnoreError();
}

uint64_t Connection::Identify(grpc::ClientContext& context) {
  const uint64_t number = ++calls_;
  context.AddMetadata(wire::kSessionHeader, absl::StrCat(session_, "/", number));
  if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
  return number;
}

absl::Status Connection::AwaitConnection(const CallOptions& options, absl::Time deadline) const {
  if (channel_->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY) return absl::OkStatus();
  const absl::Time give_up = absl::Now() + options_.connect_timeout;
  while (!channel_->WaitForConnected(
      absl::ToChronoTime(std::min(deadline, absl::Now() + kCancelPoll)))) {
    if (options.cancel.stop_requested()) return absl::CancelledError("the call was cancelled");
    const std::string message =
        absl::StrCat("no server answers at ", Quote(address_), ", or it does not agree on TLS");
    if (absl::Now() >= deadline) return absl::DeadlineExceededError(message);
    if (absl::Now() >= give_up) return absl::UnavailableError(message);
  }
  return absl::OkStatus();
}

absl::Status Connection::Call(const CallOptions& options, const bool& repeatable, Attempt attempt) {
  // gRPC aborts on other bytes in metadata.
  if (!std::ranges::all_of(options_.token, absl::ascii_isgraph)) {
    return Invalid("a token is printable ASCII, without spaces or line ends");
  }
  const absl::Time deadline = absl::Now() + options.timeout;
  for (bool first = true;; first = false) {
    TENFOLD_RETURN_IF_ERROR(AwaitConnection(options, deadline));
    grpc::ClientContext context;
    if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
    const uint64_t number = Identify(context);
    std::vector<std::string> released = TakeDropped(kMostHandlesInHeader);
    if (!released.empty()) context.AddMetadata(wire::kReleaseHeader, absl::StrJoin(released, ","));
    const std::stop_callback on_cancel(options.cancel, [&] { context.TryCancel(); });

    absl::Status status = attempt(*stub_, context);
    if (status.ok() && !answered_.exchange(true)) {
      const std::lock_guard lock(mutex_);
      wake_.notify_one();
    }
    if (status.ok()) return status;
    // The call may never have arrived, and releasing twice does no harm.
    for (std::string& handle : released) Drop(std::move(handle));
    if (MayHaveRun(status)) Drop(absl::StrCat("#", number));
    if (!first || !repeatable || !absl::IsUnavailable(status)) return status;
  }
}

absl::Status Connection::CheckHealth(const CallOptions& options) const {
  const absl::Time deadline = absl::Now() + options.timeout;
  TENFOLD_RETURN_IF_ERROR(AwaitConnection(options, deadline));
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(deadline));
  const std::stop_callback on_cancel(options.cancel, [&] { context.TryCancel(); });
  // On the wire, these are the health service's messages. Linking its own would clash with a
  // program that has them too.
  const google::protobuf::StringValue service;
  google::protobuf::Int32Value state;
  constexpr int kServing = 1;
  grpc::TemplatedGenericStub<google::protobuf::MessageLite, google::protobuf::MessageLite> stub(
      channel_);
  grpc::CompletionQueue queue;
  grpc::Status status;
  const auto call =
      stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", service, &queue);
  call->StartCall();
  call->Finish(&state, &status, nullptr);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  TENFOLD_RETURN_IF_ERROR(wire::FromGrpc(status));
  if (state.value() == kServing) return absl::OkStatus();
  return absl::UnavailableError("the server is stopping, or one of its GPUs has failed");
}

void Connection::Drop(std::string handle) {
  const std::lock_guard lock(mutex_);
  dropped_.push_back(std::move(handle));
  if (dropped_.size() == 1) wake_.notify_one();
}

std::vector<std::string> Connection::TakeDropped(size_t most) {
  const std::lock_guard lock(mutex_);
  const auto first = dropped_.end() - static_cast<ptrdiff_t>(std::min(most, dropped_.size()));
  std::vector<std::string> taken(std::make_move_iterator(first),
                                 std::make_move_iterator(dropped_.end()));
  dropped_.erase(first, dropped_.end());
  return taken;
}

absl::StatusOr<v1::ReleaseResponse> Connection::ReleaseDropped(const std::stop_token& stop) {
  std::vector<std::string> handles = TakeDropped(kMostHandlesInMessage);
  v1::ReleaseRequest request;
  request.mutable_handles()->Assign(handles.begin(), handles.end());
  request.set_ignore_unknown(true);
  v1::ReleaseResponse reply;
  grpc::ClientContext context;
  Identify(context);
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(5)));
  const std::stop_callback on_stop(stop, [&] { context.TryCancel(); });
  absl::Status status = wire::FromGrpc(stub_->Release(&context, request, &reply));
  if (status.ok()) return reply;
  for (std::string& handle : handles) Drop(std::move(handle));
  return status;
}

// Nothing reads the Hold stream: a thread that did would also poll the socket for other calls, and
// slow each of them. The reply to a Release says whether it is still open.
void Connection::Tend(const std::stop_token& stop) {
  struct Hold {
    ~Hold() { context.TryCancel(); }
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientReader<v1::HoldResponse>> stream;
  };
  std::unique_ptr<Hold> hold;
  std::unique_lock lock(mutex_);
  wake_.wait(lock, stop, [this] { return answered_ || !dropped_.empty(); });
  while (!stop.stop_requested()) {
    lock.unlock();
    const absl::StatusOr<v1::ReleaseResponse> reply = ReleaseDropped(stop);
    if (reply.ok() && !reply->held()) {
      hold = std::make_unique<Hold>();
      Identify(hold->context);
      hold->stream = stub_->Hold(&hold->context, {});
    }
    lock.lock();
    if (reply.ok()) {
      const std::chrono::duration<double> renewal(
          std::min(reply->lease_seconds() / 4, kLongestRenewal));
      if (!wake_.wait_for(lock, stop, renewal, [this] { return !dropped_.empty(); })) continue;
    }
    // On a condition of its own, so that a busy client's further drops do not wake this thread.
    std::condition_variable_any().wait_for(lock, stop, reply.ok() ? kReleaseDelay : kRetryDelay,
                                           [] { return false; });
  }
}

}  // namespace tenfold::internal
