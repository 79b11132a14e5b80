#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/server/rpc/options.h"

namespace tenfold::server {

// A running server, with health checks and reflection. Destroying it fails health checks, gives
// running calls their grace period, and then cancels them.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // With the port that the system chose, if 0 was asked for.
  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }
  // "cpu (AVX2), cuda:0 (NVIDIA H100)", or why there is no GPU.
  std::string DescribeDevices() const;

 private:
  struct Parts;
  Server();

  std::unique_ptr<Parts> parts_;
  std::string address_;
  std::string metrics_address_;
};

}  // namespace tenfold::server
