// The lane vocabulary of ops.inc for one lane per thread, as a GPU has it. This is also where each
// function's contract is stated. Needs TENFOLD_OP, <bit>, <cmath> and <cstdint>.

template <class T>
using Lanes = T;
using Real = double;
using Int = int64_t;
template <class T>
using MaskOf = bool;

template <class T>
TENFOLD_OP T Select(bool mask, T yes, T no) {
  return mask ? yes : no;
}
// Whether any lane is set. Only for skipping work: the result must not depend on it.
TENFOLD_OP bool Any(bool mask) { return mask; }
TENFOLD_OP bool AsRealMask(bool mask) { return mask; }

// With a NaN, Min and Max may give either argument.
template <class T>
TENFOLD_OP T Min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
TENFOLD_OP T Max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
TENFOLD_OP bool IsNan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}
template <class T>
TENFOLD_OP T Abs(T x) {
  return std::abs(x);
}
template <class T>
TENFOLD_OP T ClearSignIf(bool clear, T x) {
  return clear ? Abs(x) : x;
}

template <class T>
TENFOLD_OP T NegateIf(bool negate, T x) {
  return negate ? -x : x;
}

// a * b + c, rounded once or twice.
template <class T>
TENFOLD_OP T MulAdd(T a, T b, T c) {
  return std::fma(a, b, c);
}
TENFOLD_OP Real Sqrt(Real x) { return std::sqrt(x); }
TENFOLD_OP Real Floor(Real x) { return std::floor(x); }
TENFOLD_OP Real CopySign(Real magnitude, Real sign) { return std::copysign(magnitude, sign); }
// For a positive normal x; anything for others.
TENFOLD_OP Real Log(Real x) { return std::log(x); }
// For x <= 0, -inf included; exactly 1 at 0. May flush a subnormal result to 0. Anything for NaN.
template <class T>
TENFOLD_OP T ExpOfNegative(T x) {
  return std::exp(x);
}

// 2^exponent for a whole exponent in [-1022, 1023], and 0 for -1023.
TENFOLD_OP Real Pow2(Real exponent) {
  return std::bit_cast<Real>(std::bit_cast<uint64_t>(exponent + (0x1p52 + 1023)) << 52);
}
// The exponent field, unbiased: -1023 for zero and subnormals, 1024 for infinities and NaN.
TENFOLD_OP Real ExponentOf(Real x) {
  return static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7FF) - 1023;
}
// A normal x with its exponent set to 0.
TENFOLD_OP Real MantissaOf(Real x) {
  constexpr uint64_t kField = uint64_t{0x7FF} << 52;
  return std::bit_cast<Real>((std::bit_cast<uint64_t>(x) & ~kField) | uint64_t{1023} << 52);
}

// To the 64-bit type that holds the value exactly, and back.
TENFOLD_OP Real Widen(float x) { return x; }
TENFOLD_OP Real Widen(Real x) { return x; }
TENFOLD_OP Int Widen(Int x) { return x; }
template <class T>
TENFOLD_OP T Narrow(Real x) {
  return static_cast<T>(x);
}
template <class T>
TENFOLD_OP Real ToReal(T x) {
  return static_cast<Real>(x);
}
// For a whole number in range; anything for others.
TENFOLD_OP Int ToInt(Real x) { return std::abs(x) < 0x1p63 ? static_cast<Int>(x) : 0; }

TENFOLD_OP Int ShiftRight32(Int x) { return x >> 32; }
TENFOLD_OP Int ShiftLeft32(Int x) { return x << 32; }
TENFOLD_OP Int WrappingTimes(Int a, Int b) {
  return static_cast<Int>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
