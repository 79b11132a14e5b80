#include "tenfold/server/rpc/holds.h"

#include <optional>

#include "tenfold/server/rpc/caller.h"

namespace tenfold::server {
namespace {

// The system acknowledges a message for a paused client, but not for a machine that is gone. So
// this ends the right streams, where gRPC's pings would end both kinds.
constexpr auto kBeatInterval = std::chrono::minutes(1);

}  // namespace

struct Holds::Stream {
  enum Kind { kBegun, kWritten, kDone };
  struct Event {
    std::list<Stream>::iterator stream;
    Kind kind;
  };

  grpc::ServerContext context;
  v1::HoldRequest request;
  grpc::ServerAsyncWriter<v1::HoldResponse> writer{&context};
  std::array<Event, 3> events;
  std::optional<Store::Visit> visit;
  bool begun = false;
  bool writing = false;
  bool done = false;
};

Holds::Holds(ServiceBase& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
             Tenants& tenants)
    : service_(service), queue_(std::move(queue)), tenants_(tenants) {
  AwaitNext();
  thread_ = std::thread([this] { Serve(); });
}

Holds::~Holds() {
  queue_->Shutdown();
  thread_.join();
}

void Holds::EndAll() {
  const std::lock_guard lock(mutex_);
  ending_ = true;
  for (Stream& stream : streams_) {
    if (stream.begun && !stream.done) stream.context.TryCancel();
  }
}

void Holds::AwaitNext() {
  const auto stream = streams_.emplace(streams_.end());
  for (const auto kind : {Stream::kBegun, Stream::kWritten, Stream::kDone}) {
    stream->events[kind] = {stream, kind};
  }
  stream->context.AsyncNotifyWhenDone(&stream->events[Stream::kDone]);
  service_.RequestHold(&stream->context, &stream->request, &stream->writer, queue_.get(),
                       queue_.get(), &stream->events[Stream::kBegun]);
}

void Holds::Begin(Stream& stream) {
  stream.begun = true;
  if (ending_) return stream.context.TryCancel();
  AwaitNext();
  if (stream.done) return;
  absl::StatusOr<Caller> caller = Identify(stream.context, tenants_);
  if (caller.ok() && caller->session.empty()) caller = Invalid("Hold needs ", wire::kSessionHeader);
  if (!caller.ok()) {
    stream.writing = true;
    return stream.writer.Finish(wire::ToGrpc(caller.status()), &stream.events[Stream::kWritten]);
  }
  stream.visit.emplace(caller->tenant->store, caller->session, caller->call, /*holds=*/true);
  Beat(stream);
}

void Holds::Beat(Stream& stream) {
  if (ending_ || !stream.visit || stream.writing || stream.done) return;
  stream.writing = true;
  stream.writer.Write(v1::HoldResponse(), &stream.events[Stream::kWritten]);
}

void Holds::Serve() {
  auto next_beat = std::chrono::system_clock::now() + kBeatInterval;
  while (true) {
    void* tag = nullptr;
    bool ok = false;
    const auto outcome = queue_->AsyncNext(&tag, &ok, next_beat);
    if (outcome == grpc::CompletionQueue::SHUTDOWN) return;
    const std::lock_guard lock(mutex_);
    if (outcome == grpc::CompletionQueue::TIMEOUT) {
      for (Stream& stream : streams_) Beat(stream);
      next_beat = std::chrono::system_clock::now() + kBeatInterval;
      continue;
    }
    const auto [stream, kind] = *static_cast<Stream::Event*>(tag);
    if (kind == Stream::kBegun && ok) Begin(*stream);
    if (kind == Stream::kWritten) stream->writing = false;
    if (kind == Stream::kDone) stream->done = true;
    if (stream->begun && stream->done && !stream->writing) streams_.erase(stream);
  }
}

}  // namespace tenfold::server
