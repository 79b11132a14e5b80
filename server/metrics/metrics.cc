#include "tenfold/server/metrics/metrics.h"

#include <map>
#include <mutex>

#include "prometheus/counter.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"
#include "tenfold/core/status.h"
#include "tenfold/server/metrics/endpoint.h"
#include "tenfold/server/metrics/readings.h"

namespace tenfold::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Labels;

// No tenant's name has parentheses.
std::string NameOf(const Tenant* tenant) { return tenant != nullptr ? tenant->name : "(unknown)"; }

Labels With(Labels labels, const WorkLabels& work) {
  labels["op"] = work.op;
  labels["device"] = work.device != nullptr ? work.device->name() : "";
  return labels;
}

Histogram* AddTimes(Family<Histogram>& family, const Labels& labels) {
  return &family.Add(labels, Histogram::BucketBoundaries{1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01,
                                                         0.03, 0.1, 0.3, 1, 3, 10, 30});
}

}  // namespace

struct Metrics::State {
  struct CallSeries {
    Counter* count;
    Histogram* seconds;
  };
  struct KernelSeries {
    Counter* bytes;
    Histogram *queue_seconds, *kernel_seconds;
  };
  struct TenantSeries {
    Counter *received, *sent, *loaded, *refused_memory, *refused_queue;
  };

  Family<Counter>& Counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Histogram>& Histograms(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  const Devices& devices;
  const Tenants& tenants;
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Family<Counter>& calls = Counters("tenfold_calls_total", "Finished calls.");
  Family<Counter>& refusals = Counters("tenfold_refusals_total", "Calls that were turned away.");
  Family<Counter>& reduced = Counters("tenfold_reduced_bytes_total", "Input of reductions.");
  Family<Counter>& transferred =
      Counters("tenfold_transferred_bytes_total", "Elements that were received, sent or loaded.");
  Family<Histogram>& call_times =
      Histograms("tenfold_call_duration_seconds", "Time in a call's handler.");
  Family<Histogram>& queue_times =
      Histograms("tenfold_queue_duration_seconds", "Time that a reduction waited for its turn.");
  Family<Histogram>& kernel_times =
      Histograms("tenfold_kernel_duration_seconds", "Time that a reduction then ran.");
  Counter& refused_token = refusals.Add({{"tenant", NameOf(nullptr)}, {"reason", "token"}});
  std::map<const Tenant*, TenantSeries> by_tenant = {};

  // Looking a series up by its labels would take longer than a small reduction.
  std::mutex mutex = {};
  std::map<std::tuple<const char*, const Tenant*, WorkLabels, absl::StatusCode>, CallSeries>
      by_call = {};
  std::map<std::tuple<const char*, const Tenant*, WorkLabels>, KernelSeries> by_kernel = {};

  std::shared_ptr<prometheus::Collectable> readings = {};
  std::unique_ptr<Endpoint> endpoint = {};
};

Metrics::Metrics(const Devices& devices, const Tenants& tenants)
    : state_(new State{devices, tenants}) {
  // These start at zero, or Prometheus would not see their first increase.
  for (const Tenant& tenant : tenants.all()) {
    const auto add = [&](Family<Counter>& family, const char* label, const char* value) {
      return &family.Add({{"tenant", tenant.name}, {label, value}});
    };
    state_->by_tenant[&tenant] = {
        add(state_->transferred, "direction", "in"), add(state_->transferred, "direction", "out"),
        add(state_->transferred, "direction", "load"), add(state_->refusals, "reason", "memory"),
        add(state_->refusals, "reason", "queue")};
  }
}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Expose(const std::string& address, const std::string& version,
                                    const std::string& grpc_version) {
  state_->readings = MakeReadings(state_->devices, state_->tenants, version, grpc_version);
  const auto metrics = [&state = *state_] {
    const prometheus::TextSerializer serializer;
    return serializer.Serialize(state.registry->Collect()) +
           serializer.Serialize(state.readings->Collect());
  };
  TENFOLD_ASSIGN_OR_RETURN(state_->endpoint, Endpoint::Start(address, metrics));
  return state_->endpoint->port();
}

void Metrics::Record(const CallRecord& call, absl::StatusCode code, double seconds) {
  if (code == absl::StatusCode::kUnauthenticated) state_->refused_token.Increment();
  if (call.tenant != nullptr) {
    const State::TenantSeries& tenant = state_->by_tenant.at(call.tenant);
    tenant.received->Increment(static_cast<double>(call.bytes_received));
    tenant.sent->Increment(static_cast<double>(call.bytes_sent));
    tenant.loaded->Increment(static_cast<double>(call.bytes_loaded));
    if (code == absl::StatusCode::kResourceExhausted) {
      (call.found_queue_full ? tenant.refused_queue : tenant.refused_memory)->Increment();
    }
  }
  const std::lock_guard lock(state_->mutex);
  State::CallSeries& series = state_->by_call[{call.method, call.tenant, call.work, code}];
  if (series.count == nullptr) {
    series = {&state_->calls.Add({{"method", call.method},
                                  {"code", absl::StatusCodeToString(code)},
                                  {"tenant", NameOf(call.tenant)}}),
              AddTimes(state_->call_times, With({{"method", call.method}}, call.work))};
  }
  series.count->Increment();
  series.seconds->Observe(seconds);
}

void Metrics::Record(const KernelRecord& kernel) {
  const std::lock_guard lock(state_->mutex);
  State::KernelSeries& series = state_->by_kernel[{kernel.pass, kernel.tenant, kernel.work}];
  if (series.bytes == nullptr) {
    Labels labels = With({{"pass", kernel.pass}}, kernel.work);
    series.queue_seconds = AddTimes(state_->queue_times, labels);
    series.kernel_seconds = AddTimes(state_->kernel_times, labels);
    labels["tenant"] = NameOf(kernel.tenant);
    series.bytes = &state_->reduced.Add(labels);
  }
  series.bytes->Increment(static_cast<double>(kernel.bytes));
  series.queue_seconds->Observe(kernel.queue_seconds);
  series.kernel_seconds->Observe(kernel.kernel_seconds);
}

}  // namespace tenfold::server
