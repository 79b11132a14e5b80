// States of pieces merge into the results and gradients of the whole.

#include "tests/kernels/oracle.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;

void ExpectPiecesGiveTheWhole(Case whole, int64_t dim, const Dims& edges) {
  for (const Op& op : OpsFor(whole)) {
    whole.reduction.ops = {op};
    if (!HasState(whole)) continue;
    ASSERT_TRUE(IsRightInPieces(whole, dim, edges, Oracle(whole).Incoming()));
  }
}

TENFOLD_ON_EVERY_TARGET(Merging);

TEST_P(Merging, UnevenPiecesOfEveryDType) {
  for (int number = 1; number <= kDTypeCount; ++number) {
    const Array x = Random(DType(number), Dims{4, 19, 23}, random_);
    ExpectPiecesGiveTheWhole({x, {.dims = {0, 2}}}, 2, {0, 1, 1, 6, 23});
  }
}

TEST_P(Merging, MaskedAndWeightedPieces) {
  const Dims shape = {41, 5};
  for (const DType dtype : {kFloat32, kFloat64}) {
    Case c{Random(dtype, shape, random_), {.dims = {0}}};
    c.operands.where = Array(kBool, shape).Fill([](int64_t i) { return i >= 20 && i % 5 != 0; });
    ExpectPiecesGiveTheWhole(c, 0, {0, 2, 4, 30, 41});
    c.operands.weights = Array(dtype, shape).Fill([](int64_t i) { return 0.1 * (i % 7); });
    ExpectPiecesGiveTheWhole(c, 0, {0, 2, 4, 30, 41});
  }
}

TEST_P(Merging, AThousandBatches) {
  Dims edges;
  for (int64_t i = 0; i <= 1000; ++i) edges.push_back(2 * i);
  ExpectPiecesGiveTheWhole({Random(kFloat32, Dims{2000, 2}, random_), {.dims = {0}}}, 0, edges);
  // Repeating values make rounding errors pile up in one direction.
  const Array x =
      Array(kFloat64, Dims{2000, 2}).Fill([](int64_t i) { return i % 3 == 0 ? 1.1 : 0.9; });
  ExpectPiecesGiveTheWhole({x, {.dims = {0}}}, 0, edges);
}

}  // namespace
}  // namespace tenfold::test
