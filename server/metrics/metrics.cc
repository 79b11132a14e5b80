#include "tenfold/server/metrics/metrics.h"

#include <map>
#include <mutex>

#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "tenfold/core/status.h"

namespace tenfold::server {

struct Metrics::State : prometheus::Collectable {
  struct CallSeries {
    prometheus::Counter* count;
    prometheus::Histogram* seconds;
  };

  State(const Allocator& allocator, const Tenants& tenants)
      : allocator(allocator), tenants(tenants) {}

  prometheus::Gauge& AddGauge(const char* name, const char* help,
                              const prometheus::Labels& labels = {}) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels);
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    const Allocator::Usage usage = allocator.usage();
    used.Set(static_cast<double>(usage.used));
    pooled.Set(static_cast<double>(usage.pooled));
    limit.Set(static_cast<double>(usage.limit));
    int64_t handle_count = 0;
    int64_t name_count = 0;
    for (const Tenant& tenant : tenants.all()) {
      handle_count += tenant.store.handle_count();
      name_count += tenant.store.name_count();
    }
    handles.Set(static_cast<double>(handle_count));
    names.Set(static_cast<double>(name_count));
    return registry.Collect();
  }

  const Allocator& allocator;
  const Tenants& tenants;
  prometheus::Registry registry;
  prometheus::Gauge& used =
      AddGauge("tenfold_memory_used_bytes", "Tensors, states, scratch, handles and messages.");
  prometheus::Gauge& pooled = AddGauge("tenfold_memory_pooled_bytes", "Freed, and kept for reuse.");
  prometheus::Gauge& limit = AddGauge("tenfold_memory_limit_bytes", "The budget for both.");
  prometheus::Gauge& handles = AddGauge("tenfold_handles", "Handles that are not yet released.");
  prometheus::Gauge& names = AddGauge("tenfold_named_tensors", "Tensors kept by name.");
  prometheus::Family<prometheus::Counter>& calls = prometheus::BuildCounter()
                                                       .Name("tenfold_calls_total")
                                                       .Help("Finished calls.")
                                                       .Register(registry);
  prometheus::Family<prometheus::Histogram>& durations =
      prometheus::BuildHistogram()
          .Name("tenfold_call_duration_seconds")
          .Help("Time spent in a call's handler.")
          .Register(registry);

  // Looking a series up by its labels would take longer than a small reduction.
  std::mutex mutex;
  std::map<std::pair<const char*, absl::StatusCode>, CallSeries> series;
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics(const Allocator& allocator, const Tenants& tenants, const std::string& version)
    : state_(std::make_shared<State>(allocator, tenants)) {
  state_->AddGauge("tenfold_build_info", "Always 1.", {{"version", version}}).Set(1);
}

// A scrape in progress shares the state, and must not be the one to stop its own thread.
Metrics::~Metrics() { state_->exposer.reset(); }

absl::StatusOr<int> Metrics::Expose(const std::string& address) {
  try {
    state_->exposer = std::make_unique<prometheus::Exposer>(address, /*num_threads=*/1);
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", Quote(address), "; is the port in use?"));
  }
  state_->exposer->RegisterCollectable(state_);
  return state_->exposer->GetListeningPorts().front();
}

void Metrics::RecordCall(const char* method, absl::StatusCode code, double seconds) {
  const std::lock_guard lock(state_->mutex);
  State::CallSeries& series = state_->series[{method, code}];
  if (series.count == nullptr) {
    const prometheus::Histogram::BucketBoundaries buckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                                             0.1,  0.3,  1,    3,    10,   30};
    series = {&state_->calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}),
              &state_->durations.Add({{"method", method}}, buckets)};
  }
  series.count->Increment();
  series.seconds->Observe(seconds);
}

}  // namespace tenfold::server
