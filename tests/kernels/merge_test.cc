// States of pieces merge into the results and gradients of the whole.

#include "tests/kernels/oracle.h"
#include "tests/support/expect.h"

namespace tenfold::test {
namespace {

using enum DType;

Case PieceOf(const Case& whole, int64_t dim, int64_t start, int64_t stop) {
  const auto cut = [&](const Array& array) {
    return array.View(Must(array.ref.layout.Slice(dim, start, stop)));
  };
  Case piece = whole;
  piece.input = cut(whole.input);
  if (whole.operands.where) piece.operands.where = cut(*whole.operands.where);
  if (whole.operands.weights) piece.operands.weights = cut(*whole.operands.weights);
  Dims origin(whole.input.shape().size(), 0);
  origin[dim] = start;
  piece.reduction.piece = Piece{whole.input.shape(), origin};
  return piece;
}

// Folds the pieces between `edges` into one state, a piece at a time and last piece first.
// Every other piece is the CPU's.
void ExpectPiecesGiveTheWhole(Case whole, int64_t dim, const Dims& edges) {
  for (const Op& op : OpsFor(whole)) {
    whole.reduction.ops = {op};
    if (!HasState(whole)) continue;
    SCOPED_TRACE(op.name + " of " + ToString(whole));
    std::vector<Case> pieces;
    for (size_t i = 1; i < edges.size(); ++i)
      pieces.push_back(PieceOf(whole, dim, edges[i - 1], edges[i]));
    Array merged = States(pieces.back());
    for (size_t i = pieces.size() - 1; i-- > 0;) {
      merged =
          MergeStates(whole, {merged, i % 2 == 0 ? States(pieces[i]) : StatesOnCpu(pieces[i])});
    }
    const Oracle oracle(whole);
    ASSERT_TRUE(oracle.Accepts(FinishStates(whole, merged)));

    const auto incoming = oracle.Incoming();
    if (incoming.empty()) continue;
    const Array gradient(ComputedAs(whole.input.ref.dtype), whole.input.shape());
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::vector<Exact> part = Gradient(pieces[i], incoming, &merged).Values();
      gradient.View(Must(gradient.ref.layout.Slice(dim, edges[i], edges[i + 1])))
          .Fill([&](int64_t at) { return part[at]; });
    }
    ASSERT_TRUE(oracle.AcceptsGradient(incoming, gradient));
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
