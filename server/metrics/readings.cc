#include "tenfold/server/metrics/readings.h"

#include <unistd.h>

#include <ctime>
#include <fstream>
#include <map>

#include "prometheus/metric_family.h"

namespace tenfold::server {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Sheet {
 public:
  template <class Number>
  void Add(const std::string& name, const char* help, const Labels& labels, Number value) {
    const auto [entry, is_new] = places_.emplace(name, families_.size());
    if (is_new) {
      using enum prometheus::MetricType;
      families_.push_back({name, help, name.ends_with("_total") ? Counter : Gauge});
    }
    prometheus::ClientMetric& metric = families_[entry->second].metric.emplace_back();
    metric.label = labels;
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> Take() { return std::move(families_); }

 private:
  std::map<std::string, size_t> places_;
  std::vector<prometheus::MetricFamily> families_;
};

void Read(Device& device, Sheet& sheet) {
  const Labels labels = {{"device", device.name()}};
  const Memory::Usage usage = device.memory().usage();
  sheet.Add("tenfold_device_healthy", "0 once the device has failed.",
            {labels[0], {"model", device.model()}}, device.health().ok());
  sheet.Add("tenfold_memory_used_bytes", "Tensors, states, scratch, handles and messages.", labels,
            usage.used);
  sheet.Add("tenfold_memory_pooled_bytes", "Freed, and kept for reuse.", labels, usage.pooled);
  sheet.Add("tenfold_memory_limit_bytes", "The budget for both.", labels, usage.limit);
}

void Read(const Tenant& tenant, Sheet& sheet) {
  const Labels labels = {{"tenant", tenant.name}};
  const Store::Census census = tenant.store.TakeCensus();
  sheet.Add("tenfold_tenant_memory_used_bytes", "On all devices together.", labels,
            tenant.account.used());
  if (tenant.account.limit() != Account::kUnlimited) {
    sheet.Add("tenfold_tenant_memory_limit_bytes", "Of a tenant that has one.", labels,
              tenant.account.limit());
  }
  sheet.Add("tenfold_handles", "Handles that are not yet released.", labels, census.handles);
  sheet.Add("tenfold_named_tensors", "Tensors kept by name.", labels, census.names);
  for (const bool held : {true, false}) {
    sheet.Add("tenfold_leases", "Clients with handles: those that are there, and those away.",
              {labels[0], {"state", held ? "held" : "running"}},
              held ? census.held_leases : census.running_leases);
  }
  sheet.Add("tenfold_expired_leases_total", "Clients that stayed away until they lost handles.",
            labels, census.expired_leases);
  sheet.Add("tenfold_expired_handles_total", "The handles that they lost.", labels,
            census.expired_handles);
}

class Readings final : public prometheus::Collectable {
 public:
  Readings(const Devices& devices, const Tenants& tenants, Labels build)
      : devices_(devices), tenants_(tenants), build_(std::move(build)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Sheet sheet;
    sheet.Add("tenfold_build_info", "Always 1.", build_, 1);
    for (const auto& device : devices_.all()) Read(*device, sheet);
    for (const Tenant& tenant : tenants_.all()) Read(tenant, sheet);
    int64_t mapped_pages = 0;
    int64_t resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    sheet.Add("process_resident_memory_bytes", "Host memory that the process occupies.", {},
              resident_pages * getpagesize());
    sheet.Add("process_cpu_seconds_total", "User and system time.", {},
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    sheet.Add("process_start_time_seconds", "Since 1970.", {}, started_);
    return sheet.Take();
  }

 private:
  const Devices& devices_;
  const Tenants& tenants_;
  const Labels build_;
  const std::time_t started_ = std::time(nullptr);
};

}  // namespace

std::shared_ptr<prometheus::Collectable> MakeReadings(const Devices& devices,
                                                      const Tenants& tenants, std::string version,
                                                      std::string grpc_version) {
  return std::make_shared<Readings>(
      devices, tenants, Labels{{"version", std::move(version)}, {"grpc", std::move(grpc_version)}});
}

}  // namespace tenfold::server
