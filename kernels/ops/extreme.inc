// The largest or smallest element or magnitude, its first position, and how often it occurs.

template <class T>
struct Extreme {
  static constexpr Accumulator kId = Accumulator::kExtreme;
  static constexpr bool kCanSkipNan = !kIsInteger<T>;
  using L = Lanes<T>;

  struct State {
    Stored<T> key;
    Real position;  // Infinite if there are no elements.
    Real ties;
  };

  // Maps the wanted end to the largest key. It is its own inverse.
  template <class V>
  TENFOLD_OP static V Orient(V x, const FoldParams& params) {
    if constexpr (kIsInteger<T>) {
      return x ^ V((params.is_unsigned ? kSignBit : 0) ^ (params.smallest ? -1 : 0));
    } else {
      return x * V(params.smallest ? -1 : 1);
    }
  }

  template <class V>
  TENFOLD_OP static V Key(V x, const FoldParams& params) {
    if constexpr (!kIsInteger<T>) x = ClearSignIf(params.magnitude, x);
    return Orient(x, params);
  }

  // Whether `key` ties with `best`, the largest of some keys that include it.
  template <class V>
  TENFOLD_OP static auto Ties(V key, V best) {
    return (key == best) | IsNan(key);
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    constexpr T kNever = 1 << 20;
    const L best = LargestOf<T>(tile, [&](const auto& e) { return Key(e.Value(), params); });
    const auto join = [](Pair<L> a, Pair<L> b) {
      return Pair<L>{Min(a.first, b.first), a.second + b.second};
    };
    const auto step = [&](Pair<L> found, const auto& e) {
      const auto ties = Ties(Key(e.Value(), params), best);
      return join(found, {e.Keep(Select(ties, e.Step(), L(kNever)), L(kNever)),
                          e.Keep(Select(ties, L(1), L(0)), L(0))});
    };
    const Pair<L> found = tile.Reduce(Pair<L>{L(kNever), L(0)}, step, join);
    const Real ties = ToReal(found.second);
    return {Widen(best),
            Select(ties > Real(0), tile.PositionOf(ToReal(found.first)), Real(kInfinity)), ties};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    const Stored<T> best = MaxOrNan(a.key, b.key);
    const auto in_a = AsRealMask(Ties(a.key, best));
    const auto in_b = AsRealMask(Ties(b.key, best));
    return {
        best,
        Min(Select(in_a, a.position, Real(kInfinity)), Select(in_b, b.position, Real(kInfinity))),
        Select(in_a, a.ties, Real(0)) + Select(in_b, b.ties, Real(0))};
  }
};

template <class T>
struct ExtremeResult {
  using Source = Extreme<T>;
  using State = typename Source::State;

  TENFOLD_OP static Stored<T> Finish(const State& s, const Params& params) {
    const Stored<T> value = Source::Orient(s.key, params);
    if constexpr (!kIsInteger<T>) return Select(s.ties > Real(0), value, Real(kNan));
    return value;
  }
  TENFOLD_OP static auto Fails(const State& s, const Params& params) {
    return (s.ties == Real(0)) & (Real(params.integer) != Real(0));
  }
};

// The extreme value, with its gradient shared evenly among ties.
template <class T>
struct TiedExtreme : ExtremeResult<T> {
  static constexpr Formula kId = Formula::kTiedExtreme;

  struct Slope {
    Real key, share;
  };

  TENFOLD_OP static Slope Prepare(const typename Extreme<T>::State& s, Real incoming,
                                  const Params& /*params*/) {
    return {ToReal(s.key), incoming / s.ties};
  }
  template <class Item>
  TENFOLD_OP static Real Gradient(const Item& e, const Slope& slope, const Params& params) {
    const Real x = e.Wide();
    const Real share = params.magnitude ? TimesSign(slope.share, x) : slope.share;
    return Select(Extreme<T>::Ties(Extreme<T>::Key(x, params), slope.key), share, Real(0));
  }
};

// The extreme value, with its whole gradient at its first position.
template <class T>
struct IndexedExtreme : ExtremeResult<T> {
  static constexpr Formula kId = Formula::kIndexedExtreme;

  struct Slope {
    Real position, incoming;
  };

  TENFOLD_OP static Slope Prepare(const typename Extreme<T>::State& s, Real incoming,
                                  const Params& /*params*/) {
    return {s.position, incoming};
  }
  template <class Item>
  TENFOLD_OP static Real Gradient(const Item& e, const Slope& slope, const Params& /*params*/) {
    return Select(e.Position() == slope.position, slope.incoming, Real(0));
  }
};

template <class T>
struct ExtremeIndex : ExtremeResult<T> {
  static constexpr Formula kId = Formula::kExtremeIndex;

  TENFOLD_OP static Int Finish(const typename Extreme<T>::State& s, const Params& /*params*/) {
    return ToInt(Select(s.ties > Real(0), s.position, Real(-1)));
  }
};
