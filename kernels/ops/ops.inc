// Every accumulator and formula, written once for all devices. A back end includes this file
// inside a namespace of its own, after <limits>, <type_traits>, plan/formula.h and these names:
//
//   TENFOLD_OP       marks a function as inlined, and as device code where there is such a thing
//   Lanes<T>         one T per lane, for float, double and int64_t; Real and Int for the last two
//   MaskOf<T>        what comparing them gives, with & | and !
//   lane functions   see scalar_lanes.inc, which defines them all for a single lane
//
// Lanes are independent: each has its own state, and none may change the bits of another.
//
// An accumulator has a State made of Real and Int fields only, and
//
//   State Fold(tile, FoldParams)              the state of a tile's elements; of none, the identity
//   State Merge(State, State, FoldParams)
//   void Extend(State&, tile, FoldParams)     optional: a quicker way to merge a Fold
//   bool kCanSkipNan, kCanWeigh               whether an op asks that of it; the last is optional
//
// A formula names its Accumulator as `Source`, and has
//
//   Real or Int Finish(State, Params)
//   MaskOf<...> Fails(State, Params)          optional: lanes that have no result
//   Slope Prepare(State, Real incoming, Params)     optional: what a slice's gradient depends on
//   MaskOf<double> Matches(State)     optional: lanes where it can be a Term's shortcut
//   Gradient(tile, Slope, Params)             a function from a valid element to Real or Lanes<T>
//
// A tile gives each lane at most 64 float64 or 256 float32 elements, and can be read many times:
//
//   tile.Reduce(start, step, join)   folds `step(partial, element)`; may `join` several partials
//   tile.Weight(scale)               the sum of the valid elements' weights, each times `scale`
//   tile.Glance()                    the tile, for a short pass before the one that should prefetch
//   tile.First()                      the first elements, valid or not; only if Tile::kDense
//   tile.PositionOf(step)            the index in its slice of the element at Step() == `step`
//   tile.StepAt(position)            the reverse, as Lanes<T>; negative if the lane has no such
//   step
//
//   element.Value(), .Wide()         as Lanes<T>, and as Real
//   element.Keep(lanes, otherwise)   `lanes` where the element is valid
//   element.Weight()                 1 without weights; finite even where the element is invalid
//   element.Step()                   its distance from the tile's first step, as Lanes<T>

#include "tenfold/kernels/ops/numbers.inc"

#include "tenfold/kernels/ops/count.inc"
#include "tenfold/kernels/ops/extreme.inc"
#include "tenfold/kernels/ops/integer_product.inc"
#include "tenfold/kernels/ops/integer_sum.inc"
#include "tenfold/kernels/ops/logsumexp.inc"
#include "tenfold/kernels/ops/moments.inc"
#include "tenfold/kernels/ops/power_sum.inc"
#include "tenfold/kernels/ops/product.inc"
#include "tenfold/kernels/ops/range.inc"
#include "tenfold/kernels/ops/sum.inc"

template <class... Formulas>
struct FormulaList {};

template <class T, class... Others>
using FormulasOfAnyType = FormulaList<RangeEnd<T>, TiedExtreme<T>, IndexedExtreme<T>,
                                      ExtremeIndex<T>, Nonzeros<T>, AllOf<T>, AnyOf<T>, Others...>;

template <class T, class... Others>
using FloatingFormulas =
    FormulasOfAnyType<T, Sum<T>, Mean<T>, Norm1<T>, Norm2<T>, Rms<T>, Norm<T>, Variance<T>,
                      Deviation<T>, MomentsMean<T>, Product<T>, LogSumExp<T>, Others...>;

using Float32Formulas = FloatingFormulas<float, SmallIntegerSum>;
using Float64Formulas = FloatingFormulas<double>;
using Int64Formulas = FormulasOfAnyType<int64_t, IntegerSum, IntegerProduct>;
