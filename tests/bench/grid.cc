#include "tests/bench/grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace tenfold::bench {
namespace {

Geometry Draw(int64_t elements, bool permuted, std::mt19937& random) {
  Geometry g{"fresh", Dims(2 + random() % 3), {}};
  // Sizes are spread evenly on a log scale; one takes up the rest.
  std::uniform_real_distribution<double> exponent(
      1, std::log2(elements) / static_cast<double>(g.shape.size()) + 1);
  for (int64_t& size : g.shape) size = std::llround(std::exp2(exponent(random)));
  int64_t& rest = g.shape[random() % g.shape.size()];
  rest = std::max<int64_t>(1, elements / (ElementCount(g.shape) / rest));
  const auto subset = 1 + random() % ((1U << g.shape.size()) - 2);
  for (int64_t d = 0; d < std::ssize(g.shape); ++d) {
    if ((subset >> d & 1) != 0) g.dims.push_back(d);
  }
  if (permuted) {
    g.order.resize(g.shape.size());
    std::iota(g.order.begin(), g.order.end(), 0);
    std::shuffle(g.order.begin(), g.order.end(), random);
  }
  return g;
}

}  // namespace

std::vector<Geometry> Geometries(int64_t elements, int fresh, uint32_t seed) {
  const auto rest = [&](int64_t others) { return std::max<int64_t>(1, elements / others); };
  std::vector<Geometry> geometries = {{"all", {elements}, {0}},
                                      {"rows", {rest(4096), 4096}, {1}},
                                      {"cols", {rest(4096), 4096}, {0}},
                                      {"short", {rest(8), 8}, {1}},
                                      {"tall", {rest(3), 3}, {0}},
                                      {"nchw", {rest(1 << 18), 64, 64, 64}, {0, 2, 3}},
                                      {"mid", {rest(1 << 19), 512, 1024}, {1}}};
  std::mt19937 random(seed);
  for (int i = 0; i < fresh; ++i) {
    geometries.push_back(Draw(elements, i % 2 == 1, random));
    geometries.back().name += std::to_string(i + 1);
  }
  return geometries;
}

const std::vector<Workload>& Workloads() {
  constexpr DType kF32 = DType::kFloat32;
  static const std::vector<Workload> workloads = {
      {"sum", {{"sum"}}},
      {"var", {{"var"}}},
      {"norm", {{"norm"}}},
      {"amax", {{"amax"}}},
      {"argmax", {{"argmax"}}},
      {"four", {{"mean"}, {"var"}, {"amin"}, {"amax"}}},
      {"logsumexp", {{"logsumexp"}}},
      {"sum-backward", {{"sum"}}, true},
      {"var-backward", {{"var"}}, true},
      {"norm-backward", {{"norm"}}, true},
      {"amax-backward", {{"amax"}}, true},
      {"max-backward", {{"max"}}, true},
      {"four-backward", {{"mean"}, {"var"}, {"amin"}, {"amax"}}, true},
      {"logsumexp-backward", {{"logsumexp"}}, true},
      {"weighted-masked-mean", {{"mean"}}, false, kF32, Data::kNormal, true},
      {"prod", {{"prod"}}, false, kF32, Data::kNearOne},
      {"prod-backward", {{"prod"}}, true, kF32, Data::kNearOne},
      {"nanmean", {{"nanmean"}}, false, kF32, Data::kWithNans},
      {"float64-sum", {{"sum"}}, false, DType::kFloat64},
      {"float64-var", {{"var"}}, false, DType::kFloat64},
      {"float16-sum", {{"sum"}}, false, DType::kFloat16},
      {"3-norm", {{"norm", {}, 3}}},
      {"bfloat16-var", {{"var"}}, false, DType::kBFloat16},
      {"uint8-sum", {{"sum"}}, false, DType::kUInt8, Data::kBytes},
  };
  return workloads;
}

}  // namespace tenfold::bench
