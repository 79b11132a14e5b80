#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "tenfold/server/engine/devices.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// Every label comes from a literal, the op table, a device or the tokens file, and so none can
// take its value from a request.
struct WorkLabels {
  const char* op = "";
  const Device* device = nullptr;

  bool operator<(const WorkLabels& other) const {
    return std::pair(op, device) < std::pair(other.op, other.device);
  }
};

struct CallRecord {
  const char* method;
  const Tenant* tenant = nullptr;
  WorkLabels work = {};  // Of a call that is one reduction.
  int64_t bytes_received = 0;
  int64_t bytes_sent = 0;
  int64_t bytes_loaded = 0;
  bool found_queue_full = false;
};

struct KernelRecord {
  const char* pass;
  const Tenant* tenant;
  WorkLabels work;
  int64_t bytes;
  double queue_seconds;
  double kernel_seconds;
};

// The server's Prometheus metrics. Thread-safe.
class Metrics {
 public:
  // Both must outlive the metrics, and be complete before Expose.
  Metrics(const Devices& devices, const Tenants& tenants);
  ~Metrics();

  // Serves /metrics on HOST:PORT, and returns the port.
  absl::StatusOr<int> Expose(const std::string& address, const std::string& version,
                             const std::string& grpc_version);

  void Record(const CallRecord& call, absl::StatusCode code, double seconds);
  void Record(const KernelRecord& kernel);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tenfold::server
