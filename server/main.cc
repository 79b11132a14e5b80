#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "tenfold/core/byte_size.h"
#include "tenfold/core/file.h"
#include "tenfold/kernels/cpu/device.h"
#include "tenfold/server/rpc/log.h"
#include "tenfold/server/rpc/server.h"
#ifdef TENFOLD_CUDA_BACK_END
#include "tenfold/kernels/cuda/driver.h"
#endif

namespace {

namespace fs = std::filesystem;

using spdlog::level::err;
using spdlog::level::info;
using tenfold::server::Log;
using tenfold::server::Server;
using tenfold::server::ServerOptions;

std::unique_ptr<Server> StartOrComplain(const ServerOptions& options) {
  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (server.ok()) return *std::move(server);
  Log(err, "cannot start", {{"error", std::string(server.status().message())}});
  return nullptr;
}

int ServeUntilSignal(ServerOptions options) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // Before any thread starts, so all inherit it.
  options.interrupted = [] {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
  };
  const std::unique_ptr<Server> server = StartOrComplain(options);
  if (server == nullptr) return 1;
  Log(info, "serving",
      {{"address", server->address()},
       {"metrics", server->metrics_address()},
       {"devices", server->DescribeDevices()},
       {"version", TENFOLD_VERSION}});
  int signal = 0;
  sigwait(&signals, &signal);
  Log(info, "stopping");
  return 0;
}

// Prints the address for the parent, and serves until the parent closes standard input or dies.
int ServePrivately(ServerOptions options) {
  std::string folder = fs::temp_directory_path() / "tenfold-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    Log(err, "cannot start", {{"error", "cannot make " + folder + ": " + std::strerror(errno)}});
    return 1;
  }
  // TMPDIR may be too long for a socket's address, or hold a comma. The way through /proc does not.
  // The random name keeps a later process with our number from being taken for us.
  const absl::StatusOr<tenfold::PinnedPath> pinned = tenfold::PinnedPath::Of(folder);
  const fs::path link =
      fs::canonical("/proc/self") / "fd" / fs::path(pinned.value().path()).filename();
  options.listen = "unix:" + (link / fs::path(folder).filename()).string();
  options.metrics_listen = "off";
  options.preload.clear();
  options.socket = options.tokens_file = options.tls_cert = options.tls_key = "";
  const std::unique_ptr<Server> server = StartOrComplain(options);
  if (server != nullptr) {
    std::puts(server->address().c_str());
    std::fflush(stdout);
    while (std::getchar() != EOF) {
    }
  }
  fs::remove_all(folder);
  // Nobody is left to wait for calls to finish or for memory to be freed.
  std::_Exit(server != nullptr ? 0 : 1);
}

// Each also reads TENFOLD_ and its name in capitals.
void AddOptions(CLI::App& app, ServerOptions& options) {
  const auto named = [](CLI::Option* option) {
    return option->envname("TENFOLD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                            option->get_single_name(), {{"-", "_"}})));
  };
  const auto add = [&](const char* flag, auto& value, const char* help) {
    return named(app.add_option(flag, value, help))->capture_default_str();
  };
  const auto add_duration = [&](const char* flag, absl::Duration& value, const char* help) {
    const auto parse = [flag, &value](const std::string& text) {
      if (absl::ParseDuration(text, &value) && value >= absl::Milliseconds(10) &&
          value <= absl::Hours(24 * 365))
        return;
      throw CLI::ValidationError(flag, "takes a time from 10ms to a year, such as 90s or 10m");
    };
    named(app.add_option_function<std::string>(flag, parse, help))
        ->default_str(absl::FormatDuration(value));
  };
  const auto parse_limit = [&options](const std::string& text) {
    const absl::StatusOr<int64_t> bytes = tenfold::ParseByteSize(text);
    if (!bytes.ok())
      throw CLI::ValidationError("--memory-limit", std::string(bytes.status().message()));
    options.memory_limit = *bytes;
  };
  add("--listen", options.listen, "HOST:PORT, or unix:PATH");
  add("--socket", options.socket, "The path of a Unix socket to listen on too, without TLS");
  add("--metrics-listen", options.metrics_listen, "HOST:PORT, or off");
  add("--devices", options.devices, "auto for every GPU, or a list such as cpu,cuda:1");
  named(app.add_option("--threads", options.threads,
                       "Threads per call; by default one per usable core"))
      ->check(CLI::Range(1, 4096));
  named(app.add_option_function<std::string>("--memory-limit", parse_limit,
                                             "Such as 8GiB; by default 75% of what is available"));
  add("--data-root", options.data_root, "The folder whose files clients may load");
  named(app.add_option("--preload", options.preload,
                       "PATH[,prefix=P][,include=GLOB][,device=D][,tenant=T] to load at the start"))
      ->delimiter(';');
  named(app.add_flag_callback("--no-avx512", tenfold::cpu::AvoidAvx512, "Use AVX2 at most"));
  add_duration("--lease", options.lease, "How long the handles of a vanished client last");
  add_duration("--stall-timeout", options.stall_timeout, "How long a transfer may stand still");
  add_duration("--grace", options.grace, "How long running calls may take after SIGTERM");
  add("--tokens-file", options.tokens_file, "Lines of TENANT TOKEN [MEMORY-LIMIT]");
  add("--tls-cert", options.tls_cert, "The certificate chain, in PEM form");
  add("--tls-key", options.tls_key, "Its private key, in PEM form");
  named(app.add_flag("--trusted-network", options.trusted_network,
                     "Listen on any address, even without TLS and tokens"));
}

int Main(int argc, char** argv) {
  ServerOptions options;
#ifdef TENFOLD_CUDA_BACK_END
  options.gpu_driver = &tenfold::cuda::Driver();
#endif
  bool is_private = false;
  CLI::App app("Holds tensors and reduces them, over gRPC.", "tenfold-server");
  app.set_version_flag("--version", TENFOLD_VERSION);
  AddOptions(app, options);
  app.add_flag(
      "--private", is_private,
      "Serve on a private Unix socket, print its address, and exit when standard input closes");
  CLI11_PARSE(app, argc, argv);

  // Debian builds Abseil with its deadlock detector on, which slows every lock in gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Each of glibc's arenas keeps the messages that it once held. The thresholds let a chunk's
  // memory be reused, and larger blocks go straight back to the system.
  mallopt(M_ARENA_MAX, 4);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  std::signal(SIGPIPE, SIG_IGN);
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);  // Its lines are not JSON.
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
