// The lane vocabulary of ops/ops.inc on Highway vectors; ops/scalar_lanes.inc has the contracts.
//
// Every type has as many lanes as a vector has floats, so 64-bit types take two vectors. That
// makes widening a lane-for-lane operation, and gives the CPU two independent chains to work on.

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<float>());
template <class T>
inline constexpr int64_t kVectorLanes = hn::MaxLanes(Tag<T>());
template <class T>
inline constexpr int kVectors = kLanes / kVectorLanes<T>;

template <class T>
struct Lanes {
  hn::Vec<Tag<T>> v[kVectors<T>];

  Lanes() = default;
  TENFOLD_OP explicit Lanes(T x) {
    v[0] = hn::Set(Tag<T>(), x);
    v[kVectors<T> - 1] = v[0];
  }
};

template <class T>
struct MaskOf {
  hn::Mask<Tag<T>> v[kVectors<T>];

  // A defaulted one would not be compiled for this target, and so could not inline NEON's.
  TENFOLD_OP MaskOf() {}
};

using Real = Lanes<double>;
using Int = Lanes<int64_t>;

// The `Out` whose i-th vector is `make(i)`.
template <class Out, class Make>
TENFOLD_OP Out Each(Make make) {
  Out out;
  out.v[0] = make(0);
  if constexpr (std::extent_v<decltype(out.v)> == 2) out.v[1] = make(1);
  return out;
}

#define TENFOLD_LANEWISE_1(Out, name, In, op)                   \
  template <class T>                                            \
  TENFOLD_OP Out<T> name(In<T> a) {                             \
    return Each<Out<T>>([&](int i) { return hn::op(a.v[i]); }); \
  }
#define TENFOLD_LANEWISE_2(Out, name, In, op)                           \
  template <class T>                                                    \
  TENFOLD_OP Out<T> name(In<T> a, In<T> b) {                            \
    return Each<Out<T>>([&](int i) { return hn::op(a.v[i], b.v[i]); }); \
  }
// clang-format off
TENFOLD_LANEWISE_1(Lanes, operator-, Lanes, Neg)
TENFOLD_LANEWISE_1(Lanes, Abs, Lanes, Abs)
TENFOLD_LANEWISE_1(Lanes, Sqrt, Lanes, Sqrt)
TENFOLD_LANEWISE_1(Lanes, Floor, Lanes, Floor)
TENFOLD_LANEWISE_1(MaskOf, operator!, MaskOf, Not)
TENFOLD_LANEWISE_2(Lanes, operator/, Lanes, Div)
TENFOLD_LANEWISE_2(Lanes, operator+, Lanes, Add)
TENFOLD_LANEWISE_2(Lanes, operator-, Lanes, Sub)
TENFOLD_LANEWISE_2(Lanes, operator*, Lanes, Mul)
TENFOLD_LANEWISE_2(Lanes, operator&, Lanes, And)
TENFOLD_LANEWISE_2(Lanes, operator^, Lanes, Xor)
TENFOLD_LANEWISE_2(Lanes, Min, Lanes, Min)
TENFOLD_LANEWISE_2(Lanes, Max, Lanes, Max)
TENFOLD_LANEWISE_2(Lanes, CopySign, Lanes, CopySign)
TENFOLD_LANEWISE_2(MaskOf, operator==, Lanes, Eq)
TENFOLD_LANEWISE_2(MaskOf, operator<, Lanes, Lt)
TENFOLD_LANEWISE_2(MaskOf, operator>, Lanes, Gt)
TENFOLD_LANEWISE_2(MaskOf, operator<=, Lanes, Le)
TENFOLD_LANEWISE_2(MaskOf, operator>=, Lanes, Ge)
TENFOLD_LANEWISE_2(MaskOf, operator&, MaskOf, And)
TENFOLD_LANEWISE_2(MaskOf, operator|, MaskOf, Or)
// clang-format on
#undef TENFOLD_LANEWISE_1
#undef TENFOLD_LANEWISE_2

// Highway's own != treats NaN differently from target to target.
template <class T>
TENFOLD_OP MaskOf<T> operator!=(Lanes<T> a, Lanes<T> b) {
  return !(a == b);
}

template <class T>
TENFOLD_OP MaskOf<T> IsNan(Lanes<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return Lanes<T>(0) == Lanes<T>(1);
  } else {
    return Each<MaskOf<T>>([&](int i) { return hn::IsNaN(x.v[i]); });
  }
}

template <class T>
TENFOLD_OP Lanes<T> Select(MaskOf<T> mask, Lanes<T> yes, Lanes<T> no) {
  return Each<Lanes<T>>([&](int i) { return hn::IfThenElse(mask.v[i], yes.v[i], no.v[i]); });
}

template <class T>
TENFOLD_OP bool Any(MaskOf<T> mask) {
  return !hn::AllFalse(Tag<T>(), hn::Or(mask.v[0], mask.v[kVectors<T> - 1]));
}

template <class T>
TENFOLD_OP MaskOf<double> AsRealMask(MaskOf<T> mask) {
  return Each<MaskOf<double>>([&](int i) { return hn::RebindMask(Tag<double>(), mask.v[i]); });
}

template <class To, class From>
TENFOLD_OP Lanes<To> BitsAs(Lanes<From> x) {
  return Each<Lanes<To>>([&](int i) { return hn::BitCast(Tag<To>(), x.v[i]); });
}

template <int kBits, class T>
TENFOLD_OP Lanes<T> ShiftBitsLeft(Lanes<T> x) {
  using Bits = Tag<hwy::MakeUnsigned<T>>;
  return Each<Lanes<T>>([&](int i) {
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<kBits>(hn::BitCast(Bits(), x.v[i])));
  });
}

template <class T>
TENFOLD_OP Lanes<T> Load(const T* from) {
  return Each<Lanes<T>>([&](int i) { return hn::LoadU(Tag<T>(), from + i * kVectorLanes<T>); });
}

template <class T>
TENFOLD_OP void Store(Lanes<T> x, T* to) {
  hn::StoreU(x.v[0], Tag<T>(), to);
  if constexpr (kVectors<T> == 2) hn::StoreU(x.v[1], Tag<T>(), to + kVectorLanes<T>);
}

template <class T>
TENFOLD_OP void Stream(Lanes<T> x, T* to) {
  hn::Stream(x.v[0], Tag<T>(), to);
  if constexpr (kVectors<T> == 2) hn::Stream(x.v[1], Tag<T>(), to + kVectorLanes<T>);
}

// 0, 1, 2, ...
template <class T>
TENFOLD_OP Lanes<T> LaneNumbers() {
  static constexpr T kNumbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Load(kNumbers);
}

using HalfTag = hn::Rebind<float, Tag<double>>;

TENFOLD_OP Real Widen(Real x) { return x; }
TENFOLD_OP Int Widen(Int x) { return x; }
TENFOLD_OP Real Widen(Lanes<float> x) {
#if HWY_TARGET == HWY_SCALAR
  return Real(hn::GetLane(x.v[0]));
#else
  return Each<Real>([&](int i) {
    return hn::PromoteTo(Tag<double>(), i == 0 ? hn::LowerHalf(HalfTag(), x.v[0])
                                               : hn::UpperHalf(HalfTag(), x.v[0]));
  });
#endif
}

template <class T>
TENFOLD_OP Lanes<T> Narrow(Lanes<float> x) {
  return x;
}
template <class T>
TENFOLD_OP Lanes<T> Narrow(Real x) {
  if constexpr (std::is_same_v<T, double>) {
    return x;
  } else {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // Highway's portable DemoteTo clamps where it should overflow to infinity.
    double wide[kLanes];
    float narrow[kLanes];
    Store(x, wide);
    for (int i = 0; i < kLanes; ++i) narrow[i] = static_cast<float>(wide[i]);
    return Load(narrow);
#else
    return Each<Lanes<T>>([&](int) {
      return hn::Combine(Tag<float>(), hn::DemoteTo(HalfTag(), x.v[1]),
                         hn::DemoteTo(HalfTag(), x.v[0]));
    });
#endif
  }
}

TENFOLD_OP Real ToReal(Real x) { return x; }
TENFOLD_OP Real ToReal(Lanes<float> x) { return Widen(x); }
TENFOLD_OP Real ToReal(Int x) {
  return Each<Real>([&](int i) { return hn::ConvertTo(Tag<double>(), x.v[i]); });
}
TENFOLD_OP Int ToInt(Real x) {
  x = Select(Abs(x) < Real(0x1p63), x, Real(0));
  return Each<Int>([&](int i) { return hn::ConvertTo(Tag<int64_t>(), x.v[i]); });
}

// Converting straight from memory saves the shuffle that Widen(Load(from)) needs.
template <class T>
TENFOLD_OP Real LoadReal(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return Each<Real>([&](int i) {
      return hn::PromoteTo(Tag<double>(), hn::LoadU(HalfTag(), from + i * kVectorLanes<double>));
    });
  } else {
    return ToReal(Load(from));
  }
}

template <class T>
TENFOLD_OP Lanes<T> MulAdd(Lanes<T> a, Lanes<T> b, Lanes<T> c) {
  return Each<Lanes<T>>([&](int i) { return hn::MulAdd(a.v[i], b.v[i], c.v[i]); });
}

template <class T>
TENFOLD_OP Lanes<T> ClearSignIf(bool clear, Lanes<T> x) {
  using Bits = hwy::MakeSigned<T>;
  return x & BitsAs<T>(Lanes<Bits>(clear ? std::numeric_limits<Bits>::max() : -1));
}

template <class T>
TENFOLD_OP Lanes<T> NegateIf(bool negate, Lanes<T> x) {
  using Bits = hwy::MakeSigned<T>;
  return x ^ BitsAs<T>(Lanes<Bits>(negate ? std::numeric_limits<Bits>::min() : 0));
}

TENFOLD_OP Int ShiftLeft32(Int x) { return ShiftBitsLeft<32>(x); }
TENFOLD_OP Int ShiftRight32(Int x) {
  return Each<Int>([&](int i) { return hn::ShiftRight<32>(x.v[i]); });
}
TENFOLD_OP Int WrappingTimes(Int a, Int b) {
  return BitsAs<int64_t>(BitsAs<uint64_t>(a) * BitsAs<uint64_t>(b));
}

// Added to 2^52, a small whole number lies in the low bits.
TENFOLD_OP Real Pow2(Real exponent) { return ShiftBitsLeft<52>(exponent + Real(0x1p52 + 1023)); }
TENFOLD_OP Real ExponentOf(Real x) {
  const Int bits = BitsAs<int64_t>(Abs(x));
  const Int field = Each<Int>([&](int i) { return hn::ShiftRight<52>(bits.v[i]); });
  return (BitsAs<double>(field) ^ Real(0x1p52)) - Real(0x1p52 + 1023);
}
TENFOLD_OP Real MantissaOf(Real x) {
  return (x & BitsAs<double>(Int(~(int64_t{0x7FF} << 52)))) ^ Real(1);
}

TENFOLD_OP Real Log(Real x) {
  return Each<Real>([&](int i) { return hn::Log(Tag<double>(), x.v[i]); });
}

// Every other term of exp's Taylor series, from r^kTerm / kTerm! on, divided by r^kTerm.
template <int kTerm, int kLast, class T>
TENFOLD_OP Lanes<T> ExpSeries(Lanes<T> square, double coefficient) {
  if constexpr (kTerm + 2 > kLast) {
    return Lanes<T>(coefficient);
  } else {
    return MulAdd(ExpSeries<kTerm + 2, kLast>(square, coefficient / ((kTerm + 1) * (kTerm + 2))),
                  square, Lanes<T>(coefficient));
  }
}

// Half the work of Highway's Exp, which also serves positive arguments and subnormal results.
template <class T>
TENFOLD_OP Lanes<T> ExpOfNegative(Lanes<T> x) {
  using L = Lanes<T>;
  constexpr bool kWide = std::is_same_v<T, double>;
  constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;
  constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  constexpr T kRounder = static_cast<T>(int64_t{3} << (kMantissaBits - 1)) + kBias;
  // ln 2 in two parts, the first short enough that its multiples are exact.
  constexpr T kLn2High = kWide ? 0x1.62e42fefp-1 : 0x1.62e4p-1;
  constexpr T kLn2Low = static_cast<T>(0.693147180559945309417232121458L - kLn2High);

  x = Max(x, L(-kBias * kLn2High));  // There the power of two below has all bits clear.
  const L shifted = MulAdd(x, L(1.4426950408889634), L(kRounder));
  const L whole = shifted - L(kRounder);
  const L rest = MulAdd(whole, L(-kLn2Low), MulAdd(whole, L(-kLn2High), x));
  // In two chains, since the wait for each step costs more than the steps.
  constexpr int kLast = kWide ? 12 : 6;
  const L square = rest * rest;
  const L power = ShiftBitsLeft<kMantissaBits>(shifted);
  const L series = MulAdd(ExpSeries<2, kLast>(square, 0.5), rest, ExpSeries<1, kLast>(square, 1));
  return MulAdd(series, rest, L(1)) * power;
}
