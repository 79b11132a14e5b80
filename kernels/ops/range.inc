// The smallest and the largest element, for when nobody will ask where or how often they occur.

template <class T>
struct Range {
  static constexpr Accumulator kId = Accumulator::kRange;
  static constexpr bool kCanSkipNan = !kIsInteger<T>;
  using L = Lanes<T>;

  // With no elements, lower > upper. A NaN shows in `upper`.
  struct State {
    Stored<T> lower, upper;
  };

  // Makes signed comparisons order unsigned integers, and undoes that.
  template <class V>
  TENFOLD_OP static V Signed(V x, const FoldParams& params) {
    if constexpr (kIsInteger<T>) return x ^ V(params.is_unsigned ? kSignBit : 0);
    return x;
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    struct Partial {
      L lower, upper, suspicion;
    };
    const auto join = [](Partial a, Partial b) {
      return Partial{Min(a.lower, b.lower), Max(a.upper, b.upper), a.suspicion + b.suspicion};
    };
    const auto step = [&](Partial p, const auto& e) {
      const L x = Signed(e.Value(), params);
      return Partial{e.Keep(Min(p.lower, x), p.lower), e.Keep(Max(p.upper, x), p.upper),
                     e.Keep(Suspect<T>(p.suspicion, x), p.suspicion)};
    };
    const Partial all = tile.Reduce(Partial{L(kHighest<T>), L(kLowest<T>), L(0)}, step, join);
    return {Widen(all.lower), Widen(OrNan<T>(tile, all.suspicion, all.upper))};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    return {Min(a.lower, b.lower), MaxOrNan(a.upper, b.upper)};
  }
};

template <class T>
struct RangeEnd {
  static constexpr Formula kId = Formula::kRangeEnd;
  using Source = Range<T>;
  using State = typename Source::State;

  TENFOLD_OP static Stored<T> Finish(const State& s, const Params& params) {
    const Stored<T> end = Source::Signed(params.lower ? s.lower : s.upper, params);
    if constexpr (!kIsInteger<T>) return Select(s.lower <= s.upper, end, Real(kNan));
    return end;
  }
  TENFOLD_OP static auto Fails(const State& s, const Params& params) {
    return (s.lower > s.upper) & (Stored<T>(params.integer) != Stored<T>(0));
  }
};
