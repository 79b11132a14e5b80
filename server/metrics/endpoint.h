#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tenfold::server {

// Answers GET /metrics over HTTP, on one thread of its own. prometheus-cpp has such a server too,
// but Debian builds it without IPv6.
class Endpoint {
 public:
  // `address` is HOST:PORT. As for gRPC, the host [::] is every IPv4 and IPv6 address.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Start(const std::string& address,
                                                         std::function<std::string()> metrics);
  ~Endpoint();

  int port() const;

 private:
  struct Parts;
  explicit Endpoint(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace tenfold::server
