// One group of a Panel, as the tile that ops/ops.inc describes.

enum class Validity {
  kAll,
  kNotNan,
  kWeighted,  // A weight of 0 is invalid, and so may NaN be.
};

template <class T, Validity kValidity>
class Tile {
 public:
  static constexpr bool kDense = kValidity == Validity::kAll;
  static constexpr bool kWeighted = kValidity == Validity::kWeighted;

  // With kPartial, only the first `lanes` lanes are part of the tile.
  template <bool kPartial>
  struct Item {
    static constexpr bool kWeighted = Tile::kWeighted;

    const Tile& tile;
    const T* value;
    const T* weight;
    Lanes<T> step;
    int64_t lanes = kLanes;

    TENFOLD_OP Lanes<T> Value() const { return Load(value); }
    TENFOLD_OP Real Wide() const { return LoadReal(value); }
    TENFOLD_OP Real Weight() const {
      return kWeighted ? Inside(LoadReal(weight), Real(0)) : Real(1);
    }
    TENFOLD_OP Lanes<T> Step() const { return step; }
    TENFOLD_OP Real Position() const { return tile.PositionOf(ToReal(step)); }

    template <class U>
    TENFOLD_OP Lanes<U> Inside(Lanes<U> x, Lanes<U> otherwise) const {
      return kPartial ? Select(LaneNumbers<U>() < Lanes<U>(lanes), x, otherwise) : x;
    }

    template <class U>
    TENFOLD_OP Lanes<U> Keep(Lanes<U> x, Lanes<U> otherwise) const {
      x = Inside(x, otherwise);
      if constexpr (kWeighted) x = Select(As<U>(weight) == Lanes<U>(0), otherwise, x);
      if (kValidity == Validity::kNotNan || (kWeighted && tile.skip_nan_)) {
        x = Select(As<U>(value) == As<U>(value), x, otherwise);
      }
      return x;
    }
  };

  TENFOLD_OP Tile(const Panel& panel, int64_t group, bool skip_nan)
      : values_(reinterpret_cast<const T*>(panel.values) + group * panel.strides.group),
        weights_(kWeighted ? reinterpret_cast<const T*>(panel.weights) + group * panel.staged.group
                           : nullptr),
        value_stride_(panel.strides.step),
        weight_stride_(kWeighted ? panel.staged.step : 0),
        steps_(panel.steps),
        tail_(std::clamp<int64_t>(panel.tail - group * panel.tail_shrink, 0, kLanes)),
        ahead_(panel.ahead),
        skip_nan_(skip_nan),
        panel_(panel),
        group_(group) {}

  template <class Partial, class Step, class Join>
  TENFOLD_OP Partial Reduce(Partial start, Step step, Join join) const {
    Partial even = start;
    Partial odd = start;
    Item<false> e{*this, values_, weights_, Lanes<T>(0)};
    const int64_t ahead = std::exchange(ahead_, 0);
    for (int64_t pairs = steps_ / 2; pairs > 0; --pairs) {
      even = step(even, e);
      Advance(e, ahead);
      odd = step(odd, e);
      Advance(e, ahead);
    }
    even = join(even, odd);
    Item<true> last{*this, e.value, e.weight, e.step};
    for (int64_t left = steps_ % 2 * kLanes + tail_; left > 0; left -= kLanes) {
      last.lanes = left;
      even = step(even, last);
      Advance(last, ahead);
    }
    return even;
  }

  // Calls `visit` for every step, the tail's lanes all counting as valid.
  template <class Visit>
  TENFOLD_OP void ForEach(Visit visit) const {
    Item<false> e{*this, values_, weights_, Lanes<T>(0)};
    for (int64_t left = steps_ + (tail_ > 0 ? 1 : 0); left > 0; --left) {
      visit(e);
      Advance(e, ahead_);
    }
  }

  TENFOLD_OP Real Weight(Real scale) const {
    if constexpr (kDense) {
      return Real(steps_) + Select(LaneNumbers<double>() < Real(tail_), Real(1), Real(0));
    } else if constexpr (kWeighted) {
      return SumOf(*this, [&](const auto& e) { return e.Weight() * scale; });
    } else {
      using L = Lanes<T>;
      const auto count = [](L sum, const auto& e) { return e.Keep(sum + L(1), sum); };
      return ToReal(Reduce(L(0), count, Plus()));
    }
  }

  TENFOLD_OP Real First() const { return LoadReal(values_); }

  TENFOLD_OP Real PositionOf(Real step) const {
    const Real first = Load(panel_.lane_positions + group_ * kLanes) + Real(panel_.first_position);
    return MulAdd(step, Real(panel_.step_position), first);
  }

 private:
  template <class U>
  TENFOLD_OP static Lanes<U> As(const T* from) {
    if constexpr (std::is_same_v<U, T>) {
      return Load(from);
    } else {
      return LoadReal(from);
    }
  }

  // The first pass over a tile fetches the next one, so that later passes overlap with memory.
  template <bool kPartial>
  TENFOLD_OP void Advance(Item<kPartial>& e, int64_t ahead) const {
    Prefetch<kLanes * sizeof(T)>(e.value, ahead);
    e.value += value_stride_;
    e.weight += weight_stride_;
    e.step = e.step + Lanes<T>(1);
  }

  const T* values_;
  const T* weights_;
  int64_t value_stride_;
  int64_t weight_stride_;
  int64_t steps_;
  int64_t tail_;
  mutable int64_t ahead_;
  bool skip_nan_;
  const Panel& panel_;
  int64_t group_;
};
