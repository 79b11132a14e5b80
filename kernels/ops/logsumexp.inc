// The largest element, and the sum of exp(element - largest).

template <class T>
struct Exponentials {
  static constexpr Accumulator kId = Accumulator::kLogSumExp;
  static constexpr bool kCanSkipNan = false;

  // Where `largest` is infinite, `total` counts the elements that equal it.
  struct State {
    Real largest;
    Total<T> total;
  };

  template <class V>
  TENFOLD_OP static V Relative(V x, V largest) {
    return ExpOfNegative(Select(x == largest, V(0), x - largest));
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& /*params*/) {
    const Lanes<T> largest = LargestOf<T>(tile.Glance(), [](const auto& e) { return e.Value(); });
    const auto plain = [&](const auto& e) { return Widen(ExpOfNegative(e.Value() - largest)); };
    const auto careful = [&](const auto& e) { return Widen(Relative(e.Value(), largest)); };
    // They agree unless `largest` is infinite.
    const Real total = Any(Abs(largest) == Lanes<T>(kHighest<T>)) ? SumOf(tile.Glance(), careful)
                                                                  : SumOf(tile, plain);
    return {Widen(largest), Total<T>::Of(total)};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    const Real largest = MaxOrNan(a.largest, b.largest);
    const Real shrink = Relative(Min(a.largest, b.largest), largest);
    const auto in_a = a.largest == largest;
    return {largest, a.total.Times(Select(in_a, Real(1), shrink)) +
                         b.total.Times(Select(in_a, shrink, Real(1)))};
  }
};

template <class T>
struct LogSumExp {
  static constexpr Formula kId = Formula::kLogSumExp;
  using Source = Exponentials<T>;
  using State = typename Source::State;

  struct Slope {
    Real largest, gain;
  };

  TENFOLD_OP static Real Finish(const State& s, const Params& /*params*/) {
    return s.largest + Select(IsFinite(s.largest), Log(s.total.Value()), Real(0));
  }
  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& /*params*/) {
    const Real gain = Select(IsNan(s.largest), s.largest, incoming / s.total.Value());
    return {s.largest, Select(s.largest == Real(-kInfinity), Real(0), gain)};
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    // In two factors, since a float64 gain need not fit T. Beyond both, every float32 result but a
    // zero overflows, and an infinite factor would make that zero NaN.
    const Real excess = Select(Abs(slope.gain) > Real(0x1p100), Real(0x1p127), Real(1));
    Real gain = slope.gain * Select(excess == Real(1), excess, Real(0x1p-127));
    if constexpr (!kIsWide<T>) gain = Select(IsFinite(gain), Clamp(gain, -0x1p127, 0x1p127), gain);
    return [largest = Narrow<T>(slope.largest), first = Narrow<T>(gain),
            second = Narrow<T>(excess)](const auto& e) {
      return Source::Relative(e.Value(), largest) * first * second;
    };
  }
};
