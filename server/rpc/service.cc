#include "tenfold/server/rpc/service.h"

#include <atomic>
#include <chrono>

#include "absl/strings/str_split.h"
#include "tenfold/core/status.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/server/engine/transfer.h"
#include "tenfold/server/rpc/call.h"
#include "tenfold/server/rpc/caller.h"

namespace tenfold::server {
namespace {

using Clock = std::chrono::steady_clock;
using grpc::ServerContext;
using Watch = Housekeeper::Watch;

// Asking gRPC takes a system call, so one thread asks every few milliseconds.
class CancellationPoller {
 public:
  CancellationPoller(const ServerContext& context, Clock::time_point start)
      : context_(context), next_(start + kInterval) {}

  bool Cancelled() {
    const Clock::time_point now = Clock::now();
    Clock::time_point next = next_;
    if (now >= next && next_.compare_exchange_strong(next, now + kInterval) &&
        context_.IsCancelled()) {
      cancelled_ = true;
    }
    return cancelled_;
  }

 private:
  static constexpr auto kInterval = std::chrono::milliseconds(5);

  const ServerContext& context_;
  std::atomic<Clock::time_point> next_;
  std::atomic<bool> cancelled_ = false;
};

absl::Status ReceiveTensor(Call& call, Watch& watch, const ServerContext& context,
                           grpc::ServerReader<v1::UploadRequest>& reader, v1::TensorInfo* reply) {
  v1::UploadRequest message;
  if (!reader.Read(&message) || !message.has_tensor()) {
    return Invalid("an upload must start with the tensor's description");
  }
  const v1::NewTensor spec = message.tensor();
  message.clear_tensor();
  TENFOLD_ASSIGN_OR_RETURN(const Tensor tensor, call.Begin(spec));
  const int64_t expected = tensor.storage->bytes;
  int64_t received = 0;
  do {
    if (message.has_tensor()) return Invalid("an upload describes its tensor only once");
    const std::string& data = message.data();
    if (std::ssize(data) > expected - received) {
      return Invalid(ToString(tensor.type()), " takes ", expected, " bytes, but the upload has ",
                     received + data.size(), " or more");
    }
    TENFOLD_RETURN_IF_ERROR(
        tensor.device().CopyIn(data.data(), std::ssize(data), tensor.first() + received));
    received += std::ssize(data);
    call.record().bytes_received = received;
    if (!data.empty()) watch.Progress();
  } while (reader.Read(&message));
  if (context.IsCancelled()) return absl::CancelledError("the upload was cancelled");
  if (received < expected) {
    return Invalid(ToString(tensor.type()), " takes ", expected, " bytes, but the upload has ",
                   received);
  }
  return call.Publish(spec, tensor, reply);
}

absl::Status SendTensor(Call& call, Watch& watch, const Tensor& tensor,
                        grpc::ServerWriter<v1::DownloadResponse>& writer) {
  ChunkReader reader(call.context(), tensor);
  v1::DownloadResponse message;
  wire::Write(tensor.type(), message.mutable_type());
  do {
    TENFOLD_RETURN_IF_ERROR(reader.Next(wire::kChunkBytes, *message.mutable_data()));
    if (!writer.Write(message)) return absl::CancelledError("the download was cancelled");
    message.clear_type();
    call.record().bytes_sent += std::ssize(message.data());
    watch.Progress();
  } while (!reader.done());
  return absl::OkStatus();
}

// On the synchronous API: in gRPC 1.51 the callback API answers late after an idle second.
class Service final : public ServiceBase {
 public:
  Service(Resources& resources, Housekeeper& housekeeper)
      : resources_(resources), housekeeper_(housekeeper) {}

#define TENFOLD_UNARY(Method, Request, Reply)                                               \
  grpc::Status Method(ServerContext* context, const v1::Request* request, v1::Reply* reply) \
      override {                                                                            \
    return Serve(#Method, *context, [&](Call& call) {                                       \
      call.CountMessages(2 * static_cast<int64_t>(request->ByteSizeLong()));                \
      return call.Run(*request, reply);                                                     \
    });                                                                                     \
  }
  TENFOLD_UNARY(Create, CreateRequest, TensorInfo)
  TENFOLD_UNARY(Load, LoadRequest, LoadResponse)
  TENFOLD_UNARY(View, ViewRequest, TensorInfo)
  TENFOLD_UNARY(Copy, CopyRequest, TensorInfo)
  TENFOLD_UNARY(Get, GetRequest, TensorInfo)
  TENFOLD_UNARY(List, ListRequest, ListResponse)
  TENFOLD_UNARY(Release, ReleaseRequest, ReleaseResponse)
  TENFOLD_UNARY(Remove, RemoveRequest, RemoveResponse)
  TENFOLD_UNARY(Reduce, ReduceRequest, Results)
  TENFOLD_UNARY(ReduceBackward, ReduceBackwardRequest, Results)
  TENFOLD_UNARY(InferReduce, InferReduceRequest, Results)
  TENFOLD_UNARY(Merge, MergeRequest, Results)
  TENFOLD_UNARY(Batch, BatchRequest, BatchResponse)
  TENFOLD_UNARY(GetServerInfo, GetServerInfoRequest, ServerInfo)
#undef TENFOLD_UNARY

  grpc::Status Upload(ServerContext* context, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::TensorInfo* reply) override {
    return Serve("Upload", *context, [&](Call& call) {
      return Transfer(call, *context, [&](Watch& watch) {
        return ReceiveTensor(call, watch, *context, *reader, reply);
      });
    });
  }

  grpc::Status Download(ServerContext* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    return Serve("Download", *context, [&](Call& call) {
      TENFOLD_ASSIGN_OR_RETURN(const Tensor tensor, call.Find(request->handle()));
      const auto send = [&](Watch& watch) { return SendTensor(call, watch, tensor, *writer); };
      return Transfer(call, *context, send, tensor.type().bytes() <= wire::kChunkBytes);
    });
  }

 private:
  absl::Status Transfer(Call& call, ServerContext& context,
                        absl::FunctionRef<absl::Status(Watch&)> move, bool is_small = false) {
    Gate::Pass pass;
    if (!is_small) {
      TENFOLD_ASSIGN_OR_RETURN(pass, call.Enter(resources_.transfers));
      call.CountMessages(3 * wire::kChunkBytes);  // A chunk, its wire form and the next.
    }
    Watch watch(housekeeper_, context);
    return move(watch);
  }

  grpc::Status Serve(const char* method, const ServerContext& context,
                     absl::FunctionRef<absl::Status(Call&)> handler) {
    const Clock::time_point start = Clock::now();
    CallRecord record{method};
    const absl::Status status = [&]() -> absl::Status {
      TENFOLD_ASSIGN_OR_RETURN(Caller caller, Identify(context, resources_.tenants));
      record.tenant = caller.tenant;
      CancellationPoller poller(context, start);
      Call call(resources_, *caller.tenant, std::move(caller.session), caller.call, record,
                [&poller] { return poller.Cancelled(); });
      ReleaseListed(context, call);
      TENFOLD_RETURN_IF_ERROR(handler(call));
      if (!poller.Cancelled()) call.Commit();
      return absl::OkStatus();
    }();
    resources_.metrics.Record(record, status.code(),
                              std::chrono::duration<double>(Clock::now() - start).count());
    return wire::ToGrpc(status);
  }

  static void ReleaseListed(const ServerContext& context, Call& call) {
    const auto [first, last] = context.client_metadata().equal_range(wire::kReleaseHeader);
    for (auto entry = first; entry != last; ++entry) {
      const absl::string_view list(entry->second.data(), entry->second.size());
      for (const absl::string_view handle : absl::StrSplit(list, ',')) {
        call.Release(std::string(handle)).IgnoreError();
      }
    }
  }

  Resources& resources_;
  Housekeeper& housekeeper_;
};

}  // namespace

std::unique_ptr<ServiceBase> MakeService(Resources& resources, Housekeeper& housekeeper) {
  return std::make_unique<Service>(resources, housekeeper);
}

}  // namespace tenfold::server
