// A product with an exponent of unlimited range. Zeros, infinities and NaNs are counted instead of
// multiplied, so that the product of all elements but one can be recovered.

template <class T>
struct Factors {
  static constexpr Accumulator kId = Accumulator::kProduct;
  static constexpr bool kCanSkipNan = true;

  struct State {
    Real mantissa, exponent;  // Zeros and infinities leave their sign in the mantissa.
    Real zeros, infinities, nans;
  };

  TENFOLD_OP static State Of(Real x) {
    const auto one_if = [](MaskOf<double> mask) { return Select(mask, Real(1), Real(0)); };
    const auto ordinary = IsFinite(x) & (x != Real(0));
    const Split split = Frexp(Select(ordinary, x, CopySign(Real(1), x)));
    return {split.mantissa, split.exponent, one_if(x == Real(0)), one_if(Abs(x) == Real(kInfinity)),
            one_if(IsNan(x))};
  }

  TENFOLD_OP static State Times(const State& a, const State& b) {
    return {a.mantissa * b.mantissa, a.exponent + b.exponent, a.zeros + b.zeros,
            a.infinities + b.infinities, a.nans + b.nans};
  }

  TENFOLD_OP static State Normalize(State s) {
    s.exponent = s.exponent + ExponentOf(s.mantissa);
    s.mantissa = MantissaOf(s.mantissa);
    return s;
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& /*params*/) {
    // Plain multiplication gives the same bits, as long as it stays among the normal numbers.
    const auto join = [](Pair<Real> a, Pair<Real> b) {
      const Real product = a.first * b.first;
      return Pair<Real>{product, Min(Min(a.second, b.second), Abs(product))};
    };
    const auto step = [](Pair<Real> running, const auto& e) {
      const Real product = running.first * e.Keep(e.Wide(), Real(1));
      return Pair<Real>{product, Min(running.second, Abs(product))};
    };
    const Pair<Real> plain = tile.Reduce(Pair<Real>{Real(1), Real(1)}, step, join);
    const State one{Real(1), Real(0), Real(0), Real(0), Real(0)};
    if (!Any(!(IsFinite(plain.first) & (plain.second > Real(0x1p-1000))))) {
      return Normalize({plain.first, Real(0), Real(0), Real(0), Real(0)});
    }
    return Normalize(tile.Reduce(
        one, [](State s, const auto& e) { return Times(s, Of(e.Keep(e.Wide(), Real(1)))); },
        [](State a, State b) { return Times(a, b); }));
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    return Normalize(Times(a, b));
  }

  TENFOLD_OP static Real Value(const State& s) {
    const Real special = Select(s.zeros > Real(0), Real(0), Real(1)) *
                         Select(s.infinities > Real(0), Real(kInfinity), Real(1)) *
                         Select(s.nans > Real(0), Real(kNan), Real(1));
    return Ldexp(s.mantissa * special, s.exponent);
  }
};

template <class T>
struct Product {
  static constexpr Formula kId = Formula::kProduct;
  using Source = Factors<T>;
  using State = typename Source::State;

  struct Slope {
    Real plain;  // The product times the incoming gradient; 0 unless that is a normal number.
    State all;   // The same, as a state.
  };

  TENFOLD_OP static Real Finish(const State& s, const Params& /*params*/) {
    return Source::Value(s);
  }

  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& /*params*/) {
    const State all = Source::Times(s, Source::Of(incoming));
    const auto plain =
        (Abs(all.exponent) < Real(1000)) & (all.zeros + all.infinities + all.nans == Real(0));
    return {Select(plain, all.mantissa * Pow2(Clamp(all.exponent, -1000, 1000)), Real(0)), all};
  }

  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) {
      const Real quotient = slope.plain / e.Wide();
      const auto careful = slope.plain == Real(0);
      if (!Any(careful)) return quotient;
      const State own = Source::Of(e.Wide());
      const State& all = slope.all;
      const Real others = Source::Value({all.mantissa / own.mantissa, all.exponent - own.exponent,
                                         all.zeros - own.zeros, all.infinities - own.infinities,
                                         all.nans - own.nans});
      return Select(careful, others, quotient);
    };
  }
};
