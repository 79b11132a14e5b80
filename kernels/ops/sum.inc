// Weighted sums of the elements, of their magnitudes and of their squares.

template <class T, Accumulator kWhich>
struct Summation {
  static constexpr Accumulator kId = kWhich;
  static constexpr bool kCanSkipNan = kWhich != Accumulator::kAbsoluteSum;
  static constexpr bool kCanWeigh = kWhich != Accumulator::kAbsoluteSum;
  static constexpr double kDegree = kWhich == Accumulator::kSquareSum ? 2 : 1;

  struct Fields {
    Compensated total;
    Total<T> weight;
  };
  using State = Scaled<Fields, T>;

  TENFOLD_OP static Real Add(Real sum, Real x, Real weight) {
    if constexpr (kWhich == Accumulator::kSquareSum) return MulAdd(x * weight, x, sum);
    return MulAdd(kWhich == Accumulator::kAbsoluteSum ? Abs(x) : x, weight, sum);
  }

  // The total and the weight. Only float64 has a scale to apply.
  template <class Tile, class U>
  TENFOLD_OP static Pair<Real> Sums(const Tile& tile, const Scale<U>& scale) {
    const Real factor = scale.ElementFactor();
    if constexpr (Tile::kWeighted) {
      const auto both = [&](Pair<Real> sums, const auto& e) {
        const Real weight = ScaledWeight(e, scale);
        return Pair<Real>{Add(sums.first, e.Keep(e.Wide(), Real(0)) * factor, weight),
                          e.Keep(sums.second + weight, sums.second)};
      };
      return tile.Reduce(Pair<Real>{Real(0), Real(0)}, both, Plus());
    } else {
      const auto one = [&](Real sum, const auto& e) {
        return Add(sum, e.Keep(e.Wide(), Real(0)) * factor, Real(1));
      };
      const Real total = tile.Reduce(Real(0), one, Plus());
      return {total, tile.Weight(Real(1))};
    }
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, [[maybe_unused]] const FoldParams& params) {
    Pair<Real> sums = Sums(tile, Scale<float>());
    Scale<T> scale;
    if constexpr (kIsWide<T>) {
      // Most sums are far from both ends of the range, and can be scaled afterwards.
      const auto exact_zero = kDegree == 1 && !Tile::kWeighted ? Real(0) : sums.second;
      const auto safe = (IsModerate(sums.first) & IsModerate(sums.second)) |
                        ((sums.first == Real(0)) & (exact_zero == Real(0)));
      // A mask alone has no scale, on which the norms rely.
      scale = Scale<T>::After(sums.first, kDegree,
                              Tile::kWeighted && params.weighted ? sums.second : Real(1));
      sums = {sums.first * scale.FactorFromPlain(kDegree), sums.second * scale.WeightFactor()};
      if (Any(!safe)) {
        const auto careful = Scale<T>::Of(tile);
        const Pair<Real> scaled = Sums(tile, careful);
        sums = {Select(safe, sums.first, scaled.first), Select(safe, sums.second, scaled.second)};
        scale = {Select(safe, scale.element_exponent, careful.element_exponent),
                 Select(safe, scale.weight_exponent, careful.weight_exponent)};
      }
    }
    return {{Compensated::Of(sums.first), Total<T>::Of(sums.second)}, scale};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    const auto scale = Scale<T>::Common(a.scale(), b.scale());
    return {{a.total.Times(a.scale().FactorTo(scale, kDegree, 1)) +
                 b.total.Times(b.scale().FactorTo(scale, kDegree, 1)),
             a.weight.Times(a.scale().FactorTo(scale, 0, 1)) +
                 b.weight.Times(b.scale().FactorTo(scale, 0, 1))},
            scale};
  }
};

template <class T>
struct Sum {
  static constexpr Formula kId = Formula::kSum;
  using Source = Summation<T, Accumulator::kSum>;
  using State = typename Source::State;
  using Slope = Real;

  TENFOLD_OP static Real Finish(const State& s, const Params& /*params*/) {
    return s.scale().Restore(s.total.Value(), 1, 1);
  }
  TENFOLD_OP static Slope Prepare(const State& /*s*/, Real incoming, const Params& params) {
    return incoming * Real(params.gain);
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) { return e.Weight() * slope; };
  }
};

// Integers of up to 16 bits come as float32, and their compensated sum is exact.
struct SmallIntegerSum {
  static constexpr Formula kId = Formula::kIntegerSum;
  using Source = Summation<float, Accumulator::kSum>;

  TENFOLD_OP static Int Finish(const Source::State& s, const Params& /*params*/) {
    return ToInt(s.total.high) + ToInt(s.total.low);
  }
  TENFOLD_OP static auto Fails(const Source::State& s, const Params& /*params*/) {
    return !(Abs(s.total.high + s.total.low) < Real(0x1p63));
  }
};

template <class T>
struct Mean : MeanGradient<T> {
  static constexpr Formula kId = Formula::kMean;
  using Source = Summation<T, Accumulator::kSum>;

  TENFOLD_OP static Real Finish(const typename Source::State& s, const Params& /*params*/) {
    return s.scale().Restore(s.total.Value() / s.weight.Value(), 1, 0);
  }
};

template <class T>
struct Norm1 {
  static constexpr Formula kId = Formula::kNorm1;
  using Source = Summation<T, Accumulator::kAbsoluteSum>;
  using State = typename Source::State;
  using Slope = Real;

  TENFOLD_OP static Real Finish(const State& s, const Params& /*params*/) {
    return s.scale().Restore(s.total.Value(), 1, 1);
  }
  TENFOLD_OP static Slope Prepare(const State& /*s*/, Real incoming, const Params& /*params*/) {
    return incoming;
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) { return TimesSign(slope, e.Wide()); };
  }
};

// The square root of the sum of squares, or of their mean.
template <class T, Formula kWhich>
struct RootOfSquares {
  static constexpr Formula kId = kWhich;
  using Source = Summation<T, Accumulator::kSquareSum>;
  using State = typename Source::State;

  using Slope = Scaled<Gain<T>, T>;

  TENFOLD_OP static Real Divisor(const State& s) {
    return kWhich == Formula::kRms ? s.weight.Value() : Real(1);
  }
  TENFOLD_OP static Real Finish(const State& s, const Params& /*params*/) {
    return s.scale().Restore(Sqrt(s.total.Value() / Divisor(s)), 1, 0);
  }
  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& /*params*/) {
    const Real root = Sqrt(s.total.Value() * Divisor(s));
    return {Gain<T>::Of(Select(root == Real(0), Real(0), Real(1) / root), incoming), s.scale()};
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) {
      const Real x = e.Wide();
      const Real scaled = x * slope.scale().ElementFactor() * ScaledWeight(e, slope.scale());
      return Select(x == Real(0), Real(0), slope.Apply(scaled));
    };
  }
};

template <class T>
using Norm2 = RootOfSquares<T, Formula::kNorm2>;
template <class T>
using Rms = RootOfSquares<T, Formula::kRms>;
