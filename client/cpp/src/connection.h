#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tenfold/client.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/v1/tensor_service.grpc.pb.h"

namespace tenfold::internal {

using Stub = v1::TensorService::Stub;

// The channel of a Client and its tensors: deadlines, cancellation, reconnection, its lease, and
// the handles that wait to be released. Thread-safe.
class Connection {
 public:
  Connection(std::string address, const ClientOptions& options);
  ~Connection();

  // Runs `attempt`, and once more if it loses the connection while `repeatable` is true.
  using Attempt = absl::FunctionRef<absl::Status(Stub&, grpc::ClientContext&)>;
  absl::Status Call(const CallOptions& options, const bool& repeatable, Attempt attempt);

  template <class Request, class Reply>
  absl::StatusOr<Reply> Unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Reply*),
                              const Request& request, const CallOptions& options,
                              bool repeatable = true) {
    Reply reply;
    absl::Status status = Call(options, repeatable, [&](Stub& stub, grpc::ClientContext& context) {
      return wire::FromGrpc((stub.*method)(&context, request, &reply));
    });
    if (!status.ok()) return status;
    return reply;
  }

  absl::Status CheckHealth(const CallOptions& options) const;

  // Releases the handle along with the next call, or soon by itself.
  void Drop(std::string handle);

 private:
  absl::Status AwaitConnection(const CallOptions& options, absl::Time deadline) const;
  std::vector<std::string> TakeDropped(size_t most);
  // Returns the call's number.
  uint64_t Identify(grpc::ClientContext& context);
  absl::StatusOr<v1::ReleaseResponse> ReleaseDropped(const std::stop_token& stop);
  // Releases what no call takes along, and keeps a Hold stream open.
  void Tend(const std::stop_token& stop);

  const std::string address_;
  const ClientOptions options_;
  const std::string session_;
  std::atomic<uint64_t> calls_ = 0;
  const std::shared_ptr<grpc::Channel> channel_;
  const std::unique_ptr<Stub> stub_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<std::string> dropped_;
  std::atomic<bool> answered_ = false;  // Until a server has, there is nothing to hold.
  std::jthread tender_;
};

// Owns one handle on the server.
class Handle {
 public:
  Handle(std::shared_ptr<Connection> connection, std::string id)
      : connection(std::move(connection)), id(std::move(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { connection->Drop(id); }

  const std::shared_ptr<Connection> connection;
  const std::string id;
};

}  // namespace tenfold::internal
