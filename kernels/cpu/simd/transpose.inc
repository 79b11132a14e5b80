// Turns short rows into lanes, and back.

template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;
template <class T>
inline constexpr int64_t kVectorLanes = hn::MaxLanes(hn::ScalableTag<T>());

// The even and the odd elements of `low` followed by `high`.
template <class T>
HWY_INLINE void Unzip(Vector<T> low, Vector<T> high, Vector<T>& even, Vector<T>& odd) {
#if HWY_TARGET == HWY_SCALAR
  even = low;
  odd = high;
#else
  even = hn::ConcatEven(hn::ScalableTag<T>(), high, low);
  odd = hn::ConcatOdd(hn::ScalableTag<T>(), high, low);
#endif
}

// A vector of rows that lie `pitch` apart, kWidth elements of each.
template <int64_t kWidth, class Tag, class T>
HWY_INLINE hn::Vec<Tag> LoadRows(Tag tag, const T* from, [[maybe_unused]] int64_t pitch) {
  constexpr int64_t kRows = hn::MaxLanes(Tag()) / kWidth;
  if constexpr (kRows <= 1) {
    return hn::LoadU(tag, from);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadRows<kWidth>(half, from + kRows / 2 * pitch, pitch),
                       LoadRows<kWidth>(half, from, pitch));
#endif
  }
}

// The reverse, first row first.
template <int64_t kWidth, class Tag, class T>
HWY_INLINE void StoreRows(hn::Vec<Tag> rows, Tag tag, T* to, [[maybe_unused]] int64_t pitch) {
  constexpr int64_t kRows = hn::MaxLanes(Tag()) / kWidth;
  if constexpr (kRows <= 1) {
    hn::StoreU(rows, tag, to);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<Tag> half;
    StoreRows<kWidth>(hn::LowerHalf(half, rows), half, to, pitch);
    StoreRows<kWidth>(hn::UpperHalf(half, rows), half, to + kRows / 2 * pitch, pitch);
#endif
  }
}

// Transposes a matrix of kLanes * kWidth elements with kColumns columns; all are powers of two.
// `load` and `store` take the index of a vector's first element. Moving the even elements before
// the odd ones rotates the bits of every index by one place.
template <class T, int64_t kWidth, int64_t kColumns, class Load, class Store>
HWY_INLINE void TransposeBlock(Load load, Store store) {
  constexpr int64_t kVectors = kLanes * kWidth / kVectorLanes<T>;
  Vector<T> v[kVectors];
#pragma GCC unroll 32
  for (int64_t i = 0; i < kVectors; ++i) v[i] = load(i * kVectorLanes<T>);
#pragma GCC unroll 4
  for (int64_t done = 1; done < kColumns; done *= 2) {
    Vector<T> next[kVectors];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kVectors / 2; ++i) {
      Unzip<T>(v[2 * i], v[2 * i + 1], next[i], next[kVectors / 2 + i]);
    }
#pragma GCC unroll 32
    for (int64_t i = 0; i < kVectors; ++i) v[i] = next[i];
  }
#pragma GCC unroll 32
  for (int64_t i = 0; i < kVectors; ++i) store(v[i], i * kVectorLanes<T>);
}

// Makes lanes of kLanes rows, of which it reads kWidth steps and writes up to `steps`.
template <int64_t kWidth, class T>
HWY_INLINE void RowsToLanes(const T* from, int64_t pitch, int64_t ahead, int64_t steps, T* to,
                            int64_t to_pitch) {
  const hn::ScalableTag<T> tag;
  const auto store = [&](Vector<T> v, int64_t i) {
    if (i / kLanes < steps) hn::StoreU(v, tag, to + i / kLanes * to_pitch + i % kLanes);
  };
  const auto dense = [&](int64_t i) {
    if (ahead != 0) Prefetch<1>(from + i, ahead);
    return hn::LoadU(tag, from + i);
  };
  const auto strided = [&](int64_t i) {
    const T* const first = from + i / kWidth * pitch + i % kWidth;
    if (ahead != 0) Prefetch<1>(first, ahead);
    return LoadRows<kWidth>(tag, first, pitch);
  };
  if (pitch == kWidth) return TransposeBlock<T, kWidth, kWidth>(dense, store);
  TransposeBlock<T, kWidth, kWidth>(strided, store);
}

// Calls `visit` with the least power of two that covers `steps`, but at most kLanes.
template <int64_t kWidth = std::min<int64_t>(2, kLanes), class Visit>
HWY_INLINE void WithWidth(int64_t steps, Visit visit) {
  if constexpr (kWidth < kLanes) {
    if (steps > kWidth) return WithWidth<2 * kWidth>(steps, visit);
  }
  visit(std::integral_constant<int64_t, kWidth>());
}

template <class T>
HWY_FLATTEN void Transpose(const std::byte* bytes, int64_t rows, int64_t steps, int64_t pitch,
                           int64_t ahead, std::byte* out) {
  WithWidth(steps, [&](auto width) {
    constexpr int64_t kWidth = decltype(width)::value;
    for (int64_t row = 0; row < rows; row += kLanes) {
      for (int64_t step = 0; step < steps; step += kWidth) {
        const T* const from = reinterpret_cast<const T*>(bytes) + row * pitch + step;
        T* const to = reinterpret_cast<T*>(out) + row * steps + step * kLanes;
        if (rows - row >= kLanes) {
          RowsToLanes<kWidth>(from, pitch, ahead, kWidth, to, kLanes);
          continue;
        }
        T packed[kLanes * kWidth] = {};
        for (int64_t r = 0; r < rows - row; ++r) {
          std::memcpy(packed + r * kWidth, from + r * pitch, sizeof(T) * kWidth);
        }
        RowsToLanes<kWidth>(packed, kWidth, 0, kWidth, to, kLanes);
      }
    }
  });
}

template <class T>
HWY_FLATTEN void TransposeMatrix(const std::byte* bytes, int64_t rows, int64_t columns,
                                 int64_t pitch, std::byte* out) {
  // Each row may be a stream of its own, and they are too many for the hardware to prefetch. A
  // narrow strip is followed downwards, and a wide one to the side.
  const int64_t width = columns * sizeof(T);
  const int64_t lead_rows = pitch <= 2 * columns ? 16 * kLanes : width <= kCacheLine ? 32 : 0;
  const int64_t ahead =
      lead_rows > 0 ? lead_rows * pitch * sizeof(T) : RoundUp(width, 2 * kCacheLine);
  WithWidth(columns, [&](auto width) {
    constexpr int64_t kWidth = decltype(width)::value;
    for (int64_t next = 0; next < rows; next += kLanes) {
      const int64_t row = std::min(next, rows - kLanes);  // The last may overlap those before.
      for (int64_t column = 0; column < columns; column += kWidth) {
        RowsToLanes<kWidth>(reinterpret_cast<const T*>(bytes) + row * pitch + column, pitch, ahead,
                            columns - column, reinterpret_cast<T*>(out) + column * rows + row,
                            rows);
      }
    }
  });
}

template <class T>
HWY_FLATTEN void Untranspose(const std::byte* bytes, int64_t rows, int64_t steps, std::byte* out) {
  const hn::ScalableTag<T> tag;
  WithWidth(steps, [&](auto width) {
    constexpr int64_t kWidth = decltype(width)::value;
    for (int64_t row = 0; row < rows; row += kLanes) {
      // Backwards, because a row's last piece may spill into the next row's first.
      for (int64_t step = (steps - 1) / kWidth * kWidth; step >= 0; step -= kWidth) {
        const T* const from = reinterpret_cast<const T*>(bytes) + row * steps + step * kLanes;
        T* const to = reinterpret_cast<T*>(out) + row * steps + step;
        const auto load = [&](int64_t i) { return hn::LoadU(tag, from + i); };
        if (steps == kWidth) {
          TransposeBlock<T, kWidth, kLanes>(
              load, [&](Vector<T> v, int64_t i) { hn::StoreU(v, tag, to + i); });
          continue;
        }
        TransposeBlock<T, kWidth, kLanes>(load, [&](Vector<T> v, int64_t i) {
          StoreRows<kWidth>(v, tag, to + i / kWidth * steps + i % kWidth, steps);
        });
      }
    }
  });
}

void UnzipStates(const std::byte* states, int64_t groups, int64_t fields, std::byte* even_out,
                 std::byte* odd_out) {
  using T = uint64_t;
  const hn::ScalableTag<T> tag;
  for (int64_t g = 0; g < groups; ++g) {
    for (int64_t f = 0; f < fields; ++f) {
      for (int64_t lane = 0; lane < kLanes; lane += kVectorLanes<T>) {
        const auto load = [&](int64_t slot) {
          const int64_t word = ((2 * g + slot / kLanes) * fields + f) * kLanes + slot % kLanes;
          return hn::Load(tag, reinterpret_cast<const T*>(states) + word);
        };
        Vector<T> even;
        Vector<T> odd;
        Unzip<T>(load(2 * lane), load(2 * lane + kVectorLanes<T>), even, odd);
        const int64_t word = (g * fields + f) * kLanes + lane;
        hn::Store(even, tag, reinterpret_cast<T*>(even_out) + word);
        hn::Store(odd, tag, reinterpret_cast<T*>(odd_out) + word);
      }
    }
  }
}
