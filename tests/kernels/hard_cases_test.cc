// Inputs on which well-known libraries drift, overflow or lose a NaN, with the right results.

#include <cmath>
#include <cstring>

#include "tests/kernels/harness.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;
constexpr Exact kInf = HUGE_VALL;

struct HardCase {
  Op op;
  std::vector<Exact> slice;
  Exact result;
  std::vector<Exact> gradient = {};
  DType dtype = kFloat32;
};

std::vector<Exact> Copies(size_t count, Exact value) {
  std::vector<Exact> copies(count, value);
  return copies;
}

// Equal but for the rounding of the inputs and of the result; zeros and specials exactly.
bool Matches(Exact got, Exact want, DType dtype) {
  if (std::isnan(want)) return std::isnan(got);
  const Exact epsilon = dtype == kFloat64 ? 0x1p-51L : dtype == kFloat32 ? 0x1p-22L : 0;
  return got == RoundTo(dtype, want) ||
         (std::isfinite(want) && std::abs(got - want) <= epsilon * std::abs(want));
}

// The slice, many times over, as rows, columns, narrow columns and with gaps.
std::vector<Case> OnEveryLayout(const HardCase& hard) {
  const auto n = static_cast<int64_t>(hard.slice.size());
  const int64_t many = n > 5000 ? 17 : 115;
  std::vector<Case> cases;
  for (const Layout& layout : {Layout{{1, n}, {n, 1}},
                               {{many, n}, {n, 1}},
                               {{many, n}, {1, many}},
                               {{3, n}, {1, 3}},
                               {{5, n}, {2, 11}}}) {
    const Array x = Array(hard.dtype, layout).Fill([&](int64_t i) { return hard.slice[i % n]; });
    cases.push_back({x, {{hard.op}, {1}}});
  }
  return cases;
}

void ExpectAll(const Case& c, Exact want) {
  const Array result = Must(Results(c))[0];
  for (const Exact got : result.Values()) {
    ASSERT_TRUE(Matches(got, want, result.ref.dtype)) << got << " is not " << want;
  }
}

TENFOLD_ON_EVERY_TARGET(HardCases);

TEST_P(HardCases, ShortSlices) {
  const Op inf_norm{.name = "norm", .p = HUGE_VAL};
  const std::vector<HardCase> table = {
      {{"norm"}, {1e20, 1, 1}, 1e20, {1, 1e-20, 1e-20}},
      {{"norm"}, Copies(4, 1e200), 2e200, Copies(4, 0.5), kFloat64},
      {{"norm"}, Copies(4, 1e-200), 2e-200, Copies(4, 0.5), kFloat64},
      {{"mean"}, Copies(3, 3e38), 3e38},
      {{"var"}, Copies(3, 3e38), 0},
      {{"mean"}, Copies(3, 1.7e308), 1.7e308, {}, kFloat64},
      {{"sum"}, {1.7e308, 1.7e308, -1.7e308}, 1.7e308, {}, kFloat64},
      {{"var"}, {2281.5, 2281.25}, 0.03125},
      {{"std"}, Copies(1448, 1.81), 0, Copies(1448, 0)},
      {{"std"}, Copies(1448, 1.81), 0, Copies(1448, 0), kFloat64},
      {{"nanmean"}, Copies(100000, 1), 1, {}, kFloat16},
      {{"sum"}, Copies(3000, 1), 3000, {}, kFloat16},
      {{"logsumexp"}, {-kInf, -kInf}, -kInf, {0, 0}},
      {{"logsumexp"}, {NAN, 1}, NAN},
      {{"logsumexp"}, {1e8, 1e8}, 1e8, {0.5, 0.5}},
      {{"prod"}, {2, 0, 4}, 0, {0, 8, 0}},
      {{"prod"}, {0, 0, 4}, 0, {0, 0, 0}},
      {{"prod"}, {1e-30, 1e-30}, 0, {1e-30, 1e-30}},
      {{"prod"}, {kInf, 2}, kInf, {2, kInf}},
      {{"prod"}, {1e300, 1e300, 1e-300, 1e-300}, 1, {}, kFloat64},
      {inf_norm, {9, 2, 9, -9}, 9, {1 / 3.0, 0, 1 / 3.0, -1 / 3.0}},
      {{.name = "norm", .p = 0.5}, {0, 1, 4}, 9, {0, 3, 1.5}},
      {{"amax"}, {NAN, NAN, NAN, 42}, NAN},
      {{"amax"}, {-kInf, -kInf}, -kInf},
      {{"argmax"}, {0, 1, NAN}, 2},
      {{"argmax"}, {-0.0, 0.0}, 0},
      {{"mode"}, {2, NAN, 2, 1}, 2, {0, 0, 1, 0}},
      {{"mode"}, {NAN, 1, NAN, 3, 3, NAN}, NAN, {0, 0, 0, 0, 0, 1}},
      {{"median"}, {5, 3, 3, 3, 1, 9}, 3, {0, 0, 1, 0, 0, 0}},
      {{"median"}, {1, NAN, 2, NAN}, NAN, {0, 1, 0, 0}},
      {{"median_value"}, {5, 3, 3, 1}, 3, {0, 0.5, 0.5, 0}},
      {{.name = "quantile", .q = {0}}, {0, kInf}, 0},
      {{.name = "quantile", .q = {0.6}}, {0, kInf}, kInf, {0.4, 0.6}},
      {{.name = "quantile", .q = {1}}, {0, kInf}, kInf},
      {{.name = "quantile", .q = {0.5}}, {-1.7e308, 1.7e308}, 0, {}, kFloat64},
      {{"sum"}, {0x1p63L - 1, 0x1p63L - 1, -0x1p63L}, 0x1p63L - 2, {}, kInt64},
      {{"prod"}, {0x1p62L, 0x1p62L, 0}, 0, {}, kInt64},
      {{"prod"}, {0x1p62L, -2}, -0x1p63L, {}, kInt64},
  };
  for (const HardCase& hard : table) {
    for (const Case& c : OnEveryLayout(hard)) {
      SCOPED_TRACE(hard.op.name + " of " + ToString(c));
      ExpectAll(c, hard.result);
      if (hard.gradient.empty()) continue;
      const Array ones =
          Array(hard.dtype, Dims{c.input.shape()[0]}).Fill([](int64_t) { return 1; });
      const std::vector<Exact> gradient = Gradient(c, {ones}).Values();
      for (size_t i = 0; i < gradient.size(); ++i) {
        ASSERT_TRUE(Matches(gradient[i], hard.gradient[i % hard.slice.size()], hard.dtype))
            << gradient[i] << " at " << i;
      }
    }
  }
}

TEST_P(HardCases, IntegerOverflowIsAnError) {
  HardCase factorial{{"prod"}, {}, 0, {}, kInt64};
  for (int i = 1; i <= 21; ++i) factorial.slice.push_back(i);
  for (const Case& c : OnEveryLayout(factorial)) {
    EXPECT_TRUE(Fails(Results(c), absl::StatusCode::kOutOfRange, "prod does not fit int64"));
  }
  EXPECT_TRUE(Fails(Results({Vector(kInt32, {1, 300}), {.ops = {{"sum"}}, .dtype = kInt8}}),
                    absl::StatusCode::kOutOfRange, "300 does not fit dtype int8"));
}

TEST_P(HardCases, ASkippedElementsWeightDoesNotOverflow) {
  for (const char* op : {"nanmean", "nanrms", "nanstd"}) {
    const Case c{
        Vector(kFloat64, {NAN, 3, 3}), {{{op}}}, {.weights = Vector(kFloat64, {1e300, 1, 1})}};
    ExpectAll(c, op == std::string("nanstd") ? 0 : 3);
  }
}

TEST_P(HardCases, BadWeightsAreNamed) {
  Case c{Vector(kFloat32, {1, 2}), {{{"mean"}}}, {.weights = Vector(kFloat32, {1, -3})}};
  EXPECT_TRUE(IsInvalid(Results(c), "-3"));
  c.operands.weights = Vector(kFloat64, {kInf, 1});
  EXPECT_TRUE(IsInvalid(Results(c), "finite, but one is inf"));
}

TEST_P(HardCases, AWeightThatTakesNoPartIsNotChecked) {
  for (const Exact spoilt : {Exact{NAN}, kInf, Exact{-2}}) {
    for (Case c : OnEveryLayout({{"nanmean"}, {1, NAN, 5}, 0})) {
      c.operands.weights = Vector(kFloat32, {1, spoilt, 3});
      ExpectAll(c, 4);
      c.reduction.ops.push_back({"mean"});
      EXPECT_TRUE(IsInvalid(Results(c), "but one is"));
      c.operands.where = Vector(kBool, {1, 0, 1});
      ExpectAll(c, 4);
    }
  }
  // The NaN takes part only in the sum, which takes negative weights.
  Case c{Vector(kFloat32, {1, NAN, 5}), {{{"nanmean"}, {"sum"}}}};
  c.operands.weights = Vector(kFloat32, {1, -2, 3});
  ExpectAll(c, 4);
  EXPECT_TRUE(std::isnan(Must(Results(c))[1].Values()[0]));
  c.operands.weights = Vector(kFloat32, {1, kInf, 3});
  EXPECT_TRUE(IsInvalid(Results(c), "finite, but one is inf"));

  // Rows share their weights, and only the last has a number under the bad one.
  const Array x = Array(kFloat32, Dims{300, 70}).Fill([](int64_t i) {
    return i % 70 == 9 && i < 299 * 70 ? NAN : 1;
  });
  const Array weights = Array(kFloat32, Dims{70}).Fill([](int64_t i) { return i == 9 ? NAN : 1; });
  for (const int64_t dim : {0, 1}) {
    EXPECT_TRUE(IsInvalid(Results({x, {{{"nansum"}}, {dim}}, {.weights = weights}}), "one is nan"));
  }
}

// The gradient repeats `period`, whose first number is its largest.
void ExpectGradient(const Case& c, Exact incoming, const std::vector<Exact>& period) {
  const Array given = Array(kFloat64, Dims{}).Fill([&](int64_t) { return incoming; });
  const Array states = States(c);
  for (const Array* kept : {&states, static_cast<const Array*>(nullptr)}) {
    const std::vector<Exact> gradient = Gradient(c, {given}, kept).Values();
    for (size_t i = 0; i < gradient.size(); ++i) {
      const Exact bound = c.input.ref.dtype == kFloat64 ? 0x1p-45L : 0x1p-20L;
      ASSERT_LE(std::abs(gradient[i] - period[i % period.size()]), bound * std::abs(period[0]))
          << gradient[i] << " at " << i;
    }
  }
}

TEST_P(HardCases, AVarianceKeepsItsLightElements) {
  const Array weights = Vector(kFloat32, {1, 1e-20, 1e-20});
  ExpectGradient({Vector(kFloat32, {1, 2, 3}), {{{"var"}}}, {.weights = weights}}, 1,
                 {-1.5, 0.5, 1});
}

TEST_P(HardCases, AbsKeepsASignThatTheCastLoses) {
  const Reduction reduction{.ops = {{"sum"}}, .dtype = kFloat32, .abs = true};
  ExpectGradient({Vector(kFloat64, {1e-60, -1e-60, -2}), reduction}, 1, {1, -1, -1});
}

TEST_P(HardCases, AHugeIncomingGradientDoesNotOverflowOnTheWay) {
  const Array x = Array(kFloat64, Dims{3000}).Fill([](int64_t i) { return i % 3 * 4; });
  const Exact slope = 1e308 * 8.0L / 2999;
  ExpectGradient({x, {{{"var"}}}}, 1e308, {-slope, 0, slope});
}

// Equal elements, all in memory.
Array Filled(const Dims& shape, float value) {
  Array array(kFloat32, shape);
  std::fill_n(reinterpret_cast<float*>(array.ref.storage), ElementCount(shape), value);
  return array;
}

TENFOLD_ON_EVERY_TARGET(LongSlices);

TEST_P(LongSlices, DoNotDrift) {
  const Array halves = Filled({20'000'000, 3}, 0.5);
  ExpectAll({halves, {{{"mean"}}, {0}}}, 0.5);
  ExpectAll({halves.View(Layout::ColumnMajor(halves.shape())), {{{"mean"}}, {0}}}, 0.5);
  const Array tenths = Filled({1'000'000, 2, 2}, 0.1F);
  ExpectAll({tenths, {{{"sum"}}, {0, 2}}}, 200'000);
  ExpectAll({tenths.View(Layout::ColumnMajor(tenths.shape())), {{{"sum"}}, {0, 2}}}, 200'000);
  ExpectAll({Filled({1}, 1).View({{100'000'000}, {0}}), {{{"norm"}}}}, 10'000);
  const Case wide{Vector(kFloat64, {0.1}).View({{10'000'000}, {0}}), {{{"sum"}}}};
  EXPECT_NEAR(Must(Results(wide))[0].Values()[0], 1e6, 0x1p-48 * 1e6);
}

// Gradients this large bypass the caches, by different ways where they are aligned and where not.
TEST_P(LongSlices, StreamTheirGradients) {
  for (const Dims& shape : {Dims{1031, 4099}, {1031, 4096}, {1'400'003, 3}, {530'001, 8}}) {
    const Array x = Filled(shape, 2);
    for (const int64_t dim : {0, 1}) {
      const Array incoming =
          Array(kFloat32, Dims{shape[1 - dim]}).Fill([](int64_t i) { return i; });
      const Array gradient =
          Gradient({x, {{{"sum"}, {"norm", {}, 1}}, {dim}}}, {incoming, incoming});
      const auto* values = reinterpret_cast<const float*>(gradient.ref.storage);
      int64_t wrong = 0;
      for (int64_t i = 0, count = ElementCount(shape); i < count; ++i) {
        const int64_t slice = dim == 0 ? i % shape[1] : i / shape[1];
        wrong += values[i] != static_cast<float>(2 * slice) ? 1 : 0;
      }
      EXPECT_EQ(wrong, 0) << tenfold::ToString(shape) << " over " << dim;
    }
  }
}

class Huge : public OnEveryTarget {
  void SetUp() override {
    if (GetParam().emulated) GTEST_SKIP() << "too large to emulate";
    OnEveryTarget::SetUp();
  }
};
INSTANTIATE_TEST_SUITE_P(On, Huge, testing::Values(Targets()[0]), OnEveryTarget::Name);

TEST_P(Huge, IndicesPass32Bits) {
  constexpr int64_t kCount = (int64_t{1} << 31) + 8;
  const Array x(kUInt8, Dims{kCount});
  std::memset(x.ref.storage, 0, kCount);
  x.ref.storage[kCount - 1] = std::byte{1};
  ExpectAll({x, {{{"argmax"}}}}, 2'147'483'655);
}

TEST_P(Huge, AMedianNeedsAQuarterOfItsInputAtMost) {
  constexpr int64_t kCount = (int64_t{1} << 31) + 8;
  const Array x(kUInt8, Dims{kCount});
  // Eight zeros, and then 0 to 255 again and again. Rank 2^30 + 3 is the fifth last 127.
  std::memset(x.ref.storage, 0, 8);
  for (int64_t i = 8; i < kCount; ++i) x.ref.storage[i] = static_cast<std::byte>(i - 8);
  Allocator scratch(kCount / 4);
  const std::vector<Array> median =
      Must(Results({x, {{{"median"}}}}, {scratch, TestContext().pool}));
  EXPECT_EQ(median[0].Values()[0], 127);
  EXPECT_EQ(median[1].Values()[0], kCount - 5 * 256 + 127);
}

TEST_P(Huge, CancellingStopsAReductionThatWouldTakeHours) {
  std::atomic<int> polls = 0;
  Context context = TestContext();
  context.cancelled = [&] { return ++polls > 20; };
  const Case c{Filled({1}, 1).View({{int64_t{1} << 45}, {0}}), {{{"var"}}}};
  EXPECT_EQ(Results(c, context).status().code(), absl::StatusCode::kCancelled);
}

}  // namespace
}  // namespace tenfold::test
