// The sum of |x|^p for a finite p other than 0, relative to its largest term.

template <class T>
struct PowerSum {
  static constexpr Accumulator kId = Accumulator::kPowerSum;
  static constexpr bool kCanSkipNan = false;
  static constexpr double kLn2 = 0.6931471805599453;

  struct State {
    Real pivot;      // The magnitude with the largest term: for a negative p, the smallest.
    Total<T> total;  // Of (|x| / pivot)^p.
  };

  // (magnitude / pivot)^power as mantissa * 2^exponent. The ratio itself may be out of range.
  TENFOLD_OP static Split Ratio(Real magnitude, Real pivot, double power) {
    Real log_mantissa;
    Real exponent(0);
    if constexpr (kIsWide<T>) {
      const Split x = Frexp(magnitude);
      const Split y = Frexp(pivot);
      log_mantissa = Log(x.mantissa / y.mantissa);
      exponent = x.exponent - y.exponent;
    } else {
      log_mantissa = Log(magnitude / pivot);
    }
    Real log2 = (exponent + log_mantissa * Real(1 / kLn2)) * Real(power);
    Real whole(0);
    if (kIsWide<T> && power * power < 0x1p12) {
      // An exponent in the thousands would crowd out the fraction's bits. Its product with the
      // leading bits of the power is exact, and can be taken out.
      const double leading = static_cast<float>(power);
      whole = Floor(exponent * Real(leading));
      log2 = (exponent * Real(leading) - whole) + exponent * Real(power - leading) +
             log_mantissa * Real(power / kLn2);
    }
    // A zero or an infinity on one side makes the ratio 0 or infinite.
    const auto ordinary = IsFinite(magnitude) & IsFinite(pivot) & (Min(magnitude, pivot) > Real(0));
    const Real limit = Select(magnitude > pivot, Real(power), Real(-power)) * Real(kInfinity);
    const Split rest = Exp2(Select(magnitude == pivot, Real(0), Select(ordinary, log2, limit)));
    return {rest.mantissa, rest.exponent + Select(ordinary, whole, Real(0))};
  }

  TENFOLD_OP static Split Exp2(Real x) {
    x = Clamp(x, -5000, 5000);
    const Real whole = Floor(x) + Real(1);
    return {ExpOfNegative((x - whole) * Real(kLn2)) * Real(2), whole - Real(1)};
  }

  TENFOLD_OP static Real Term(Real magnitude, Real pivot, double p) {
    const Split term = Ratio(magnitude, pivot, p);
    return Select(magnitude == pivot, Real(1),
                  term.mantissa * Pow2(Max(term.exponent, Real(-1023))));
  }

  // ratio^p, which is at most 1, with the series in float32. For s = (m - sqrt 2) / (m + sqrt 2), a
  // mantissa's logarithm is ln 2 / 2 + 2 (s + s^3 / 3 + ...).
  TENFOLD_OP static Real QuickPower(Real ratio, double p) {
    using L = Lanes<float>;
    const L root(1.41421356F);
    const L mantissa = Narrow<float>(MantissaOf(ratio));
    const L s = (mantissa - root) / (mantissa + root);
    const L square = s * s;
    const L series = MulAdd(MulAdd(L(2.0F / 7), square, L(2.0F / 5)), square * square,
                            MulAdd(L(2.0F / 3), square, L(2)));
    const Real whole = MulAdd(ExponentOf(ratio), Real(kLn2 * p), Real(kLn2 / 2 * p));
    const Real log = MulAdd(Widen(series * s), Real(p), whole);
    const L high = Narrow<float>(log);
    const Real power = Widen(ExpOfNegative(high));
    return Select(ratio == Real(p > 0 ? 0 : kInfinity), Real(0),
                  MulAdd(power, log - Widen(high), power));
  }

  TENFOLD_OP static Real QuickTerm(Real magnitude, Real pivot, Real inverse, double p) {
    return Select(magnitude == pivot, Real(1), QuickPower(magnitude * inverse, p));
  }

  // Far from 1, p would magnify the quick way's error or be lost in it.
  TENFOLD_OP static bool MayHurry(double p) {
    return !kIsWide<T> && p * p > 0x1p-12 && p * p < 0x1p12;
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    const Lanes<T> sign(params.p > 0 ? 1 : -1);
    const Real key =
        Widen(LargestOf<T>(tile.Glance(), [&](const auto& e) { return Abs(e.Value()) * sign; }));
    const Real pivot = params.p > 0 ? MaxOrNan(key, Real(0)) : -key;
    const auto hurries = IsFinite(pivot) & (pivot > Real(0)) & (Real(MayHurry(params.p)) > Real(0));
    Real total(0);
    if (Any(hurries)) {
      const Real inverse = Real(1) / pivot;
      total = SumOf(
          tile, [&](const auto& e) { return QuickTerm(Abs(e.Wide()), pivot, inverse, params.p); });
    }
    if (Any(!hurries)) {
      const auto term = [&](const auto& e) { return Term(Abs(e.Wide()), pivot, params.p); };
      total = Select(hurries, total, SumOf(tile, term));
    }
    return {pivot, Total<T>::Of(total)};
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& params) {
    const Real pivot = params.p > 0 ? MaxOrNan(a.pivot, b.pivot) : -MaxOrNan(-a.pivot, -b.pivot);
    const auto in_a = a.pivot == pivot;
    const Real shrink = Term(Select(in_a, b.pivot, a.pivot), pivot, params.p);
    return {pivot, a.total.Times(Select(in_a, Real(1), shrink)) +
                       b.total.Times(Select(in_a, shrink, Real(1)))};
  }
};

template <class T>
struct Norm {
  static constexpr Formula kId = Formula::kNorm;
  using Source = PowerSum<T>;
  using State = typename Source::State;

  // The gradient is sign(x) (|x| / pivot)^(p - 1) times `gain`, and times 2^`extra` unless it
  // Hurries. Then `extra` is 1 / pivot.
  struct Slope {
    Real pivot, gain, extra;
  };

  // The quick way takes only powers of at most 1.
  TENFOLD_OP static bool Hurries(double p) { return Source::MayHurry(p) && (p > 1 || p < 0); }

  TENFOLD_OP static Split TotalToThe(const State& s, double power) {
    const Real total = s.total.Value();
    const Split result = Source::Exp2(Log(total) * Real(power / Source::kLn2));
    return {Select(total == Real(1), total, result.mantissa),
            Select(total == Real(1), Real(0), result.exponent)};
  }

  TENFOLD_OP static Real Finish(const State& s, const Params& params) {
    const Split root = TotalToThe(s, 1 / params.p);
    const Split pivot = Frexp(s.pivot);
    const Real norm = Ldexp(pivot.mantissa * root.mantissa, pivot.exponent + root.exponent);
    return Select((s.total.Value() == Real(0)) & !IsNan(s.pivot), Real(params.p > 0 ? 0 : kNan),
                  Select(IsFinite(s.pivot) & (s.pivot > Real(0)), norm, s.pivot));
  }

  TENFOLD_OP static Slope Prepare(const State& s, Real incoming, const Params& params) {
    const Split factor = TotalToThe(s, 1 / params.p - 1);
    const Split gain = Frexp(incoming);
    const Real mantissa =
        Select(IsNan(s.pivot), s.pivot,
               Select(s.pivot == Real(0), Real(0), factor.mantissa * gain.mantissa));
    const Real exponent = factor.exponent + gain.exponent;
    if (Hurries(params.p)) return {s.pivot, Ldexp(mantissa, exponent), Real(1) / s.pivot};
    return {s.pivot, mantissa, exponent};
  }

  template <class Tile>
  TENFOLD_OP static auto Gradient(const Tile& /*tile*/, const Slope& slope, const Params& params) {
    return [=](const auto& e) {
      const Real x = e.Wide();
      Real size;
      if (Hurries(params.p)) {
        size = slope.gain * Source::QuickTerm(Abs(x), slope.pivot, slope.extra, params.p - 1);
      } else {
        const Split ratio = Source::Ratio(Abs(x), slope.pivot, params.p - 1);
        size = Ldexp(ratio.mantissa * slope.gain, ratio.exponent + slope.extra);
      }
      // Like inf / inf, the share of an infinite element in an infinite norm has no value.
      return TimesSign(Select(IsFinite(x) | IsFinite(slope.pivot), size, Real(kNan)), x);
    };
  }
};
