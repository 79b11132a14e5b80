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

std::vector<Geometry> Geometries(int64_t elements, uint32_t seed, int fresh, bool round) {
  std::mt19937 random(seed);
  // Evenly on a log scale. Real sizes are seldom whole vectors, and so these never are.
  const auto size = [&](double low, double high) {
    std::uniform_real_distribution<double> exponent(std::log(low), std::log(high));
    const int64_t drawn = std::llround(std::exp(exponent(random)));
    return drawn % 8 == 0 ? drawn + 1 : drawn;
  };
  const auto rest = [&](int64_t others) { return std::max<int64_t>(1, elements / others); };
  const int64_t row = size(700, 6000);
  const int64_t column = size(700, 6000);
  const int64_t few = size(5, 15);
  const int64_t narrow = size(3, 7);
  const int64_t channels = size(20, 100);
  const int64_t side = size(28, 70);
  const int64_t images = rest(channels * side * side);
  const int64_t middle = size(150, 700);
  const int64_t inner = size(150, 700);
  std::vector<Geometry> geometries = {{"all", {elements - size(1000, 2000)}, {0}},
                                      {"rows", {rest(row), row}, {1}},
                                      {"cols", {rest(column), column}, {0}},
                                      {"short", {rest(few), few}, {1}},
                                      {"tall", {rest(narrow), narrow}, {0}},
                                      {"nchw", {images, channels, side, side}, {0, 2, 3}},
                                      {"nhwc", {images, side, side, channels}, {0, 1, 2}},
                                      {"mid", {rest(middle * inner), middle, inner}, {1}}};
  for (int i = 0; i < fresh; ++i) {
    geometries.push_back(Draw(elements, i % 2 == 1, random));
    geometries.back().name += std::to_string(i + 1);
  }
  if (round) {
    geometries.push_back({"round-rows", {rest(4096), 4096}, {1}});
    geometries.push_back({"round-cols", {rest(4096), 4096}, {0}});
    geometries.push_back({"round-short", {rest(8), 8}, {1}});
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
