#include "tenfold/server/rpc/server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "tenfold/core/status.h"
#include "tenfold/server/rpc/service.h"

namespace tenfold::server {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr auto kShutdownGrace = std::chrono::seconds(5);

// The HOST of a HOST:PORT on loopback. There is no authentication, so nothing else is safe.
absl::StatusOr<std::string> LoopbackHost(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > 65535) {
    return Invalid(Quote(address), " is not HOST:PORT");
  }
  std::string host = address.substr(0, colon);
  in_addr ip{};
  if (host == "localhost" || host == "[::1]" ||
      (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET)) {
    return host;
  }
  return Invalid(Quote(address), " is not on loopback; use 127.0.0.1:PORT");
}

// gRPC would silently take the path from a server that is still using it.
absl::Status CheckSocketIsFree(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof(address.sun_path) - 1) < path.size()) {
    return Invalid("the socket path ", Quote(path), " is too long");
  }
  const int probe = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool taken = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return taken ? absl::UnavailableError(absl::StrCat(Quote(path), " is in use")) : absl::OkStatus();
}

int64_t DefaultMemoryLimit() {
  int64_t available = std::numeric_limits<int64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) available = kib << 10;
  }
  if (int64_t cgroup = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> cgroup) {
    available = std::min(available, cgroup);
  }
  return available / 4 * 3;
}

}  // namespace

struct Server::Parts {
  explicit Parts(const ServerOptions& options)
      : resources(options.memory_limit > 0 ? options.memory_limit : DefaultMemoryLimit(),
                  options.threads > 0 ? options.threads : AvailableCores()) {}

  void SetServing(bool serving) const {
    grpc::HealthCheckServiceInterface* const service = health;
    if (service == nullptr) return;
    service->SetServingStatus("", serving);
    service->SetServingStatus("tenfold.v1.TensorService", serving);
  }

  // Null before and after `server`, when a GPU may also fail.
  std::atomic<grpc::HealthCheckServiceInterface*> health = nullptr;
  Resources resources;
  std::unique_ptr<grpc::Service> service = MakeService(resources);
  std::unique_ptr<grpc::Server> server;
};

Server::Server() = default;

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  std::string host;
  if (options.listen.starts_with(kUnix)) {
    TENFOLD_RETURN_IF_ERROR(CheckSocketIsFree(options.listen.substr(kUnix.size())));
  } else {
    TENFOLD_ASSIGN_OR_RETURN(host, LoopbackHost(options.listen));
  }
  std::unique_ptr<Server> server(new Server());
  server->parts_ = std::make_unique<Parts>(options);
  Parts& parts = *server->parts_;

  Resources& resources = parts.resources;
  TENFOLD_RETURN_IF_ERROR(resources.devices.OpenGpus({resources.allocator, resources.pool},
                                                     options.devices, options.gpu_driver,
                                                     [&parts] { parts.SetServing(false); }));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  // Otherwise a second server would silently share the port, and get half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(parts.service.get());
  const mode_t mask = umask(S_IRWXG | S_IRWXO);  // Makes a Unix socket private.
  parts.server = builder.BuildAndStart();
  umask(mask);
  if (parts.server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", Quote(options.listen), "; is it in use?"));
  }
  parts.health = parts.server->GetHealthCheckService();
  parts.SetServing(true);
  server->address_ = host.empty() ? options.listen : absl::StrCat(host, ":", port);

  if (options.metrics_listen != "off") {
    TENFOLD_ASSIGN_OR_RETURN(host, LoopbackHost(options.metrics_listen));
    TENFOLD_ASSIGN_OR_RETURN(port, parts.resources.metrics.Expose(options.metrics_listen));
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
  if (parts_->server) parts_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  parts_->health = nullptr;
}

}  // namespace tenfold::server
