#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "tenfold/kernels/runtime/allocator.h"
#include "tenfold/kernels/runtime/thread_pool.h"
#include "tenfold/server/engine/devices.h"
#include "tenfold/server/metrics/metrics.h"
#include "tenfold/server/store/store.h"

namespace tenfold::server {

// What calls share, in an order that frees every tensor before its allocator.
struct Resources {
  Resources(int64_t memory_limit, int threads)
      : allocator(memory_limit), pool(threads), metrics(allocator, store, TENFOLD_VERSION) {}

  Allocator allocator;
  ThreadPool pool;
  Devices devices{allocator};
  Store store;
  Metrics metrics;
};

// tenfold.v1.TensorService. `resources` must outlive it.
std::unique_ptr<grpc::Service> MakeService(Resources& resources);

}  // namespace tenfold::server
