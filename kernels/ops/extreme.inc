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
      return NegateIf(params.smallest, x);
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
  TENFOLD_OP static L Best(const Tile& tile, const FoldParams& params) {
    return LargestOf<T>(tile, [&](const auto& e) { return Key(e.Value(), params); });
  }

  template <class Tile>
  TENFOLD_OP static State Locate(const Tile& tile, L best, const FoldParams& params) {
    const auto search = [&](auto ties) {
      const auto step = [&](Pair<L> found, const auto& e) {
        const auto tie = ties(Key(e.Value(), params));
        return Pair<L>{e.Keep(Select(tie, Min(found.first, e.Step()), found.first), found.first),
                       e.Keep(Select(tie, found.second + L(1), found.second), found.second)};
      };
      return tile.Reduce(Pair<L>{L(1 << 20), L(0)}, step, [](Pair<L> a, Pair<L> b) {
        return Pair<L>{Min(a.first, b.first), a.second + b.second};
      });
    };
    const Pair<L> found = Any(IsNan(best)) ? search([&](L key) { return Ties(key, best); })
                                           : search([&](L key) { return key == best; });
    const Real position = tile.PositionOf(ToReal(found.first));
    const Real ties = ToReal(found.second);
    return {Widen(best), Select(ties > Real(0), position, Real(kInfinity)), ties};
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    return Locate(tile, Best(tile.Glance(), params), params);
  }

  // Most tiles of a long slice hold nothing better, and need no second pass.
  template <class Tile>
  TENFOLD_OP static void Extend(State& s, const Tile& tile, const FoldParams& params) {
    const L best = Best(tile, params);
    if (Any(!(Widen(best) < s.key))) s = Merge(s, Locate(tile, best, params), params);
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
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope, const Params& params) {
    using L = Lanes<T>;
    return [key = Narrow<T>(slope.key), share = Narrow<T>(slope.share), params](const auto& e) {
      const L x = e.Value();
      const auto tie = Extreme<T>::Ties(Extreme<T>::Key(x, params), key);
      return Select(tie, params.magnitude ? TimesSign(share, x) : share, L(0));
    };
  }
};

// The extreme value, with its whole gradient at its first position.
template <class T>
struct IndexedExtreme : ExtremeResult<T> {
  static constexpr Formula kId = Formula::kIndexedExtreme;

  struct Slope {
    Real position, incoming;
  };

  // Without ties, this is also TiedExtreme's gradient.
  TENFOLD_OP static auto Matches(const typename Extreme<T>::State& s) { return s.ties <= Real(1); }

  TENFOLD_OP static Slope Prepare(const typename Extreme<T>::State& s, Real incoming,
                                  const Params& /*params*/) {
    return {s.position, incoming};
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& tile, const Slope& slope, const Params& /*params*/) {
    return [step = tile.StepAt(slope.position), incoming = Narrow<T>(slope.incoming)](
               const auto& e) { return Select(e.Step() == step, incoming, Lanes<T>(0)); };
  }
};

template <class T>
struct ExtremeIndex : ExtremeResult<T> {
  static constexpr Formula kId = Formula::kExtremeIndex;

  TENFOLD_OP static Int Finish(const typename Extreme<T>::State& s, const Params& /*params*/) {
    return ToInt(Select(s.ties > Real(0), s.position, Real(-1)));
  }
};
