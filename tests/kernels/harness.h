#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <vector>

#include "tenfold/kernels/device/device.h"
#include "tests/support/array.h"

namespace tenfold::test {

struct Case {
  Array input;
  Reduction reduction;
  OperandsOf<Array> operands = {};

  Inputs inputs() const;
};

std::string ToString(const Case& c);

Context TestContext(int threads = 2);

// The ways to a result and to a gradient.
absl::StatusOr<std::vector<Array>> Results(const Case& c, const Context& context = TestContext());
bool HasState(const Case& c);
Array States(const Case& c, const Context& context = TestContext());
Array StatesOnCpu(const Case& c);
Array MergeStates(const Case& c, const std::vector<Array>& states);
absl::StatusOr<std::vector<Array>> FinishStates(const Case& c, const Array& states);
// `incoming` has an entry per output; those without a value take no part.
Array Gradient(const Case& c, const std::vector<std::optional<Array>>& incoming,
               const Array* states = nullptr, const Context& context = TestContext());

// Every op of the table, with each kind of parameter. Histograms have tests of their own.
std::vector<Op> EveryOp();
// Those of them that the docs allow for the case's dtypes, operands and shape. The test fails if
// the planner thinks otherwise.
std::vector<Op> OpsFor(Case c);

// Seeded values that suit the dtype: small integers, or floats with some ties.
Array Random(DType dtype, const Layout& layout, std::mt19937& random);
inline Array Random(DType dtype, const Dims& shape, std::mt19937& random) {
  return Random(dtype, Layout::RowMajor(shape), random);
}

// Where the suite runs. Each test program defines its own list.
struct Target {
  std::string name;
  std::function<std::unique_ptr<Device>()> enter;  // Null if the machine has no such device.
  bool emulated = false;                           // And so too slow for the largest cases.
};
std::vector<Target> Targets();

// A fixture whose tests run once for each target. The functions above run on that target.
class OnEveryTarget : public testing::TestWithParam<Target> {
 public:
  static std::string Name(const testing::TestParamInfo<Target>& info) { return info.param.name; }

 protected:
  void SetUp() override;
  void TearDown() override;

  std::mt19937 random_{20270102};
};

#define TENFOLD_ON_EVERY_TARGET(Suite) \
  using Suite = OnEveryTarget;         \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(Targets()), OnEveryTarget::Name)

}  // namespace tenfold::test
