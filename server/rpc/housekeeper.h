#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "absl/time/time.h"
#include "grpcpp/server_context.h"
#include "tenfold/server/store/tenants.h"

namespace tenfold::server {

// A thread that ends lapsed leases and stalled transfers.
class Housekeeper {
 public:
  // Watches one transfer while it lives.
  class Watch {
   public:
    Watch(Housekeeper& keeper, grpc::ServerContext& context);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    void Progress() { moved_ = Store::Clock::now(); }

   private:
    friend Housekeeper;

    Housekeeper& keeper_;
    grpc::ServerContext& context_;
    std::atomic<Store::Clock::time_point> moved_ = Store::Clock::now();
  };

  Housekeeper(Tenants& tenants, absl::Duration lease, absl::Duration stall_timeout);

 private:
  void Tidy();

  Tenants& tenants_;
  const Store::Clock::duration lease_, stall_timeout_;
  std::mutex mutex_;
  std::list<Watch*> watches_;
  std::jthread thread_;
};

}  // namespace tenfold::server
