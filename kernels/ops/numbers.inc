// The arithmetic that keeps results from drifting, overflowing or underflowing on the way.
//
// States are float64. That leaves float32 elements ample range and precision, so for them most of
// these types do nothing. Float64 elements need the real thing.

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr int64_t kSignBit = std::numeric_limits<int64_t>::min();

template <class T>
inline constexpr bool kIsWide = std::is_same_v<T, double>;
template <class T>
inline constexpr bool kIsInteger = std::is_same_v<T, int64_t>;
template <class T>
inline constexpr T kHighest =
    kIsInteger<T> ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kLowest = kIsInteger<T> ? std::numeric_limits<T>::min() : -kHighest<T>;

// What holds an element in a state.
template <class T>
using Stored = std::conditional_t<kIsInteger<T>, Int, Real>;

template <class L>
struct Pair {
  L first, second;
};

struct Plus {
  template <class L>
  TENFOLD_OP L operator()(L a, L b) const {
    return a + b;
  }
  template <class L>
  TENFOLD_OP Pair<L> operator()(Pair<L> a, Pair<L> b) const {
    return {a.first + b.first, a.second + b.second};
  }
};

// The sum of `term(element)` over the valid elements.
template <class Tile, class Term>
TENFOLD_OP Real SumOf(const Tile& tile, Term term) {
  return tile.Reduce(
      Real(0), [&](Real sum, const auto& e) { return sum + e.Keep(term(e), Real(0)); }, Plus());
}

// Min and Max may drop a NaN. Summing x * 0 takes one instruction, and notices NaN and infinities.
template <class T>
TENFOLD_OP Lanes<T> Suspect(Lanes<T> suspicion, Lanes<T> x) {
  if constexpr (!kIsInteger<T>) return MulAdd(x, Lanes<T>(0), suspicion);
  return suspicion;
}

// `x`, but NaN in the lanes that have a valid NaN.
template <class T, class Tile>
TENFOLD_OP Lanes<T> OrNan(const Tile& tile, Lanes<T> suspicion, Lanes<T> x) {
  using L = Lanes<T>;
  if (!Any(IsNan(suspicion))) return x;
  const auto join = [](L a, L b) { return Select(IsNan(b), b, a); };
  return tile.Reduce(x, [&](L a, const auto& e) { return join(a, e.Keep(e.Value(), a)); }, join);
}

// The largest `key(element)` of the valid elements; NaN if one is NaN, kLowest if there are none.
template <class T, class Tile, class Key>
TENFOLD_OP Lanes<T> LargestOf(const Tile& tile, Key key) {
  using L = Lanes<T>;
  const auto step = [&](Pair<L> p, const auto& e) {
    return Pair<L>{e.Keep(Max(p.first, key(e)), p.first),
                   e.Keep(Suspect<T>(p.second, e.Value()), p.second)};
  };
  const Pair<L> all = tile.Reduce(Pair<L>{L(kLowest<T>), L(0)}, step, [](Pair<L> a, Pair<L> b) {
    return Pair<L>{Max(a.first, b.first), a.second + b.second};
  });
  return OrNan<T>(tile, all.second, all.first);
}

// Takes a tile into a state.
template <class Source, class Tile>
TENFOLD_OP void Extend(typename Source::State& s, const Tile& tile, const FoldParams& params) {
  if constexpr (requires { Source::Extend(s, tile, params); }) {
    Source::Extend(s, tile, params);
  } else {
    s = Source::Merge(s, Source::Fold(tile, params), params);
  }
}

template <class L>
TENFOLD_OP L MaxOrNan(L a, L b) {
  return Select((a > b) | IsNan(a), a, b);
}

TENFOLD_OP MaskOf<double> IsFinite(Real x) { return Abs(x) < Real(kInfinity); }

// What underflowed on the way to such a sum does not matter.
TENFOLD_OP MaskOf<double> IsModerate(Real x) {
  return (Abs(x) > Real(0x1p-400)) & (Abs(x) < Real(0x1p400));
}

TENFOLD_OP Real Clamp(Real x, double low, double high) {
  return Min(Max(x, Real(low)), Real(high));
}

// `magnitude` with the sign of x, and 0 where x is 0.
template <class L>
TENFOLD_OP L TimesSign(L magnitude, L x) {
  return Select(x > L(0), magnitude, Select(x < L(0), -magnitude, Select(IsNan(x), x, L(0))));
}

// x * 2^exponent, for any whole exponent.
TENFOLD_OP Real Ldexp(Real x, Real exponent) {
  const Real first = Clamp(exponent, -1000, 1000);
  const Real second = Clamp(exponent - first, -1000, 1000);
  const Real third = Clamp(exponent - first - second, -1000, 1000);
  return x * Pow2(third) * Pow2(second) * Pow2(first);
}

// mantissa * 2^exponent. The mantissa's magnitude is in [1, 2), unless it is 0, infinite or NaN.
struct Split {
  Real mantissa, exponent;
};

TENFOLD_OP Split Frexp(Real x) {
  const Real lift = Select(Abs(x) < Real(0x1p-1000), Real(100), Real(0));
  const Real lifted = x * Pow2(lift);
  const Real exponent = ExponentOf(lifted);
  return {Select(IsFinite(x) & (x != Real(0)), MantissaOf(lifted), x), exponent - lift};
}

// A sum that keeps its rounding errors: high + low.
struct Compensated {
  Real high, low;

  TENFOLD_OP static Compensated Of(Real x) { return {x, Real(0)}; }
  TENFOLD_OP Real Value() const { return Select(IsFinite(high), high + low, high); }
  TENFOLD_OP Compensated Times(Real x) const { return {high * x, low * x}; }
  TENFOLD_OP Compensated operator+(Compensated other) const {
    const Real sum = high + other.high;
    const Real taken = sum - high;
    return {sum, (low + other.low) + ((high - (sum - taken)) + (other.high - taken))};
  }
};

struct Uncompensated {
  Real high;

  TENFOLD_OP static Uncompensated Of(Real x) { return {x}; }
  TENFOLD_OP Real Value() const { return high; }
  TENFOLD_OP Uncompensated Times(Real x) const { return {high * x}; }
  TENFOLD_OP Uncompensated operator+(Uncompensated other) const { return {high + other.high}; }
};

// A sum of terms of one sign, precise enough for results of type T.
template <class T>
using Total = std::conditional_t<kIsWide<T>, Compensated, Uncompensated>;

// The powers of two that a state's elements and weights were divided by, to bring the largest of
// each near 1. A quantity that has the dimension element^e weight^w is named by (e, w).
template <class T>
struct Scale {
  template <class Tile>
  TENFOLD_OP static Scale Of(const Tile& /*tile*/) {
    return {};
  }
  TENFOLD_OP static Scale Common(Scale /*a*/, Scale /*b*/) { return {}; }
  TENFOLD_OP Real ElementFactor() const { return Real(1); }
  TENFOLD_OP Real WeightFactor() const { return Real(1); }
  TENFOLD_OP Real FactorTo(Scale /*common*/, double /*e*/, double /*w*/) const { return Real(1); }
  TENFOLD_OP Real Restore(Real x, double /*e*/, double /*w*/) const { return x; }
  TENFOLD_OP Real ElementExponent() const { return Real(0); }
};

template <>
struct Scale<double> {
  Real element_exponent, weight_exponent;

  template <class Tile>
  TENFOLD_OP static Scale Of(const Tile& tile) {
    const auto exponent = [&](auto key) {
      const Real largest = tile.Glance().Reduce(
          Real(0), [&](Real m, const auto& e) { return Max(m, e.Keep(Abs(key(e)), Real(0))); },
          [](Real a, Real b) { return Max(a, b); });
      return Clamp(ExponentOf(largest), -1022, 1022);
    };
    const Real element = exponent([](const auto& e) { return e.Wide(); });
    if constexpr (!Tile::kWeighted) return {element, Real(0)};
    return {element, exponent([](const auto& e) { return e.Weight(); })};
  }
  // From a weighted sum of elements to that power, and the sum of the weights: each moderate or 0.
  TENFOLD_OP static Scale After(Real total, double degree, Real weights) {
    const Real weight = Clamp(ExponentOf(weights), -1022, 1022);
    const Real element = Floor((ExponentOf(total) - weight) * Real(1 / degree));
    return {Select(total == Real(0), Real(-1022), element), weight};
  }
  TENFOLD_OP Real FactorFromPlain(double degree) const {
    return Pow2(Clamp(-(element_exponent * Real(degree) + weight_exponent), -1022, 1022));
  }
  TENFOLD_OP static Scale Common(Scale a, Scale b) {
    return {Max(a.element_exponent, b.element_exponent), Max(a.weight_exponent, b.weight_exponent)};
  }
  TENFOLD_OP Real ElementFactor() const { return Pow2(-element_exponent); }
  TENFOLD_OP Real WeightFactor() const { return Pow2(-weight_exponent); }
  TENFOLD_OP Real FactorTo(Scale common, double e, double w) const {
    const Real shift = (element_exponent - common.element_exponent) * Real(e) +
                       (weight_exponent - common.weight_exponent) * Real(w);
    return Pow2(Max(shift, Real(-1023)));
  }
  TENFOLD_OP Real Restore(Real x, double e, double w) const {
    return Ldexp(x, element_exponent * Real(e) + weight_exponent * Real(w));
  }
  TENFOLD_OP Real ElementExponent() const { return element_exponent; }
};

// `Fields`, followed by their scale. As a base, float32's empty scale takes no room; nvcc 13.0
// mislays [[no_unique_address]] members.
template <class Fields, class T>
struct Scaled : Fields, Scale<T> {
  TENFOLD_OP const Scale<T>& scale() const { return *this; }
};

// The factor first * second * 2^exponent, which may be out of range by itself.
template <class T>
struct Gain {
  Real product;

  // Past float64's range every float32 result overflows, but a zero must stay one.
  TENFOLD_OP static Gain Of(Real first, Real second, Real /*exponent*/ = Real(0)) {
    const Real product = first * second;
    return {
        Select(IsFinite(first) & IsFinite(second), Clamp(product, -0x1p1000, 0x1p1000), product)};
  }
  TENFOLD_OP Real Apply(Real x) const { return x * product; }
};

// Two factors of like size, so that the first takes no number further than both do.
template <>
struct Gain<double> {
  Real factor, power_of_two;

  TENFOLD_OP static Gain Of(Real first, Real second, Real exponent = Real(0)) {
    const Split a = Frexp(first);
    const Split b = Frexp(second);
    const Real whole = Clamp(a.exponent + b.exponent + exponent, -2040, 2040);
    const Real half = Floor(whole * Real(0.5));
    return {a.mantissa * b.mantissa * Pow2(half), Pow2(whole - half)};
  }
  TENFOLD_OP Real Apply(Real x) const { return x * factor * power_of_two; }
};

// An element's weight on the scale of a state. It is finite even for an invalid element, whose
// weight had no say in the scale.
template <class Item, class T>
TENFOLD_OP Real ScaledWeight(const Item& e, const Scale<T>& scale) {
  if constexpr (!Item::kWeighted) return Real(1);
  if constexpr (!kIsWide<T>) return e.Weight();
  return e.Keep(e.Weight(), Real(0)) * scale.WeightFactor();
}

// The gradient of a weighted mean, whichever accumulator has summed the weights.
template <class T>
struct MeanGradient {
  using Slope = Scaled<Gain<T>, T>;

  template <class State>
  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& /*params*/) {
    return {Gain<T>::Of(Real(1) / s.weight.Value(), incoming), s.scale()};
  }
  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope,
                                  const Params& /*params*/) {
    return [=](const auto& e) { return slope.Apply(ScaledWeight(e, slope.scale())); };
  }
};
