// How many elements there are, and how many of them are zero.

template <class T>
struct Count {
  static constexpr Accumulator kId = Accumulator::kCount;
  static constexpr bool kCanSkipNan = false;
  using L = Lanes<T>;

  struct State {
    Real elements, zeros;
  };

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& /*params*/) {
    const auto step = [](L zeros, const auto& e) {
      return zeros + e.Keep(Select(e.Value() == L(0), L(1), L(0)), L(0));
    };
    const Real zeros = ToReal(tile.Reduce(L(0), step, Plus()));
    return {tile.Weight(Real(1)), zeros};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    return {a.elements + b.elements, a.zeros + b.zeros};
  }
};

// count_nonzero, and the 0-norm, whose gradient is 0.
template <class T>
struct Nonzeros {
  static constexpr Formula kId = Formula::kNonzeros;
  using Source = Count<T>;
  using State = typename Source::State;
  using Slope = Real;

  TENFOLD_OP static Int Finish(const State& s, const Params& /*params*/) {
    return ToInt(s.elements - s.zeros);
  }
  TENFOLD_OP static Slope Prepare(const State& /*s*/, Real /*incoming*/, const Params& /*params*/) {
    return Real(0);
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& /*e*/) { return slope; };
  }
};

template <class T>
struct AllOf {
  static constexpr Formula kId = Formula::kAll;
  using Source = Count<T>;

  TENFOLD_OP static Real Finish(const typename Source::State& s, const Params& /*params*/) {
    return Select(s.zeros == Real(0), Real(1), Real(0));
  }
};

template <class T>
struct AnyOf {
  static constexpr Formula kId = Formula::kAny;
  using Source = Count<T>;

  TENFOLD_OP static Real Finish(const typename Source::State& s, const Params& /*params*/) {
    return Select(s.zeros < s.elements, Real(1), Real(0));
  }
};
