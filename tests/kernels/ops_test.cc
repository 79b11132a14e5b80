// Every op against the reference, over shapes, views, dtypes and operands.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/kernels/draw.h"
#include "tests/kernels/oracle.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;

struct Geometry {
  Dims shape;
  Dims dims;
};

// Small, but between them they reach every access pattern, with tails.
const std::vector<Geometry>& Patterns() {
  static const std::vector<Geometry> patterns = {
      {{3, 301}, {1}}, {{19, 270}, {0}},    {{37, 8}, {1}},    {{35, 5}, {1}},
      {{277, 3}, {0}}, {{9, 7, 6}, {0, 2}}, {{11, 4, 3}, {1}}, {{1}, {}}};
  return patterns;
}

std::vector<Dims> Subsets(int64_t rank) {
  std::vector<Dims> subsets;
  for (int bits = rank == 0 ? 0 : 1; bits < 1 << rank; ++bits) {
    Dims& dims = subsets.emplace_back();
    for (int64_t d = 0; d < rank; ++d) {
      if ((bits >> d & 1) != 0) dims.push_back(d % 2 == 0 ? d : d - rank);
    }
  }
  return subsets;
}

// One op of each accumulator, to keep the sweeps over many shapes quick.
std::vector<Op> FusedOps() {
  return {{"sum"},  {"var_mean"}, {"norm"},      {"max"},
          {"amin"}, {"argmin"},   {"logsumexp"}, {"nanmean"}};
}

TENFOLD_ON_EVERY_TARGET(Ops);

TEST_P(Ops, EverySubsetOfDims) {
  for (const Dims& shape : {Dims{}, {7}, {3, 18}, {4, 1, 5}, {3, 5, 2, 7}}) {
    for (const Dims& dims : Subsets(static_cast<int64_t>(shape.size()))) {
      for (const DType dtype : {kFloat32, kFloat64}) {
        ASSERT_TRUE(IsRightForEveryOp(
            {Random(dtype, shape, random_), {.dims = dims, .keepdim = dtype == kFloat64}}));
      }
    }
  }
}

TEST_P(Ops, AwkwardLengths) {
  for (const int64_t n :
       {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 129, 257, 1031, 2053}) {
    const int64_t other = n < 200 ? 35 : 3;
    for (const Geometry& g :
         {Geometry{{n}, {0}}, {{other, n}, {1}}, {{other, n}, {0}}, {{n, 3}, {0}}}) {
      for (const DType dtype : {kFloat32, kFloat64}) {
        ASSERT_TRUE(IsRight({Random(dtype, g.shape, random_), {FusedOps(), g.dims}}));
      }
    }
  }
}

TEST_P(Ops, EveryDTypeOnEveryPattern) {
  for (int number = 1; number <= kDTypeCount; ++number) {
    for (const Geometry& g : Patterns()) {
      ASSERT_TRUE(IsRightForEveryOp({Random(DType(number), g.shape, random_), {.dims = g.dims}}));
    }
  }
}

TEST_P(Ops, RandomViews) {
  for (int round = 0; round < 120; ++round) {
    Dims shape(1 + random_() % 5);
    for (int64_t& size : shape) size = 1 + random_() % 5;
    shape[random_() % shape.size()] = 1 + random_() % (shape.size() < 4 ? 400 : 30);
    const std::vector<Dims> subsets = Subsets(static_cast<int64_t>(shape.size()));
    const DType dtype = std::array{kFloat32, kFloat64, kBFloat16}[round % 3];
    ASSERT_TRUE(IsRight({Random(dtype, RandomView(shape, random_), random_),
                         {FusedOps(), subsets[random_() % subsets.size()]}}));
  }
}

TEST_P(Ops, SpecialValues) {
  const std::vector<std::vector<Exact>> kinds = {
      {NAN}, {HUGE_VALL}, {-HUGE_VALL}, {0.0L, -0.0L}, {NAN, HUGE_VALL, -HUGE_VALL, 0}};
  for (const std::vector<Exact>& specials : kinds) {
    for (const Geometry& g : Patterns()) {
      const Array x =
          Random(std::array{kFloat32, kFloat64, kFloat16, kBFloat16, kFloat8E5M2}[random_() % 5],
                 g.shape, random_);
      Sprinkle(x, specials, std::array{1, 2, 12, 200}[random_() % 4], random_);
      ASSERT_TRUE(IsRightForEveryOp({x, {.dims = g.dims}}));
    }
  }
}

TEST_P(Ops, MagnitudesAtTheEndsOfTheRange) {
  const std::vector<std::pair<DType, Exact>> scales = {{kFloat32, 4e37L},
                                                       {kFloat32, 1e-41L},
                                                       {kFloat64, 2e307L},
                                                       {kFloat64, 1e-170L},
                                                       {kFloat64, 1e-315L}};
  for (const auto& scale : scales) {
    for (const Geometry& g : Patterns()) {
      const std::vector<Exact> values = Random(kFloat64, g.shape, random_).Values();
      const Array x = Array(scale.first, g.shape).Fill([&](int64_t i) {
        return values[i] * (i % 97 == 5 ? 1 : scale.second);
      });
      ASSERT_TRUE(IsRightForEveryOp({x, {.dims = g.dims}}));
    }
  }
}

TEST_P(Ops, SmallSpreadAroundALargeMean) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Geometry& g : Patterns()) {
      const Exact mean = dtype == kFloat32 ? 1e6 : 1e14;
      const Array x =
          Array(dtype, g.shape).Fill([&](int64_t) { return mean + random_() % 4 / 8.0; });
      ASSERT_TRUE(IsRight({x, {{{"var_mean"}, {"std"}, {"nanvar"}}, g.dims}}));
    }
  }
}

TEST_P(Ops, IntegersNearTheirLimits) {
  const std::vector<std::pair<DType, std::vector<Exact>>> limits = {
      {kInt8, {-128, 127}},
      {kUInt16, {65535}},
      {kInt32, {-0x1p31L, 0x1p31L - 1}},
      {kInt64, {-0x1p63L, 0x1p63L - 1, 0x1p53L + 1}},
      {kUInt64, {0x1p64L - 1, 0x1p63L, 0x1p63L + 1}}};
  for (const auto& [dtype, specials] : limits) {
    for (int round = 0; round < 30; ++round) {
      // At most two limits meet, so that the reference's 64 bits hold their sum where it fits.
      const Array x = Random(dtype, Dims{2}, random_);
      Sprinkle(x, specials, 2, random_);
      ASSERT_TRUE(IsRightForEveryOp({x, {.abs = round % 3 == 0}}));
    }
  }
}

TEST_P(Ops, Operands) {
  for (int operands = 1; operands < 16; ++operands) {
    for (const Geometry& g : Patterns()) {
      const DType dtype = std::array{kFloat32, kFloat64, kFloat16, kInt16, kInt64}[random_() % 5];
      const auto operand = [&](DType type) {
        const Dims shape = RandomBroadcast(g.shape, random_);
        return Random(type,
                      random_() % 2 == 0 ? Layout::RowMajor(shape) : RandomView(shape, random_),
                      random_);
      };
      Case c{Random(dtype, g.shape, random_), {.dims = g.dims, .abs = (operands & 8) != 0}};
      if (IsFloating(dtype) && random_() % 2 == 0) Sprinkle(c.input, {NAN}, 20, random_);
      if ((operands & 1) != 0) c.operands.where = operand(kBool);
      if ((operands & 2) != 0) {
        c.operands.weights =
            operand(std::array{kFloat32, kFloat64, kUInt8}[random_() % 3]).Fill([&](int64_t) {
              return random_() % 8 * 0.7;
            });
      }
      if ((operands & 4) != 0) c.operands.minus = operand(DType(1 + random_() % kDTypeCount));
      if ((operands & 6) != 0 && !IsFloating(dtype)) c.reduction.dtype = kFloat32;
      ASSERT_TRUE(IsRightForEveryOp(c));
    }
  }
}

TEST_P(Ops, WeightsOfAnyScaleAndSign) {
  for (const Geometry& g : Patterns()) {
    Case c{Random(kFloat32, g.shape, random_), {.dims = g.dims}};
    for (const Exact scale : {1e-300L, 1e300L}) {
      c.operands.weights =
          Array(kFloat64, g.shape).Fill([&](int64_t i) { return scale * (1 + i % 5); });
      ASSERT_TRUE(IsRightForEveryOp(c));
    }
    c.operands.weights = Random(kFloat32, g.shape, random_);
    c.reduction.ops = {{"sum"}, {"nansum"}};
    ASSERT_TRUE(IsRight(c));
  }
}

TEST_P(Ops, EveryFloat8Code) {
  for (const DType dtype : {kFloat8E4M3, kFloat8E5M2}) {
    const Array codes(dtype, Dims{256, 1});
    for (int code = 0; code < 256; ++code) codes.ref.storage[code] = static_cast<std::byte>(code);
    EXPECT_TRUE(IsRight({codes, {{{"amax"}}, {1}}}));
  }
}

TEST_P(Ops, GradientsOfTransposedInputs) {
  for (const DType dtype : {kFloat32, kFloat64, kBFloat16}) {
    const Array x = Random(dtype, GetParam().emulated ? Dims{70, 21} : Dims{531, 149}, random_);
    const Array transposed = x.View(Must(x.ref.layout.Permute({1, 0})));
    for (const int64_t dim : {0, 1})
      EXPECT_TRUE(IsRight({transposed, {{{"var"}, {"max"}}, {dim}}}));
  }
}

TEST_P(Ops, MasksThatRowsShareAndThatEmptyWholeTiles) {
  if (GetParam().emulated) GTEST_SKIP() << "only the CPU treats these apart";
  const Array mask = Array(kBool, Dims{5000}).Fill([](int64_t i) { return i > 2500 && i % 3 > 0; });
  for (const int64_t dim : {0, 1}) {
    Case c{Random(kFloat32, Dims{19, 5000}, random_), {{{"nanrms"}, {"max"}}, {dim}}, {mask}};
    EXPECT_TRUE(IsRight(c));
    c.operands.minus = Random(kFloat32, Dims{19, 5000}, random_);
    EXPECT_TRUE(IsRight(c));
  }
}

TEST_P(Ops, EveryCast) {
  for (int from = 1; from <= kDTypeCount; ++from) {
    for (int to = 1; to <= kDTypeCount; ++to) {
      const Geometry& g = Patterns()[random_() % Patterns().size()];
      const Array x =
          Array(DType(from), g.shape).Fill([&](int64_t) { return random_() % 300 / 97.0; });
      Case c{x, {{{"sum"}}, g.dims, false, DType(to)}};
      ASSERT_TRUE(IsRight(c));
      c.reduction.ops = {{"max"}, {IsFloating(DType(to)) ? "var" : "any"}};
      ASSERT_TRUE(IsRight(c));
    }
  }
}

TEST_P(Ops, EmptyTensors) {
  for (const Geometry& g :
       {Geometry{{0}, {}}, {{40, 0}, {1}}, {{40, 0}, {0}}, {{3, 0, 2}, {0, 1}}}) {
    for (const DType dtype : {kFloat32, kFloat64, kInt64, kBool}) {
      ASSERT_TRUE(IsRightForEveryOp({Array(dtype, g.shape), {.dims = g.dims}}));
    }
  }
}

TEST_P(Ops, LargeInputsHaveTheSameBitsOnAnyNumberOfThreads) {
  const std::vector<Geometry> large = {
      {{270001}, {}},    {{300, 901}, {1}},       {{130, 2100}, {0}},     {{30011, 8}, {1}},
      {{90001, 3}, {0}}, {{9, 20, 1500}, {0, 2}}, {{70, 80, 49}, {0, 2}}, {{2, 21, 5003}, {1}}};
  const auto same_bits = [](const Array& a, const Array& b) {
    return std::memcmp(a.ref.storage, b.ref.storage, a.ref.layout.count() * SizeOf(a.ref.dtype)) ==
           0;
  };
  for (const Geometry& g : large) {
    const Array x = Random(g.shape[0] % 2 == 0 ? kFloat32 : kFloat64, g.shape, random_);
    const Case c{x, {{{"sum"}, {"var"}, {"max"}, {"logsumexp"}}, g.dims}};
    const Oracle oracle(c);
    const auto incoming = oracle.Incoming();
    const std::vector<Array> results = Must(Results(c, TestContext(1)));
    const Array gradient = Gradient(c, incoming, nullptr, TestContext(1));
    ASSERT_TRUE(oracle.Accepts(results)) << ToString(c);
    ASSERT_TRUE(oracle.AcceptsGradient(incoming, gradient)) << ToString(c);
    for (const int threads : {2, 7}) {
      const std::vector<Array> others = Must(Results(c, TestContext(threads)));
      EXPECT_TRUE(std::equal(results.begin(), results.end(), others.begin(), same_bits));
      EXPECT_TRUE(same_bits(gradient, Gradient(c, incoming, nullptr, TestContext(threads))));
    }
  }
}

// Long enough for many tiles per slice, and for the loops that wide columns have to themselves.
TEST_P(Ops, SlicesOfManyTiles) {
  for (const Geometry& g : {Geometry{{26, 1100}, {0}}, {{2, 9001}, {1}}, {{2900, 3}, {0}}}) {
    const Array x = Random(kFloat32, g.shape, random_);
    ASSERT_TRUE(IsRightForEveryOp({x, {.dims = g.dims}}));
    // An outlier first, and a mean that keeps moving.
    x.Fill([](int64_t i) { return i < 3 ? 1e9 : 1e4 + static_cast<Exact>(i) / 64; });
    ASSERT_TRUE(IsRight({x, {FusedOps(), g.dims}}));
    Sprinkle(x, {NAN, HUGE_VALL, -HUGE_VALL}, 3000, random_);
    ASSERT_TRUE(IsRight({x, {FusedOps(), g.dims}}));
    Sprinkle(x, {NAN}, 2, random_);
    ASSERT_TRUE(IsRight({x, {{{"nanvar"}, {"nanmean"}, {"nanmax"}}, g.dims}}));
  }
}

// Rows that are whole vectors, more results of one accumulator than a launch holds, and a piece
// whose positions need 64 bits.
TEST_P(Ops, AlignedRowsWithManyOps) {
  for (const Geometry& g : {Geometry{{5, 1000}, {1}}, {{3, 2, 68}, {0, 2}}, {{2, 9000}, {1}}}) {
    for (const DType dtype : {kFloat32, kFloat64, kBFloat16}) {
      Case c{Random(dtype, g.shape, random_), {{{"amin"}, {"max"}}, g.dims}};
      for (int i = 0; i < 9; ++i) c.reduction.ops.push_back({"var", i / 4.0});
      ASSERT_TRUE(IsRight(c));
      c.reduction.ops = {{"mean"}, {"std"}};
      c.operands.where = Random(kBool, g.shape, random_);
      c.operands.weights =
          Array(kFloat32, Dims{g.shape.back()}).Fill([](int64_t i) { return i % 7; });
      ASSERT_TRUE(IsRight(c));
    }
  }
  constexpr int64_t kFar = int64_t{1} << 40;
  const Case far{Vector(kFloat32, {1, 7, 3}),
                 {.ops = {{"argmax"}}, .piece = Piece{{kFar + 3}, {kFar}}}};
  EXPECT_EQ(Must(Results(far))[0].Values()[0], kFar + 1);
}

// Without ties, a kept state tells where the gradient goes. Here only the last slice has some.
TEST_P(Ops, ExtremesWithAndWithoutTies) {
  for (const Geometry& g : {Geometry{{300, 130}, {1}}, {{9, 5000}, {0}}, {{7, 5, 61}, {0, 2}}}) {
    for (const Layout& layout : {Layout::RowMajor(g.shape), Layout::ColumnMajor(g.shape)}) {
      const int64_t count = layout.count();
      const int64_t before = g.dims[0] == 0 ? count / g.shape[0] : 1;
      for (const bool tied : {false, true}) {
        const Array x = Array(kFloat32, layout).Fill([&](int64_t i) {
          return tied && (i == count - 1 || i == count - 1 - before) ? 1e6 : i * 7919 % 100003;
        });
        ASSERT_TRUE(IsRight({x, {{{"aminmax"}}, g.dims}}));
      }
    }
  }
}

TEST_P(Ops, GradientsMatchFiniteDifferences) {
  constexpr Exact kStep = 1e-6;
  // Distinct magnitudes, away from zero, so that every op is smooth here.
  const Array x = Array(kFloat64, Dims{3, 5}).Fill([](int64_t i) {
    return (i % 3 == 0 ? -1 : 1) * (0.5 + i * 7 % 15 / 11.0);
  });
  const std::vector<Exact> values = x.Values();
  for (const Op& op : EveryOp()) {
    const Case c{x, {{op}, {1}}};
    const auto incoming = Oracle(c).Incoming();
    if (incoming.empty()) continue;
    const auto loss = [&](int64_t moved, Exact by) {
      x.Fill([&](int64_t i) { return values[i] + (i == moved ? by : 0); });
      const std::vector<Array> results = Must(Results(c));
      Exact total = 0;
      for (size_t i = 0; i < results.size(); ++i) {
        const std::vector<Exact> y = results[i].Values();
        if (const auto& g = incoming[i])
          total = std::inner_product(y.begin(), y.end(), g->Values().begin(), total);
      }
      return total;
    };
    x.Fill([&](int64_t i) { return values[i]; });
    const std::vector<Exact> gradient = Gradient(c, incoming).Values();
    for (size_t i = 0; i < values.size(); ++i) {
      EXPECT_NEAR(gradient[i], (loss(i, kStep) - loss(i, -kStep)) / (2 * kStep), 1e-7) << op.name;
    }
  }
}

}  // namespace
}  // namespace tenfold::test
