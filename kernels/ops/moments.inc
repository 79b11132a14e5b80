// The weighted mean and the squared deviations from it.

template <class T>
struct Moments {
  static constexpr Accumulator kId = Accumulator::kMoments;
  static constexpr bool kCanSkipNan = true;
  static constexpr bool kCanWeigh = true;

  struct Fields {
    Total<T> weight;
    Compensated mean;
    Total<T> deviations;
    // The sum of w_i w_j over i < j. It gives the corrected divisor without cancellation.
    Total<T> pairs;
  };
  using State = Scaled<Fields, T>;

  // One of the elements with the largest weight.
  template <class Tile>
  TENFOLD_OP static Real Heaviest(const Tile& tile) {
    if constexpr (Tile::kWeighted) {
      const auto heavier = [](Pair<Real> a, Pair<Real> b) {
        return Pair<Real>{Max(a.first, b.first), Select(b.first > a.first, b.second, a.second)};
      };
      const auto step = [&](Pair<Real> best, const auto& e) {
        return heavier(best, {e.Keep(e.Weight(), Real(0)), e.Wide()});
      };
      return tile.Reduce(Pair<Real>{Real(0), Real(0)}, step, heavier).second;
    } else {
      using L = Lanes<T>;
      const auto step = [](L m, const auto& e) { return Max(m, e.Keep(e.Value(), L(kLowest<T>))); };
      return Widen(tile.Reduce(L(kLowest<T>), step, [](L a, L b) { return Max(a, b); }));
    }
  }

  // A number to take deviations from, equal to the elements if they are all alike. About the
  // heaviest element, their squares cancel by at most the tile's length, whatever the weights.
  // That is 8 bits, which float32 data can spare; float64 goes on to the mean.
  template <class Tile>
  TENFOLD_OP static Real Centre(const Tile& tile, const Scale<T>& scale, Real weight) {
    if constexpr (!kIsWide<T> && Tile::kDense) return tile.First();
    const Real element = Heaviest(tile.Glance()) * scale.ElementFactor();
    if constexpr (!kIsWide<T>) return element;
    const Real offset = SumOf(tile, [&](const auto& e) {
      return (e.Wide() * scale.ElementFactor() - element) * ScaledWeight(e, scale);
    });
    return element + offset / weight;
  }

  template <class Tile>
  TENFOLD_OP static Real Pairs(const Tile& tile, const Scale<T>& scale) {
    const auto join = [](Pair<Real> a, Pair<Real> b) {
      return Pair<Real>{a.first + b.first, MulAdd(a.first, b.first, a.second + b.second)};
    };
    const auto step = [&](Pair<Real> sums, const auto& e) {
      const Real weight = e.Keep(ScaledWeight(e, scale), Real(0));
      return Pair<Real>{sums.first + weight, MulAdd(sums.first, weight, sums.second)};
    };
    return tile.Reduce(Pair<Real>{Real(0), Real(0)}, step, join).second;
  }

  // The weighted sums of the deviations from `centre`, and of their squares.
  template <class Tile>
  TENFOLD_OP static Pair<Real> Deviations(const Tile& tile, const Scale<T>& scale, Real centre) {
    const auto step = [&](Pair<Real> sums, const auto& e) {
      const Real deviation = e.Keep(e.Wide() * scale.ElementFactor() - centre, Real(0));
      const Real weight = ScaledWeight(e, scale);
      return Pair<Real>{MulAdd(deviation, weight, sums.first),
                        MulAdd(deviation * weight, deviation, sums.second)};
    };
    return tile.Reduce(Pair<Real>{Real(0), Real(0)}, step, Plus());
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    const auto scale = Scale<T>::Of(tile);
    const Real weight = tile.Weight(scale.WeightFactor());
    const auto some = weight > Real(0);
    Real centre = Select(some, Centre(tile, scale, weight), Real(0));
    const Pair<Real> sums = Deviations(tile, scale, centre);
    Real offset = sums.first * Select(some, Real(1) / weight, Real(0));
    const Real deviations = sums.second - sums.first * offset;
    // Deviations from an infinity are NaN, but the mean may still be that infinity.
    if (const auto special = !IsFinite(offset); Any(special)) {
      const Real sum = SumOf(tile, [&](const auto& e) { return e.Wide() * scale.ElementFactor(); });
      centre = Select(special, sum, centre);
      offset = Select(special, Real(0), offset);
    }
    const Real pairs = Tile::kWeighted && params.weighted ? Pairs(tile, scale) : Real(0);
    return {{Total<T>::Of(weight),
             {centre, offset},
             Total<T>::Of(Select(deviations < Real(0), Real(0), deviations)),
             Total<T>::Of(pairs)},
            scale};
  }

  // Welford's update for a whole tile: deviations from the mean so far need no merge. They cancel
  // by at most the growth of the weight, which is bounded only for elements of equal weight.
  template <class Tile>
  TENFOLD_OP static void Extend(State& s, const Tile& tile, const FoldParams& params)
    requires(!kIsWide<T> && !Tile::kWeighted)
  {
    const Real before = s.weight.high;
    const Real centre = s.mean.high;
    const Real low = s.mean.low;
    const Pair<Real> sums = Deviations(tile, s.scale(), centre);
    const Real weight = before + tile.Weight(Real(1));
    // About the centre, the earlier elements have these sums.
    const Real earlier = before * low;
    const Real first = earlier + sums.first;
    const Real offset = first * (Real(1) / weight);
    const Real gained = MulAdd(earlier, low, sums.second) - first * offset;
    Real high = centre + offset;
    Real rest = offset - (high - centre);
    Real deviations = s.deviations.high + Max(gained, Real(0));
    if (const auto unusual = !(IsFinite(offset) & (before > Real(0))); Any(unusual)) {
      const State merged = Merge(s, Fold(tile, params), params);
      high = Select(unusual, merged.mean.high, high);
      rest = Select(unusual, merged.mean.low, rest);
      deviations = Select(unusual, merged.deviations.high, deviations);
    }
    s.weight.high = weight;
    s.mean = {high, rest};
    s.deviations.high = deviations;
  }

  TENFOLD_OP static State Rescale(const State& s, const Scale<T>& to) {
    return {
        {s.weight.Times(s.scale().FactorTo(to, 0, 1)), s.mean.Times(s.scale().FactorTo(to, 1, 0)),
         s.deviations.Times(s.scale().FactorTo(to, 2, 1)),
         s.pairs.Times(s.scale().FactorTo(to, 0, 2))},
        to};
  }

  TENFOLD_OP static State Merge(const State& left, const State& right, const FoldParams& params) {
    const auto scale = Scale<T>::Common(left.scale(), right.scale());
    const State a = Rescale(left, scale);
    const State b = Rescale(right, scale);
    const Real wa = a.weight.Value();
    const Real wb = b.weight.Value();
    const Real gap = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);

    // The mean moves from the heavier side, so that its error is a share of the smaller move.
    const auto from_a = wa >= wb;
    const Real lighter = Min(wa, wb);
    const Real move = gap * Select(lighter > Real(0), lighter / (wa + wb), Real(0));
    Compensated mean = Compensated{Select(from_a, a.mean.high, b.mean.high),
                                   Select(from_a, a.mean.low, b.mean.low)} +
                       Compensated::Of(Select(from_a, move, -move));
    const auto finite = IsFinite(gap);
    mean = {Select(finite, mean.high, a.mean.high + b.mean.high),
            Select(finite, mean.low, Real(0))};

    return {{a.weight + b.weight, mean,
             a.deviations + b.deviations + Total<T>::Of(gap * move * Max(wa, wb)),
             params.weighted ? a.pairs + b.pairs + Total<T>::Of(wa * wb) : a.pairs},
            scale};
  }
};

template <class T, Formula kWhich>
struct Spread {
  static constexpr Formula kId = kWhich;
  static constexpr bool kRoot = kWhich == Formula::kDeviation;
  using Source = Moments<T>;
  using State = typename Source::State;

  struct Line {
    Compensated mean;
    Gain<T> gain;
  };
  using Slope = Scaled<Line, T>;

  // NaN where the correction leaves nothing to divide by.
  TENFOLD_OP static Real Divisor(const State& s, const Params& params) {
    const Real weight = s.weight.Value();
    const Real correction(params.correction);
    const Real divisor = params.weighted ? (Real(1) - correction) * weight +
                                               Real(2) * correction * s.pairs.Value() / weight
                                         : weight - correction;
    return Select((divisor > Real(0)) & (weight > Real(0)), divisor, Real(kNan));
  }

  TENFOLD_OP static Real Finish(const State& s, const Params& params) {
    const Real variance = s.deviations.Value() / Divisor(s, params);
    return kRoot ? s.scale().Restore(Sqrt(variance), 1, 0) : s.scale().Restore(variance, 2, 0);
  }

  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& params) {
    // Without weights, float32 elements lie far enough from their mean for one float64 to hold it.
    const Compensated mean =
        kIsWide<T> || params.weighted ? s.mean : Compensated::Of(s.mean.Value());
    const Real divisor = Divisor(s, params);
    if constexpr (kRoot) {
      // With weights far apart, the product of these two could underflow.
      const Real root = kIsWide<T> ? Sqrt(s.deviations.Value()) * Sqrt(divisor)
                                   : Sqrt(s.deviations.Value() * divisor);
      const auto gain = Gain<T>::Of(Select(root == Real(0), Real(0), Real(1) / root), incoming);
      return {{mean, gain}, s.scale()};
    } else {
      const Real factor = Select(IsNan(s.deviations.high), Real(kNan), Real(2) / divisor);
      return {{mean, Gain<T>::Of(factor, incoming, s.scale().ElementExponent())}, s.scale()};
    }
  }

  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) {
      Real deviation = e.Wide() * slope.scale().ElementFactor() - slope.mean.high;
      if constexpr (kIsWide<T> || Tile::kWeighted) deviation = deviation - slope.mean.low;
      return slope.gain.Apply(deviation * ScaledWeight(e, slope.scale()));
    };
  }
};

template <class T>
using Variance = Spread<T, Formula::kVariance>;
template <class T>
using Deviation = Spread<T, Formula::kDeviation>;

template <class T>
struct MomentsMean : MeanGradient<T> {
  static constexpr Formula kId = Formula::kMomentsMean;
  using Source = Moments<T>;

  TENFOLD_OP static Real Finish(const typename Source::State& s, const Params& /*params*/) {
    return Select(s.weight.Value() > Real(0), s.scale().Restore(s.mean.Value(), 1, 0), Real(kNan));
  }
};
