// One group of a Panel, as the tile that ops/ops.inc describes.

enum class Validity {
  kAll,
  kNotNan,
  kWeighted,  // A weight of 0 is invalid, and so may NaN be.
};

// Without kRagged, the panel has an even number of steps, above 0, and no tail. With kSteps, it has
// just that many, and each row is read by an instruction of its own, which prefetchers can follow.
template <class T, Validity kValidity, bool kRagged, int64_t kSteps = 0>
class Tile {
 public:
  static constexpr bool kDense = kValidity == Validity::kAll;
  static constexpr bool kWeighted = kValidity == Validity::kWeighted;

  // With kPartial, only the first `lanes` lanes are part of the tile.
  template <bool kPartial>
  struct Item {
    static constexpr bool kWeighted = Tile::kWeighted;

    const T* value;
    const T* weight;
    Lanes<T> step;
    bool skip_nan;
    int64_t lanes = kLanes;

    TENFOLD_OP Lanes<T> Value() const { return Load(value); }
    TENFOLD_OP Real Wide() const { return LoadReal(value); }
    TENFOLD_OP Real Weight() const {
      return kWeighted ? Inside(LoadReal(weight), Real(0)) : Real(1);
    }
    TENFOLD_OP Lanes<T> Step() const { return step; }

    template <class U>
    TENFOLD_OP Lanes<U> Inside(Lanes<U> x, Lanes<U> otherwise) const {
      return kPartial ? Select(LaneNumbers<U>() < Lanes<U>(lanes), x, otherwise) : x;
    }

    template <class U>
    TENFOLD_OP Lanes<U> Keep(Lanes<U> x, Lanes<U> otherwise) const {
      x = Inside(x, otherwise);
      if constexpr (kWeighted) x = Select(As<U>(weight) == Lanes<U>(0), otherwise, x);
      if (kValidity == Validity::kNotNan || (kWeighted && skip_nan)) {
        x = Select(As<U>(value) == As<U>(value), x, otherwise);
      }
      return x;
    }
  };

  TENFOLD_OP Tile(const Panel& panel, int64_t group, bool skip_nan)
      : panel_(panel),
        group_(group),
        values_(reinterpret_cast<const T*>(panel.values) + group * panel.strides.group),
        weights_(kWeighted ? reinterpret_cast<const T*>(panel.weights) +
                                 group * panel.weight_strides.group
                           : nullptr),
        tail_(kRagged ? std::clamp<int64_t>(panel.tail - group * panel.tail_shrink, 0, kLanes) : 0),
        skip_nan_(skip_nan) {}

  template <class Partial, class Step, class Join>
  TENFOLD_OP Partial Reduce(Partial start, Step step, Join join) const {
    Partial even = start;
    Partial odd = start;
    Item<false> e{values_, weights_, Lanes<T>(0), skip_nan_};
    Cursor cursor = StartPass();
    if (!kRagged && panel_.steps < 2) __builtin_unreachable();
    const auto two_steps = [&] {
      even = step(even, e);
      Advance(e, cursor);
      odd = step(odd, e);
      Advance(e, cursor);
    };
    if constexpr (kSteps > 0) {
#pragma GCC unroll 8
      for (int64_t pairs = kSteps / 2; pairs > 0; --pairs) two_steps();
    } else {
      for (int64_t pairs = panel_.steps >> 1; pairs > 0; --pairs) two_steps();
    }
    even = join(even, odd);
    if constexpr (kRagged) {
      Item<true> last{e.value, e.weight, e.step, skip_nan_};
      for (int64_t left = (panel_.steps & 1) * kLanes + tail_; left > 0; left -= kLanes) {
        last.lanes = left;
        even = step(even, last);
        Advance(last, cursor);
      }
    }
    return even;
  }

  // Calls `visit` for every step, the tail's lanes all counting as valid.
  template <class Visit>
  TENFOLD_OP void ForEach(Visit visit) const {
    Item<false> e{values_, weights_, Lanes<T>(0), skip_nan_};
    Cursor cursor = StartPass();
    for (int64_t left = panel_.steps + (tail_ > 0 ? 1 : 0); left > 0; --left) {
      visit(e);
      Advance(e, cursor);
    }
  }

  TENFOLD_OP Real Weight(Real scale) const {
    if constexpr (kDense) {
      const Real steps(panel_.steps);
      return kRagged ? Select(LaneNumbers<double>() < Real(tail_), steps + Real(1), steps) : steps;
    } else if constexpr (kWeighted) {
      const auto add = [&](Real sum, const auto& e) { return MulAdd(e.Weight(), scale, sum); };
      if (!skip_nan_) return Reduce(Real(0), add, Plus());
      return SumOf(*this, [&](const auto& e) { return e.Weight() * scale; });
    } else {
      using L = Lanes<T>;
      const auto count = [](L sum, const auto& e) { return e.Keep(sum + L(1), sum); };
      return ToReal(Reduce(L(0), count, Plus()));
    }
  }

  TENFOLD_OP Tile Glance() const {
    Tile copy = *this;
    copy.started_ = true;
    return copy;
  }

  TENFOLD_OP Real First() const { return LoadReal(values_); }

  TENFOLD_OP Real PositionOf(Real step) const {
    const Real first = Load(panel_.lane_positions + group_ * kLanes) + Real(panel_.first_position);
    return MulAdd(step, Real(panel_.step_position), first);
  }

  TENFOLD_OP Lanes<T> StepAt(Real position) const {
    const Real steps = (position - PositionOf(Real(0))) * Real(1 / panel_.step_position);
    const Real nearest = Floor(steps + Real(0.5));
    return Narrow<T>(Select(PositionOf(nearest) == position, nearest, Real(-1)));
  }

 private:
  struct Cursor {
    bool fetches;  // Known at compile time, once a fold is inlined.
    uintptr_t address;
  };

  template <class U>
  TENFOLD_OP static Lanes<U> As(const T* from) {
    if constexpr (std::is_same_v<U, T>) {
      return Load(from);
    } else {
      return LoadReal(from);
    }
  }

  // The first pass over a tile fetches the next one, so that later passes overlap with memory.
  TENFOLD_OP Cursor StartPass() const {
    const Panel::Fetch& fetch = panel_.fetch;
    return {!std::exchange(started_, true),
            fetch.first + group_ * fetch.strides.group + (group_ >= fetch.turn ? fetch.jump : 0)};
  }

  template <bool kPartial>
  TENFOLD_OP void Advance(Item<kPartial>& e, Cursor& cursor) const {
    if (cursor.fetches) Prefetch<kLanes * sizeof(T)>(cursor.address);
    cursor.address += panel_.fetch.strides.step;
    e.value += panel_.strides.step;
    if constexpr (kWeighted) e.weight += panel_.weight_strides.step;
    e.step = e.step + Lanes<T>(1);
  }

  const Panel& panel_;
  const int64_t group_;
  const T* const values_;
  const T* const weights_;
  const int64_t tail_;
  const bool skip_nan_;
  mutable bool started_ = false;
};
