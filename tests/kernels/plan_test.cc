#include "tenfold/kernels/plan/plan.h"

#include <cmath>

#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;

absl::StatusOr<Plan> PlanFor(DType dtype, const Layout& layout, const Reduction& reduction) {
  return MakePlan(reduction, {{}, {nullptr, dtype, layout}}, Pass::kResults);
}

TEST(Plan, ResultDTypesFollowTheRules) {
  const std::vector<std::tuple<const char*, DType, DType>> table = {
      {"sum", kBool, kInt64},
      {"sum", kUInt32, kInt64},
      {"prod", kUInt64, kUInt64},
      {"sum", kFloat16, kFloat16},
      {"amax", kInt8, kInt8},
      {"amax", kFloat8E5M2, kFloat32},
      {"mean", kFloat8E4M3, kFloat32},
      {"argmin", kFloat64, kInt64},
      {"all", kUInt8, kBool},
      {"logsumexp", kInt64, kFloat32},
      {"count_nonzero", kBFloat16, kInt64}};
  for (const auto& [op, input, result] : table) {
    EXPECT_EQ(Must(PlanFor(input, Layout::RowMajor({2}), {{{op}}})).recipe.outputs[0].dtype, result)
        << op;
  }
  for (const char* op : {"mean", "var", "std", "norm", "rms", "nanmean"}) {
    EXPECT_TRUE(
        IsInvalid(PlanFor(kInt32, Layout::RowMajor({2}), {{{op}}}), "needs a floating dtype"));
  }
}

TEST(Plan, ResultShapesFollowTheRules) {
  const Layout x = Layout::RowMajor({2, 3, 4});
  EXPECT_EQ(Must(PlanFor(kFloat32, x, {{{"sum"}}, {-1, 0}})).result_shape, Dims{3});
  EXPECT_EQ(Must(PlanFor(kFloat32, x, {{{"sum"}}, {}, true})).result_shape, (Dims{1, 1, 1}));
  EXPECT_EQ(Must(PlanFor(kFloat32, {}, {{{"max"}}, {-1}, true})).result_shape, Dims{});
}

TEST(Plan, OnlyOpsWithAnIdentityTakeAnEmptyDim) {
  const Layout empty = Layout::RowMajor({3, 0});
  for (const Op& op :
       {Op{"amax"}, {"min"}, {"argmax"}, {"nanmax"}, {"norm", {}, -1}, {"norm", {}, HUGE_VAL}}) {
    EXPECT_TRUE(IsInvalid(PlanFor(kFloat32, empty, {{op}, {1}}), "size 0"));
    EXPECT_TRUE(PlanFor(kFloat32, empty, {{op}, {0}}).ok());
  }
  for (const char* op :
       {"sum", "prod", "mean", "var", "norm", "rms", "logsumexp", "all", "nanstd"}) {
    EXPECT_TRUE(PlanFor(kFloat32, empty, {{{op}}, {1}}).ok()) << op;
  }
}

TEST(Plan, APermutedViewBecomesOneRun) {
  const Plan plan = Must(
      PlanFor(kFloat32, Must(Layout::RowMajor({5, 1, 6, 7}).Permute({3, 0, 1, 2})), {{{"var"}}}));
  ASSERT_EQ(plan.axes.size(), 1);
  EXPECT_EQ(plan.axes[0].strides[kInput], 1);
}

TEST(Plan, OpsShareAccumulators) {
  const Reduction four{{{"mean"}, {"var"}, {"amin"}, {"amax"}}};
  EXPECT_EQ(Must(PlanFor(kFloat32, Layout::RowMajor({2}), four)).recipe.jobs.size(), 2);
}

}  // namespace
}  // namespace tenfold::test
