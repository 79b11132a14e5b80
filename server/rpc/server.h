#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tenfold {
struct GpuDriver;
}

namespace tenfold::server {

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";         // HOST:PORT on loopback, or unix:PATH.
  std::string metrics_listen = "127.0.0.1:9464";  // Or "off".
  int threads = 0;                                // 0: one per core.
  int64_t memory_limit = 0;                       // 0: 75% of what is available.
  std::string devices = "auto";                   // Or a list such as "cpu,cuda:1".
  const GpuDriver* gpu_driver = nullptr;
};

// A running server, with health checks and reflection. Destroying it ends all calls.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // With the port that the system chose, if 0 was asked for.
  const std::string& address() const { return address_; }
  // "cpu (AVX2), cuda:0 (NVIDIA H100)", or why there is no GPU.
  std::string DescribeDevices() const;
  const std::string& metrics_address() const { return metrics_address_; }

 private:
  struct Parts;
  Server();

  std::unique_ptr<Parts> parts_;
  std::string address_;
  std::string metrics_address_;
};

}  // namespace tenfold::server
