#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/kernels/runtime/allocator.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// The server's Prometheus metrics. Thread-safe. No label takes its value from a request.
class Metrics {
 public:
  // Both must outlive the metrics.
  Metrics(const Allocator& allocator, const Tenants& tenants, const std::string& version);
  ~Metrics();

  // Serves /metrics on HOST:PORT, and returns the port.
  absl::StatusOr<int> Expose(const std::string& address);

  // `method` is a string literal.
  void RecordCall(const char* method, absl::StatusCode code, double seconds);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tenfold::server
