// The order statistics on slices of every length, and on data that defeats a careless selection.

#include <cmath>

#include "tests/kernels/oracle.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;

std::vector<Op> Selections() {
  return {{"median"},
          {"nanmedian"},
          {"median_value"},
          {.name = "kthvalue", .k = 7},
          {.name = "nanquantile", .q = {0.999, 0, 0.3, 1}}};
}

// Each gives element i of n.
using Pattern = Exact (*)(int64_t i, int64_t n, std::mt19937& random);
const std::vector<Pattern>& Patterns() {
  static const std::vector<Pattern> patterns = {
      [](int64_t, int64_t, std::mt19937& r) -> Exact { return std::normal_distribution<>()(r); },
      [](int64_t i, int64_t, std::mt19937&) -> Exact { return i; },
      [](int64_t i, int64_t, std::mt19937&) -> Exact { return -i; },
      [](int64_t i, int64_t, std::mt19937&) -> Exact { return i % 2 == 0 ? 0.0 : -0.0; },
      [](int64_t i, int64_t n, std::mt19937&) -> Exact { return i < n / 2 ? 1 : 2; },
      [](int64_t, int64_t, std::mt19937& r) -> Exact {
        return r() % 20 == 0 ? r() % 999 - 500.0 : 0;
      },
      [](int64_t i, int64_t, std::mt19937&) -> Exact { return i % 64; },
      [](int64_t, int64_t, std::mt19937& r) -> Exact { return r() % 10 == 0 ? r() % 5000 : NAN; },
      // Too few numbers for a sample to see.
      [](int64_t i, int64_t n, std::mt19937&) -> Exact { return i > n - 12 ? i : NAN; },
      [](int64_t i, int64_t n, std::mt19937& r) -> Exact { return i == n / 3 ? NAN : r() % 5000; }};
  return patterns;
}

// Rows or columns of `length`, each filled by the next pattern.
Array Slices(DType dtype, int64_t slices, int64_t length, bool columns, size_t first_pattern,
             std::mt19937& random) {
  const Dims shape = {slices, length};
  return Array(dtype, columns ? Layout::ColumnMajor(shape) : Layout::RowMajor(shape))
      .Fill([&](int64_t i) {
        return Patterns()[(first_pattern + i / length) % Patterns().size()](i % length, length,
                                                                            random);
      });
}

TENFOLD_ON_EVERY_TARGET(Order);

TEST_P(Order, EveryPatternAtEveryLength) {
  for (const int64_t length : {7, 32, 33, 48, 49, 256, 257, 2500, 17000}) {
    for (const bool columns : {false, true}) {
      const Array x = Slices(columns ? kFloat64 : kFloat32, 10, length, columns, 0, random_);
      for (const Op& op : Selections()) ASSERT_TRUE(IsRight({x, {{op}, {1}}}));
      ASSERT_TRUE(IsRight({x, {{{"mode"}}, {1}}}));
    }
  }
}

TEST_P(Order, SlicesThatThreadsShare) {
  for (size_t pattern = 0; pattern < Patterns().size(); pattern += 2) {
    const Array x =
        Slices(pattern == 4 ? kFloat64 : kFloat32, 2, 263'001, pattern % 4 == 0, pattern, random_);
    ASSERT_TRUE(IsRight({x, {Selections(), {1}}}));
    ASSERT_TRUE(IsRight({x, {{{"mode"}}, {1}}}));
  }
}

TEST_P(Order, ALongMaskedSliceOverPermutedDims) {
  const Layout permuted = Must(Layout::RowMajor({67, 61, 71}).Permute({2, 0, 1}));
  Case c{Random(kBFloat16, permuted, random_), {.ops = Selections(), .abs = true}};
  c.operands = {.where = Random(kBool, Dims{71, 1, 61}, random_), .minus = Vector(kFloat32, {0.5})};
  ASSERT_TRUE(IsRight(c));
}

// The largest integers have the keys that stand for NaN and for masked elements among floats.
TEST_P(Order, MaskedIntegersAtTheirLimit) {
  for (const int64_t length : {9, 700, 270'000}) {
    for (const auto& [dtype, highest] : {std::pair{kInt64, 0x1p63L - 1}, {kUInt64, 0x1p64L - 1}}) {
      Case c{Array(dtype, Dims{length}).Fill([top = highest](int64_t i) {
               return top - (i % 4 == 1);
             }),
             {}};
      c.operands.where = Array(kBool, Dims{length}).Fill([](int64_t i) { return i % 3 != 0; });
      for (const char* op : {"median", "mode"}) {
        c.reduction.ops = {{op}};
        ASSERT_TRUE(IsRight(c));
      }
    }
  }
}

TEST_P(Order, ManyQuantiles) {
  for (const auto& [length, count] : {std::pair{3, 100}, {900, 9}, {20'000, 40}, {263'001, 9}}) {
    Op op{"quantile"};
    for (int i = 0; i < count; ++i) op.q.push_back(i * 7 % count / (count - 1.0));
    ASSERT_TRUE(
        IsRight({Random(length == 3 ? kBFloat16 : kFloat32, Dims{length}, random_), {{op}}}));
  }
}

TEST_P(Order, BesideStreamingOps) {
  const std::vector<Op> ops = {{"var"},  {"nanmedian_value"}, {"amax"},
                               {"mode"}, {"median_value"},    {"min"}};
  for (const Dims& dims : {Dims{0}, {1}, {0, 1}}) {
    ASSERT_TRUE(IsRight({Random(kFloat32, Dims{90, 13}, random_), {ops, dims}}));
  }
}

TEST_P(Order, BadRanksAreNamed) {
  const auto refusal = [](const Op& op, int64_t length = 3) {
    return Results({Array(kFloat32, Dims{length}), {{op}}});
  };
  EXPECT_TRUE(IsInvalid(refusal({.name = "kthvalue", .k = 4}), "k is 4, but a slice has only 3"));
  EXPECT_TRUE(IsInvalid(refusal({.name = "kthvalue", .k = 0}), "from 1"));
  EXPECT_TRUE(IsInvalid(refusal({"kthvalue"}), "needs k"));
  EXPECT_TRUE(IsInvalid(refusal({.name = "quantile", .q = {0.5, 1.5}}), "not 1.5"));
  EXPECT_TRUE(IsInvalid(refusal({.name = "quantile", .q = {NAN}}), "not nan"));
  EXPECT_TRUE(
      IsInvalid(refusal({.name = "quantile", .q = {0}, .interpolation = "cubic"}), "cubic"));
  EXPECT_TRUE(IsInvalid(refusal({"median"}, 0), "size 0"));
}

}  // namespace
}  // namespace tenfold::test
