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

// Transposes a dense matrix of kCount elements with kColumns columns; both are powers of two.
// Moving the even elements before the odd ones rotates the bits of every index by one place.
template <class T, int64_t kCount, int64_t kColumns>
HWY_INLINE void TransposeBlock(const T* from, T* to) {
  constexpr int64_t kVectors = kCount / kVectorLanes<T>;
  const hn::ScalableTag<T> tag;
  Vector<T> v[kVectors];
#pragma GCC unroll 32
  for (int64_t i = 0; i < kVectors; ++i) v[i] = hn::LoadU(tag, from + i * kVectorLanes<T>);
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
  for (int64_t i = 0; i < kVectors; ++i) hn::StoreU(v[i], tag, to + i * kVectorLanes<T>);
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
    HWY_ALIGN T packed[kLanes * kWidth];
    for (int64_t row = 0; row < rows; row += kLanes) {
      const int64_t present = std::min(kLanes, rows - row);
      for (int64_t step = 0; step < steps; step += kWidth) {
        const T* from = reinterpret_cast<const T*>(bytes) + row * pitch + step;
        if (pitch != kWidth || present < kLanes) {
          if (present < kLanes) std::fill_n(packed, kLanes * kWidth, 0);
          for (int64_t r = 0; r < present; ++r) {
            Prefetch<sizeof(T) * kWidth>(from + r * pitch, ahead);
            std::memcpy(packed + r * kWidth, from + r * pitch, sizeof(T) * kWidth);
          }
          from = packed;
        }
        TransposeBlock<T, kLanes * kWidth, kWidth>(
            from, reinterpret_cast<T*>(out) + row * steps + step * kLanes);
      }
    }
  });
}

template <class T>
HWY_FLATTEN void Untranspose(const std::byte* bytes, int64_t rows, int64_t steps, std::byte* out) {
  WithWidth(steps, [&](auto width) {
    constexpr int64_t kWidth = decltype(width)::value;
    HWY_ALIGN T packed[kLanes * kWidth];
    for (int64_t row = 0; row < rows; row += kLanes) {
      // Backwards, because a row's last piece may spill into the next row's first.
      for (int64_t step = (steps - 1) / kWidth * kWidth; step >= 0; step -= kWidth) {
        const T* from = reinterpret_cast<const T*>(bytes) + row * steps + step * kLanes;
        T* to = reinterpret_cast<T*>(out) + row * steps + step;
        TransposeBlock<T, kLanes * kWidth, kLanes>(from, steps == kWidth ? to : packed);
        for (int64_t r = 0; steps != kWidth && r < kLanes; ++r) {
          std::memcpy(to + r * steps, packed + r * kWidth, sizeof(T) * kWidth);
        }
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
