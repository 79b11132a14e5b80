#pragma once

#include <optional>

#include "absl/time/time.h"
#include "tenfold/server/engine/data_root.h"
#include "tenfold/server/engine/devices.h"
#include "tenfold/server/engine/gate.h"
#include "tenfold/server/metrics/metrics.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// What calls share, in an order that frees every tensor before its allocator.
struct Resources {
  Resources(int64_t memory_limit, int threads, const std::vector<Grant>& grants,
            absl::Duration lease)
      : allocator(memory_limit), pool(threads), tenants(grants), lease(lease) {}

  Allocator allocator;
  ThreadPool pool;
  Devices devices{allocator};
  Tenants tenants;
  Metrics metrics{devices, tenants};
  // Each large call uses every core, so a few at once are enough. Both gates together leave most
  // of gRPC's threads to small calls and health checks.
  Gate large_calls{"large calls", 4, 96};
  Gate transfers{"transfers", 24, 96};
  const absl::Duration lease;
  std::optional<DataRoot> data_root;
};

}  // namespace tenfold::server
