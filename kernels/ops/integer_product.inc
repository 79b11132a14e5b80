// The exact product of 64-bit integers: its low 64 bits, and an estimate that tells if that is all.

struct IntegerFactors {
  static constexpr Accumulator kId = Accumulator::kProduct;
  static constexpr bool kCanSkipNan = false;

  struct State {
    Int wrapped;
    Real estimate;  // Held at 2^100, so that a later zero still gives zero.
  };

  TENFOLD_OP static Real Estimate(Int x, const FoldParams& params) {
    const Real value = ToReal(x);
    return Select(value < Real(0), value + Real(params.is_unsigned ? 0x1p64 : 0), value);
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    const auto join = [&](State a, State b) { return Merge(a, b, params); };
    const auto step = [&](State s, const auto& e) {
      const Int x = e.Keep(e.Value(), Int(1));
      return join(s, {x, Estimate(x, params)});
    };
    return tile.Reduce(State{Int(1), Real(1)}, step, join);
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    return {WrappingTimes(a.wrapped, b.wrapped), Clamp(a.estimate * b.estimate, -0x1p100, 0x1p100)};
  }
};

struct IntegerProduct {
  static constexpr Formula kId = Formula::kProduct;
  using Source = IntegerFactors;

  TENFOLD_OP static Int Finish(const Source::State& s, const Params& /*params*/) {
    return s.wrapped;
  }
  // A product that has wrapped is off by a multiple of 2^64.
  TENFOLD_OP static auto Fails(const Source::State& s, const Params& params) {
    return !(Abs(s.estimate - Source::Estimate(s.wrapped, params)) < Real(0x1p62));
  }
};
