#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace tenfold {
struct GpuDriver;
}

namespace tenfold::server {

// docs/operations.md explains each.
struct ServerOptions {
  std::string listen = "127.0.0.1:50051";         // HOST:PORT, or unix:PATH.
  std::string socket = {};                        // A path to listen on too, without TLS.
  std::string metrics_listen = "127.0.0.1:9464";  // Or "off".
  int threads = 0;                                // 0: one per core.
  int64_t memory_limit = 0;                       // 0: 75% of what is available.
  std::string devices = "auto";                   // Or a list such as "cpu,cuda:1".
  const GpuDriver* gpu_driver = nullptr;

  std::string data_root = {};
  std::vector<std::string> preload = {};
  std::function<bool()> interrupted = {};  // Asked while preloading.

  absl::Duration lease = absl::Minutes(10);
  absl::Duration stall_timeout = absl::Minutes(1);
  absl::Duration grace = absl::Seconds(20);

  std::string tokens_file = {};
  std::string tls_cert = {};
  std::string tls_key = {};
  bool trusted_network = false;
};

}  // namespace tenfold::server
