#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "CLI/CLI.hpp"
#include "absl/synchronization/mutex.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"
#include "tenfold/server/rpc/server.h"
#ifdef TENFOLD_CUDA_BACK_END
#include "tenfold/kernels/cuda/driver.h"
#endif

namespace {

using tenfold::server::Server;
using tenfold::server::ServerOptions;

std::unique_ptr<Server> StartOrComplain(const ServerOptions& options) {
  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (server.ok()) return *std::move(server);
  spdlog::error("{}", std::string(server.status().message()));
  return nullptr;
}

int ServeUntilSignal(const ServerOptions& options) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // Before any thread starts, so all inherit it.
  const std::unique_ptr<Server> server = StartOrComplain(options);
  if (server == nullptr) return 1;
  spdlog::info("listening on {}", server->address());
  if (!server->metrics_address().empty()) {
    spdlog::info("metrics at http://{}/metrics", server->metrics_address());
  }
  spdlog::info("devices: {}", server->DescribeDevices());
  int signal = 0;
  sigwait(&signals, &signal);
  spdlog::info("stopping");
  return 0;
}

// Prints the address for the parent, and serves until the parent closes standard input or dies.
int ServePrivately(ServerOptions options) {
  std::string folder = std::filesystem::temp_directory_path() / "tenfold-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    spdlog::error("cannot make the folder {}: {}", folder, std::strerror(errno));
    return 1;
  }
  options.listen = "unix:" + folder + "/socket";
  options.metrics_listen = "off";
  const std::unique_ptr<Server> server = StartOrComplain(options);
  if (server != nullptr) {
    std::puts(server->address().c_str());
    std::fflush(stdout);
    while (std::getchar() != EOF) {
    }
  }
  std::filesystem::remove_all(folder);
  // Nobody is left to wait for calls to finish or for memory to be freed.
  std::_Exit(server != nullptr ? 0 : 1);
}

int Main(int argc, char** argv) {
  ServerOptions options;
#ifdef TENFOLD_CUDA_BACK_END
  options.gpu_driver = &tenfold::cuda::Driver();
#endif
  bool is_private = false;
  CLI::App app("Holds tensors and reduces them, over gRPC.", "tenfold-server");
  app.set_version_flag("--version", TENFOLD_VERSION);
  app.add_option("--listen", options.listen, "HOST:PORT on loopback, or unix:PATH")
      ->envname("TENFOLD_LISTEN")
      ->capture_default_str();
  app.add_option("--metrics-listen", options.metrics_listen, "HOST:PORT on loopback, or off")
      ->envname("TENFOLD_METRICS_LISTEN")
      ->capture_default_str();
  app.add_option("--devices", options.devices, "auto for every GPU, or a list such as cpu,cuda:1")
      ->envname("TENFOLD_DEVICES")
      ->capture_default_str();
  app.add_option("--threads", options.threads, "Threads per call; by default one per core")
      ->envname("TENFOLD_THREADS")
      ->check(CLI::Range(1, 4096));
  app.add_option("--memory-limit", options.memory_limit,
                 "Such as 8GiB; by default 75% of what is available")
      ->envname("TENFOLD_MEMORY_LIMIT")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->check(CLI::PositiveNumber);
  app.add_flag(
      "--private", is_private,
      "Serve on a private Unix socket, print its address, and exit when standard input closes");
  CLI11_PARSE(app, argc, argv);

  // Debian builds Abseil with its deadlock detector on, which slows every lock in gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("tenfold"));
  return is_private ? ServePrivately(options) : ServeUntilSignal(options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenfold-server: %s\n", error.what());
    return 1;
  }
}
