#include "tenfold/server/rpc/server.h"

#include <sys/stat.h>

#include <atomic>
#include <climits>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/server/rpc/access.h"
#include "tenfold/server/rpc/capacity.h"
#include "tenfold/server/rpc/log.h"
#include "tenfold/server/rpc/preload.h"
#include "tenfold/server/rpc/service.h"

namespace tenfold::server {
namespace {

constexpr std::string_view kUnix = "unix:";
// Past these gRPC refuses calls of every kind, so the gates must refuse theirs well before.
constexpr int kMostThreads = 512;
constexpr size_t kMostGrpcBytes = 192 << 20;

absl::Status OpenFiles(const ServerOptions& options, Resources& resources) {
  if (options.data_root.empty()) {
    return options.preload.empty() ? absl::OkStatus() : Invalid("--preload needs --data-root");
  }
  TENFOLD_ASSIGN_OR_RETURN(resources.data_root, DataRoot::Open(options.data_root));
  for (const std::string& spec : options.preload) {
    TENFOLD_RETURN_IF_ERROR(
        Within("--preload " + Quote(spec), Preload(resources, spec, options.interrupted)));
  }
  return absl::OkStatus();
}

void Configure(grpc::ServerBuilder& builder) {
  // Otherwise a second server would silently share the port, and get half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A client that is stopped in a debugger answers no pings, and must keep its connection.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMostThreads).Resize(kMostGrpcBytes));
}

}  // namespace

struct Server::Parts {
  Parts(const ServerOptions& options, const std::vector<Grant>& grants)
      : grace(options.grace),
        resources(options.memory_limit > 0 ? options.memory_limit : UsableMemory() / 4 * 3,
                  options.threads > 0 ? options.threads : UsableCores(), grants, options.lease),
        housekeeper(resources.tenants, options.lease, options.stall_timeout) {}

  void SetServing(bool serving) const {
    grpc::HealthCheckServiceInterface* const checks = health;
    if (checks == nullptr) return;
    checks->SetServingStatus("", serving);
    checks->SetServingStatus("tenfold.v1.TensorService", serving);
  }

  void OnGpuFailure() const {
    if (health == nullptr) return;  // Start reports it.
    for (const auto& device : resources.devices.all()) {
      const absl::Status status = device->health();
      if (!status.ok())
        Log(spdlog::level::err, "GPU failed", {{"error", std::string(status.message())}});
    }
    SetServing(false);
  }

  const absl::Duration grace;
  // Null before and after `server`, when a GPU may also fail.
  std::atomic<grpc::HealthCheckServiceInterface*> health = nullptr;
  Resources resources;
  Housekeeper housekeeper;
  std::unique_ptr<ServiceBase> service = MakeService(resources, housekeeper);
  std::unique_ptr<grpc::Server> server;
  std::unique_ptr<Holds> holds;
};

Server::Server() = default;

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  std::string host;
  if (options.listen.starts_with(kUnix)) {
    TENFOLD_RETURN_IF_ERROR(CheckSocketIsFree(options.listen.substr(kUnix.size())));
  } else {
    TENFOLD_ASSIGN_OR_RETURN(host, AllowedHost(options.listen, options));
  }
  if (!options.socket.empty()) TENFOLD_RETURN_IF_ERROR(CheckSocketIsFree(options.socket));
  TENFOLD_ASSIGN_OR_RETURN(const auto credentials, ReadCredentials(options));
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<Grant> grants, ReadGrants(options));
  auto made = std::make_unique<Parts>(options, grants);
  Parts& parts = *made;
  Resources& resources = parts.resources;
  TENFOLD_RETURN_IF_ERROR(resources.devices.OpenGpus({resources.allocator, resources.pool},
                                                     options.devices, options.gpu_driver,
                                                     [&parts] { parts.OnGpuFailure(); }));

  TENFOLD_RETURN_IF_ERROR(OpenFiles(options, resources));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder);
  int port = 0;
  builder.AddListeningPort(wire::ToGrpcAddress(options.listen), credentials, &port);
  if (!options.socket.empty()) {
    builder.AddListeningPort(wire::ToGrpcAddress("unix:" + options.socket),
                             grpc::InsecureServerCredentials());
  }
  builder.RegisterService(parts.service.get());
  // Its thread does not poll the sockets, or it would take their events from the threads of calls.
  auto queue = builder.AddCompletionQueue(/*is_frequently_polled=*/false);
  const mode_t mask = umask(S_IRWXG | S_IRWXO);  // Makes a Unix socket private.
  parts.server = builder.BuildAndStart();
  umask(mask);
  if (parts.server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", Quote(options.listen),
                     options.socket.empty() ? "" : " or " + Quote(options.socket), "; is it in use",
                     options.tls_key.empty() ? "?" : ", or is --tls-key not that of --tls-cert?"));
  }
  parts.holds = std::make_unique<Holds>(*parts.service, std::move(queue), resources.tenants);
  parts.health = parts.server->GetHealthCheckService();
  parts.SetServing(true);
  std::unique_ptr<Server> server(new Server());
  server->parts_ = std::move(made);
  server->address_ = host.empty() ? options.listen : absl::StrCat(host, ":", port);

  if (options.metrics_listen != "off") {
    TENFOLD_ASSIGN_OR_RETURN(host, AllowedHost(options.metrics_listen, options));
    TENFOLD_ASSIGN_OR_RETURN(
        port, resources.metrics.Expose(options.metrics_listen, TENFOLD_VERSION, grpc::Version()));
    server->metrics_address_ = absl::StrCat(host, ":", port);
  }
  return server;
}

std::string Server::DescribeDevices() const {
  const Devices& devices = parts_->resources.devices;
  const auto format = [](std::string* out, const auto& device) {
    absl::StrAppend(out, device->name(), " (", device->model(), ")");
  };
  return absl::StrCat(absl::StrJoin(devices.all(), ", ", format),
                      devices.why_no_gpu().empty() ? "" : "; no GPU: ", devices.why_no_gpu());
}

Server::~Server() {
  parts_->SetServing(false);
  parts_->holds->EndAll();
  parts_->server->Shutdown(absl::ToChronoTime(absl::Now() + parts_->grace));
  parts_->health = nullptr;
}

}  // namespace tenfold::server
