#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/kernels/harness.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using testing::ElementsAre;
using enum DType;

TENFOLD_ON_EVERY_TARGET(Histograms);

// Tries every bin for every element.
std::vector<Exact> CountsByRule(const Case& c, const std::vector<Exact>& edges) {
  const Dims& shape = c.input.shape();
  const std::vector<Exact> mask = Expanded(c.operands.where, shape, 1);
  const std::vector<Exact> minus = Expanded(c.operands.minus, shape, 0);
  const std::vector<Exact> values = c.input.Values();
  const size_t bins = edges.size() - 1;
  const auto kept = [&](size_t d) {
    return !c.reduction.dims.empty() && std::ranges::count(c.reduction.dims, d) == 0;
  };
  size_t results = 1;
  for (size_t d = 0; d < shape.size(); ++d) results *= kept(d) ? shape[d] : 1;
  std::vector<Exact> counts(results * bins);
  Dims index(shape.size());
  for (size_t i = 0; i < values.size(); ++i, Advance(index, shape)) {
    int64_t result = 0;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (kept(d)) result = result * shape[d] + index[d];
    }
    double x = static_cast<double>(values[i]) - static_cast<double>(minus[i]);
    if (c.reduction.abs) x = std::abs(x);
    if (c.reduction.dtype) x = static_cast<double>(RoundTo(*c.reduction.dtype, x));
    for (size_t b = 0; b < bins && mask[i] != 0; ++b) {
      const bool inside = x >= edges[b] && (b + 1 < bins ? x < edges[b + 1] : x <= edges[b + 1]);
      counts[result * bins + b] += inside ? 1 : 0;
    }
  }
  return counts;
}

void ExpectRight(Case c) {
  const std::vector<Op> ops = {
      {.name = "histogram", .bins = 7},
      {.name = "histogram", .bins = 12, .range = {-3, 3}},
      {.name = "histogram", .edges = {-HUGE_VAL, -1, 0.1, 0.5, 0.5, 2, 2.5}}};
  for (const Op& op : ops) {
    c.reduction.ops = {op};
    const std::vector<Array> results = Must(Results(c));
    const std::vector<Exact> counts = results[0].Values();
    ASSERT_EQ(counts, CountsByRule(c, results[1].Values())) << ToString(c);
    if (op.bins == 7) {
      const std::vector<Exact> all = CountsByRule(c, {-HUGE_VAL, HUGE_VAL});
      ASSERT_EQ(std::reduce(counts.begin(), counts.end()), std::reduce(all.begin(), all.end()));
    }
  }
}

TEST_P(Histograms, CountEverySubsetOfDimsOfEveryView) {
  const Array x = Random(kFloat32, Dims{3, 37, 2, 5}, random_);
  const Layout& layout = x.ref.layout;
  for (const Layout& view : {layout, Must(layout.Permute({2, 0, 3, 1})),
                             Must(layout.Slice(1, 1, 30, 2)), Must(layout.Slice(0, 0, 0, 1))}) {
    for (int subset = 0; subset < 16; ++subset) {
      Case c{x.View(view)};
      for (int d = 0; d < 4; ++d) {
        if ((subset >> d & 1) != 0) c.reduction.dims.push_back(d);
      }
      ExpectRight(c);
    }
  }
}

TEST_P(Histograms, TakeEveryDTypeAndOperand) {
  for (int number = 1; number <= kDTypeCount; ++number) {
    Case c{Random(static_cast<DType>(number), Dims{6, 70}, random_), {.dims = {1}}};
    ExpectRight(c);
    c.operands.where = Random(kBool, Dims{70}, random_);
    c.reduction.abs = true;
    ExpectRight(c);
    c.operands.minus = Random(kFloat64, Dims{6, 1}, random_);
    if (!IsFloating(c.input.ref.dtype)) c.reduction.dtype = kFloat16;
    ExpectRight(c);
  }
}

TEST_P(Histograms, ShareLongSlicesAmongThreads) {
  for (const auto& [shape, dim] :
       {std::pair(Dims{2, 150'001}, 1), {{90'001, 3}, 0}, {{600, 601}, 0}}) {
    if (GetParam().emulated && shape[0] == 600) continue;
    ExpectRight({Random(kFloat32, shape, random_), {.dims = {dim}}});
  }
}

TEST_P(Histograms, PlaceTheNeighboursOfEveryEdge) {
  for (const int64_t bins : {1, 10, 4999}) {
    const std::vector<double> edges = EqualEdges(-0.3, 0.7, bins);
    std::vector<Exact> values = {NAN, HUGE_VAL, -HUGE_VAL, 1e308, -1e308};
    for (const double edge : edges) {
      values.insert(values.end(), {std::nextafter(edge, -1.0), edge, std::nextafter(edge, 1.0)});
    }
    std::vector<Exact> expected(bins, 3);
    expected.back() += 1;
    const Case c{Vector(kFloat64, values), {{{.name = "histogram", .edges = edges}}}};
    EXPECT_EQ(Must(Results(c))[0].Values(), expected);
  }
}

TEST_P(Histograms, CountTheEndsOfARangeAsTheirDTypeRoundsThem) {
  const Op ranged{.name = "histogram", .bins = 2, .range = {-0.1, 0.1}};
  const Op listed{.name = "histogram", .edges = {-0.1, 0, 0.1}};
  const Op ends{.name = "approx_quantile", .q = {0, 1}, .bins = 2, .range = {-0.1, 0.1}};
  const std::vector<Exact> values = {-0.1, -0.1, 0.05, 0.1, 0.1, 0.12, -0.12};
  for (const DType dtype : {kFloat64, kFloat32, kFloat16, kBFloat16, kFloat8E4M3}) {
    for (const Case& c : {Case{Vector(dtype, values), {{ranged}}},
                          Case{Vector(kFloat64, values), {.ops = {ranged}, .dtype = dtype}}}) {
      for (const auto& results : {Must(Results(c)), Must(FinishStates(c, States(c)))}) {
        EXPECT_THAT(results[0].Values(), ElementsAre(2, 3)) << ToString(c);
        EXPECT_THAT(results[1].Values(), ElementsAre(-0.1, 0, 0.1));
      }
    }
  }
  const Array x = Vector(kFloat32, {-0.1, 0.1});
  const std::vector<Array> results = Must(Results({x, {{listed, ranged, ends}}}));
  EXPECT_THAT(results[0].Values(), ElementsAre(0, 0));  // Edges are exact, as in NumPy.
  EXPECT_THAT(results[2].Values(), ElementsAre(1, 1));
  EXPECT_THAT(results[4].Values(), ElementsAre(-0.05, 0.05));
  const Op beyond{.name = "histogram", .bins = 1, .range = {0, 1e6}};
  EXPECT_THAT(Must(Results({Vector(kFloat16, {HUGE_VAL}), {{beyond}}}))[0].Values(),
              ElementsAre(0));
}

TEST_P(Histograms, SpanTheirInputAsNumPysDo) {
  const auto edges = [](DType dtype, const std::vector<Exact>& values) {
    return Must(Results({Vector(dtype, values), {{{.name = "histogram", .bins = 2}}}}))[1].Values();
  };
  EXPECT_THAT(edges(kInt64, {3, 3}), ElementsAre(2.5, 3, 3.5));
  EXPECT_THAT(edges(kFloat32, {NAN}), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(edges(kFloat32, {4, NAN, -2}), ElementsAre(-2, 1, 4));
  EXPECT_THAT(edges(kFloat64, {-1e308, 1e308}), ElementsAre(-1e308, 0, 1e308));
  EXPECT_TRUE(
      IsInvalid(Results({Vector(kFloat32, {1, HUGE_VAL}), {{{"histogram"}}}}), "give a range"));
}

TEST_P(Histograms, MergeBesideOtherOpsAndGiveQuantilesWithinABin) {
  const Op binned{
      .name = "approx_quantile", .q = {0, 0.3, 0.999, 1}, .bins = 400, .range = {-10, 10}};
  const Array x = Random(kFloat32, Dims{900, 3}, random_);
  const Case whole{x, {{binned, {"amax"}, {.name = "histogram", .edges = {0, 1, 9}}}, {0}}};
  std::vector<Array> states;
  for (const auto& [start, stop] : {std::pair(0, 1), {1, 1 + 700}, {701, 900}}) {
    states.push_back(
        States({x.View(Must(x.ref.layout.Slice(0, start, stop, 1))), whole.reduction}));
  }
  const std::vector<Array> merged = Must(FinishStates(whole, MergeStates(whole, states)));
  const std::vector<Array> direct = Must(Results(whole));
  for (size_t i = 0; i < direct.size(); ++i) EXPECT_EQ(merged[i].Values(), direct[i].Values());
  const Case exact{x, {{{.name = "quantile", .q = binned.q}}, {0}}};
  const std::vector<Exact> truths = Must(Results(exact))[0].Values();
  for (size_t i = 0; i < truths.size(); ++i)
    EXPECT_LE(std::abs(merged[0].Values()[i] - truths[i]), 0.05);
}

TEST_P(Histograms, GiveInfiniteQuantilesOutsideTheirEdges) {
  const Op op{.name = "approx_quantile", .q = {0, 0.5, 0.75, 1}, .edges = {0, 4}};
  EXPECT_THAT(Must(Results({Vector(kFloat32, {-1, NAN, 1, 7}), {{op}}}))[0].Values(),
              ElementsAre(-HUGE_VAL, 2, HUGE_VAL, HUGE_VAL));
  EXPECT_THAT(Must(Results({Vector(kFloat32, {-5, 5}), {{op}}}))[0].Values(),
              ElementsAre(-HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL));
  const Op automatic{.name = "approx_quantile", .q = {0, 1}, .bins = 10};
  EXPECT_THAT(Must(Results({Vector(kFloat32, {2, 2}), {{automatic}}}))[0].Values(),
              ElementsAre(2, 2));
  EXPECT_TRUE(std::isnan(Must(Results({Vector(kFloat32, {NAN}), {{op}}}))[0].Values()[0]));
}

}  // namespace
}  // namespace tenfold::test
