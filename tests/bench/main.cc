// Times reductions through the C++ SDK on a private server, beside the limit of this machine.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "tenfold/client.h"
#include "tenfold/local_server.h"
#include "tests/bench/grid.h"
#include "tests/bench/limit.h"
#include "tests/bench/timing.h"
#include "tests/bench/wire.h"
#include "tests/support/reference.h"

ABSL_FLAG(int64_t, mib, 256, "The size of each input");
ABSL_FLAG(int, runs, 15, "Timed runs per cell");
ABSL_FLAG(
    int64_t, check_up_to, 1 << 22,
    "Hold one slice of each timed result to the reference, if it has at most this many elements");
ABSL_FLAG(uint32_t, seed, 0, "Of the shapes; 0 draws one");
ABSL_FLAG(int, fresh, 2, "Layouts to draw, besides the eight");
ABSL_FLAG(bool, round, false, "Add layouts whose sizes are powers of two");
ABSL_FLAG(std::vector<std::string>, only, {}, "Names of workloads to run; by default all");
ABSL_FLAG(std::string, wire, "", "Time calls to the server at this address, and nothing else");
ABSL_FLAG(bool, print_layouts, false, "Print the float32 layouts as JSON, and time nothing");

namespace tenfold::bench {
namespace {

struct Cell {
  std::string workload, geometry;
  double seconds, limit;

  double share() const { return limit / seconds; }
};

// Random elements. They repeat with a long, prime period, which makes them quick to upload.
Tensor MakeTensor(const Client& client, DType dtype, Data data, int64_t count,
                  bool positive = false) {
  constexpr int64_t kPeriod = 1'000'003;
  std::mt19937 random(static_cast<int>(dtype) + (positive ? 100 : 0));
  std::normal_distribution<double> normal;
  const test::Array period = test::Array(dtype, Dims{kPeriod}).Fill([&](int64_t) -> test::Exact {
    if (data == Data::kBytes) return random() % (dtype == DType::kBool ? 4 : 256);
    if (data == Data::kWithNans && random() % 20 == 0) return NAN;
    const double x = normal(random);
    if (data == Data::kNearOne) return std::copysign(1 + normal(random) * 1e-5, x);
    return positive ? std::abs(x) : x;
  });
  const int64_t bytes = kPeriod * SizeOf(dtype);
  const auto read = [&](int64_t offset, std::span<char> chunk) {
    for (int64_t done = 0; done < std::ssize(chunk);) {
      const int64_t at = (offset + done) % bytes;
      const int64_t length = std::min(bytes - at, std::ssize(chunk) - done);
      std::memcpy(chunk.data() + done, period.ref.storage + at, length);
      done += length;
    }
    return absl::OkStatus();
  };
  return client.UploadFrom({dtype, {count}}, read).value();
}

Tensor Shaped(const Tensor& flat, const Geometry& g) {
  const Tensor stored = flat.AsStrided(Layout::RowMajor(g.shape)).value();
  return g.order.empty() ? stored : stored.Permute(g.order).value();
}

// The elements that go into the last result.
std::vector<test::Exact> LastSlice(const Tensor& tensor, const Dims& dims) {
  Layout layout = tensor.layout();
  for (int64_t d = layout.rank() - 1; d >= 0; --d) {
    if (!std::ranges::contains(dims, d)) layout = layout.Select(d, -1).value();
  }
  return tensor.AsStrided(layout).value().Download().value().As<test::Exact>();
}

// Holds one slice of what was timed to the reference, and ends the run if it is wrong.
void Check(const Workload& w, const Tensor& x, const Operands& operands, const Dims& dims,
           const std::vector<Tensor>& timed) {
  const std::vector<test::Exact> values = LastSlice(x, dims);
  const auto weights = operands.weights ? LastSlice(*operands.weights, dims) : decltype(values)();
  const auto mask = operands.where ? LastSlice(*operands.where, dims) : decltype(values)();
  std::vector<test::Member> slice;
  slice.reserve(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (mask.empty() || mask[i] != 0)
      slice.push_back({values[i], weights.empty() ? 1 : weights[i], i});
  }
  std::vector<test::Exact> gradient = w.backward ? LastSlice(timed[0], dims) : decltype(gradient)();
  test::Exact allowed = 0;
  bool right = true;
  for (size_t i = 0; i < w.ops.size(); ++i) {
    const test::Truth truth = test::Evaluate(w.ops[i], slice)[0];
    if (!w.backward) {
      const test::Exact error = std::abs(LastSlice(timed[i], {})[0] - truth.value);
      right &= error <= test::ValueTolerance(truth, timed[i].dtype(), std::ssize(slice));
      continue;
    }
    test::Exact largest = 0;
    for (size_t m = 0; m < gradient.size(); ++m) {
      gradient[m] -= truth.gradient[m];
      largest = std::max(largest, std::abs(truth.gradient[m]));
    }
    allowed += test::GradientTolerance(truth, largest, x.dtype(), std::ssize(slice));
  }
  right &= std::ranges::all_of(gradient, [&](test::Exact e) { return std::abs(e) <= allowed; });
  if (!right) throw std::runtime_error(w.name + " gave a wrong result on " + ToString(x.type()));
}

Cell Measure(const Client& client, const Workload& w, const Geometry& g, const Tensor& x,
             const Operands& operands, Limit& limit) {
  const Reduction reduction{w.ops, g.dims};
  const Forward forward = x.ReduceForBackward(reduction, operands).value();
  int64_t result_bytes = 0;
  Gradients gradients;
  for (const Tensor& result : forward.results()) {
    result_bytes += result.type().bytes();
    std::optional<Tensor>& gradient = gradients.emplace_back();
    if (!w.backward || !IsFloating(result.dtype())) continue;
    gradient =
        client
            .Upload(HostTensor::Of(result.shape(), std::vector<float>(result.layout().count(), 1)))
            .value();
  }
  // The gradients of sum and of max's one index do not depend on the elements.
  const bool reads_input = !w.backward || (w.ops[0].name != "sum" && w.ops[0].name != "max");
  const int64_t input_bytes = x.type().bytes() + (w.operands ? x.layout().count() * 5 : 0);
  const int64_t read = (reads_input ? input_bytes : 0) + (w.backward ? result_bytes : 0);
  const int64_t written = w.backward ? input_bytes : result_bytes;

  std::vector<Tensor> results;
  const auto run = [&] {
    results.clear();
    results = w.backward ? std::vector{forward.Backward(gradients).value()}
                         : x.Reduce(reduction, operands).value();
  };
  std::vector<double> times;
  std::vector<double> limits;
  run();
  for (int i = 0; i < absl::GetFlag(FLAGS_runs); ++i) {
    limits.push_back(limit.Seconds(read, written));
    times.push_back(Time(run));
  }
  const int64_t slice = x.layout().count() / forward.results()[0].layout().count();
  if (slice <= absl::GetFlag(FLAGS_check_up_to)) Check(w, x, operands, g.dims, results);
  return {w.name, g.name, Median(times), Median(limits)};
}

void PrintLayouts(const std::vector<Geometry>& geometries) {
  const auto format = [](std::string* out, const Geometry& g) {
    absl::StrAppendFormat(out, R"(["%s", %s, %s, %s])", g.name, ToString(g.shape),
                          ToString(g.order), ToString(g.dims));
  };
  absl::PrintF("[%s]\n", absl::StrJoin(geometries, ",\n", format));
}

void Run() {
  if (!absl::GetFlag(FLAGS_wire).empty()) return MeasureWire(absl::GetFlag(FLAGS_wire));
  const int64_t bytes = absl::GetFlag(FLAGS_mib) << 20;
  const uint32_t seed =
      absl::GetFlag(FLAGS_seed) != 0 ? absl::GetFlag(FLAGS_seed) : std::random_device()();
  const auto geometries = [&](DType dtype) {
    return Geometries(bytes / SizeOf(dtype), seed, absl::GetFlag(FLAGS_fresh),
                      absl::GetFlag(FLAGS_round));
  };
  if (absl::GetFlag(FLAGS_print_layouts)) return PrintLayouts(geometries(DType::kFloat32));
  const auto server =
      LocalServer::Start(
          std::filesystem::read_symlink("/proc/self/exe").replace_filename("tenfold-server"),
          {"--devices=cpu"})
          .value();
  const Client client(server->address());
  const ServerInfo info = client.Info().value();
  // The smallest nchw, nhwc and mid may be larger than `bytes`.
  const int64_t capacity = std::max<int64_t>(bytes, 2 << 20);
  Limit limit(info.threads, 3 * capacity);

  absl::PrintF("%d MiB, %s, %d threads, seed %u. Median ms, and share of the limit.\n\n| |",
               bytes >> 20, info.simd, info.threads, seed);
  for (const Geometry& g : geometries(DType::kFloat32)) absl::PrintF(" %s |", g.name);
  absl::PrintF("\n|---|");
  for (size_t i = 0; i < geometries(DType::kFloat32).size(); ++i) absl::PrintF("---|");
  const std::vector<std::string> only = absl::GetFlag(FLAGS_only);
  const auto wanted = [&](const std::string& name) {
    return only.empty() || std::ranges::contains(only, name);
  };
  std::vector<Cell> cells;
  for (const Workload& w : Workloads()) {
    if (!wanted(w.name)) continue;
    const int64_t count = capacity / SizeOf(w.dtype);
    const Tensor flat = MakeTensor(client, w.dtype, w.data, count);
    Operands flat_operands;
    if (w.operands) {
      flat_operands = {
          MakeTensor(client, DType::kBool, Data::kBytes, count),
          MakeTensor(client, DType::kFloat32, Data::kNormal, count, /*positive=*/true)};
    }
    absl::PrintF("\n| %s |", w.name);
    for (const Geometry& g : geometries(w.dtype)) {
      Operands operands;
      if (flat_operands.where && flat_operands.weights) {
        operands = {Shaped(*flat_operands.where, g), Shaped(*flat_operands.weights, g)};
      }
      const Cell& cell =
          cells.emplace_back(Measure(client, w, g, Shaped(flat, g), operands, limit));
      absl::PrintF(" %.1f, %.0f%% |", 1e3 * cell.seconds, 100 * cell.share());
      std::fflush(stdout);
    }
  }
  absl::PrintF("\n\n");
  for (const Geometry& g : geometries(DType::kFloat32)) {
    absl::PrintF("%s in float32: %s%s over %s\n", g.name, ToString(g.shape),
                 g.order.empty() ? "" : " permuted by " + ToString(g.order), ToString(g.dims));
  }
  std::sort(cells.begin(), cells.end(),
            [](const Cell& a, const Cell& b) { return a.share() < b.share(); });
  cells.resize(std::min<size_t>(cells.size(), 10));
  absl::PrintF("\nWorst cells:\n");
  for (const Cell& cell : cells) {
    absl::PrintF("  %s on %s: %.2f ms, limit %.2f ms\n", cell.workload, cell.geometry,
                 1e3 * cell.seconds, 1e3 * cell.limit);
  }
}

}  // namespace
}  // namespace tenfold::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    tenfold::bench::Run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "\ntenfold-bench: %s\n", error.what());
    return 1;
  }
  return 0;
}
