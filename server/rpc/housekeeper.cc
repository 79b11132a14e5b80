#include "tenfold/server/rpc/housekeeper.h"

#include <condition_variable>

#include "tenfold/server/rpc/log.h"

namespace tenfold::server {

Housekeeper::Watch::Watch(Housekeeper& keeper, grpc::ServerContext& context)
    : keeper_(keeper), context_(context) {
  const std::lock_guard lock(keeper_.mutex_);
  keeper_.watches_.push_back(this);
}

Housekeeper::Watch::~Watch() {
  const std::lock_guard lock(keeper_.mutex_);
  keeper_.watches_.remove(this);
}

Housekeeper::Housekeeper(Tenants& tenants, absl::Duration lease, absl::Duration stall_timeout)
    : tenants_(tenants),
      lease_(absl::ToChronoNanoseconds(lease)),
      stall_timeout_(absl::ToChronoNanoseconds(stall_timeout)),
      thread_([this](const std::stop_token& stop) {
        const auto interval = std::min(lease_, stall_timeout_) / 10;
        std::mutex unshared;
        std::unique_lock lock(unshared);
        std::condition_variable_any sleeper;
        while (!sleeper.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); }))
          Tidy();
      }) {}

void Housekeeper::Tidy() {
  const Store::Clock::time_point now = Store::Clock::now();
  for (Tenant& tenant : tenants_.all()) {
    if (const int64_t freed = tenant.store.Expire(now - lease_); freed > 0) {
      Log(spdlog::level::warn, "lease expired",
          {{"tenant", tenant.name}, {"handles", std::to_string(freed)}});
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(watches_, [&](Watch* watch) {
    if (now - watch->moved_.load() < stall_timeout_) return false;
    Log(spdlog::level::warn, "transfer stalled", {{"peer", watch->context_.peer()}});
    watch->context_.TryCancel();
    return true;
  });
}

}  // namespace tenfold::server
