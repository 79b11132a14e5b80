// The exact sum of 64-bit integers, in three digits of base 2^32.

struct Digits {
  static constexpr Accumulator kId = Accumulator::kSum;
  static constexpr bool kCanSkipNan = false;
  static constexpr int64_t kDigit = 0xFFFFFFFF;

  struct State {
    Int low, middle;  // In [0, 2^32).
    Int high;         // Signed.
  };

  TENFOLD_OP static State Carry(Int low, Int middle, Int high) {
    middle = middle + ShiftRight32(low);
    return {low & Int(kDigit), middle & Int(kDigit), high + ShiftRight32(middle)};
  }

  template <class Tile>
  TENFOLD_OP static State Fold(const Tile& tile, const FoldParams& params) {
    const Int extension(params.is_unsigned ? kDigit : -1);
    const auto step = [&](Pair<Int> sums, const auto& e) {
      const Int x = e.Keep(e.Value(), Int(0));
      return Pair<Int>{sums.first + (x & Int(kDigit)), sums.second + (ShiftRight32(x) & extension)};
    };
    const Pair<Int> sums = tile.Reduce(Pair<Int>{Int(0), Int(0)}, step, Plus());
    return Carry(sums.first, sums.second, Int(0));
  }

  TENFOLD_OP static State Merge(const State& a, const State& b, const FoldParams& /*params*/) {
    return Carry(a.low + b.low, a.middle + b.middle, a.high + b.high);
  }
};

struct IntegerSum {
  static constexpr Formula kId = Formula::kIntegerSum;
  using Source = Digits;

  TENFOLD_OP static Int Finish(const Digits::State& s, const Params& /*params*/) {
    return ShiftLeft32(s.middle) + s.low;
  }
  TENFOLD_OP static auto Fails(const Digits::State& s, const Params& params) {
    const Int sign = Select(Finish(s, params) < Int(0), Int(params.is_unsigned ? 0 : -1), Int(0));
    return s.high != sign;
  }
};
