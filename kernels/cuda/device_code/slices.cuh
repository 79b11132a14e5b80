#pragma once

// The elements of a slice as unsigned keys, for the order statistics and the histograms.

#include "tenfold/kernels/cuda/device_code/elements.cuh"
#include "tenfold/kernels/cuda/device_code/walk.cuh"
#include "tenfold/kernels/cuda/order_arguments.h"

#define TENFOLD_KERNEL(name) \
  __global__ void __launch_bounds__(kBlockThreads) name(const __grid_constant__ OrderArguments a)

namespace tenfold::cuda {

using Counter = unsigned long long;  // What CUDA's atomics take.

template <class T>
TENFOLD_OP Counter* AsCounter(T* word) {
  return reinterpret_cast<Counter*>(word);
}

TENFOLD_OP int64_t BlockOf(const OrderArguments& a) { return a.first_block + blockIdx.x; }
TENFOLD_OP int64_t ThreadOf(const OrderArguments& a) {
  return BlockOf(a) * kBlockThreads + threadIdx.x;
}

// Neighbouring blocks take neighbouring slices, whose elements may share cache lines.
struct Piece {
  int64_t slice, number;

  TENFOLD_OP explicit Piece(const OrderArguments& a)
      : slice(BlockOf(a) % a.slices), number(BlockOf(a) / a.slices) {}
};

TENFOLD_OP uint64_t Unsigned(const OrderArguments& a, int64_t key) {
  return static_cast<uint64_t>(key) + (uint64_t{1} << (a.key_bits - 1));
}
TENFOLD_OP int64_t Signed(const OrderArguments& a, uint64_t key) {
  return static_cast<int64_t>(key - (uint64_t{1} << (a.key_bits - 1)));
}
TENFOLD_OP uint64_t MaskedKey(const OrderArguments& a) { return ~uint64_t{0} >> (64 - a.key_bits); }
TENFOLD_OP bool IsNanKey(const OrderArguments& a, uint64_t key) {
  return order::IsFloating(a.kind) && key == MaskedKey(a) - 1;
}

struct Item {
  uint64_t key;
  bool valid;
};

class Slice {
 public:
  // `index` counts within the batch.
  TENFOLD_OP Slice(const OrderArguments& a, int64_t index)
      : a_(a), origin_(Moved({}, a.digits, a.kept_digits, a.first_slice + index)) {}

  TENFOLD_OP int64_t result() const { return origin_.at[kResult]; }
  TENFOLD_OP Place PlaceOf(int64_t position) const {
    return Moved(origin_, a_.digits + a_.kept_digits, a_.slice_digits, position);
  }

  TENFOLD_OP Item At(int64_t position) const {
    const Sources& s = a_.sources;
    const Place place = PlaceOf(position);
    if (s.where.first != nullptr && ElementAt<Bool>(s.where.first, place.at[kWhere]) == 0) {
      return {MaskedKey(a_), false};
    }
    return {Unsigned(a_, KeyAt(place.at[kInput], place.at[kMinus])), true};
  }

  // Calls `visit(position, item)` for this thread's share of a piece.
  template <class Visit>
  TENFOLD_OP void ForEachIn(int64_t piece, Visit visit) const {
    const int64_t end = Min(a_.length, (piece + 1) * a_.piece_length);
    for (int64_t first = piece * a_.piece_length + threadIdx.x; first < end;
         first += kQuad * kBlockThreads) {
      Item items[kQuad];  // All are loaded before any is used.
#pragma unroll
      for (int i = 0; i < kQuad; ++i) items[i] = At(Min(first + i * kBlockThreads, end - 1));
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (first + i * kBlockThreads < end) visit(first + i * kBlockThreads, items[i]);
      }
    }
  }

 private:
  TENFOLD_OP int64_t KeyAt(int64_t index, int64_t minus_index) const {
    const Sources& s = a_.sources;
    if (a_.kind == KeyKind::kFloat32 && IsPlain(s) && s.input.dtype == DType::kFloat32) {
      return order::KeyOfFloat(ElementAt<float>(s.input.first, index));
    }
    if (a_.kind == KeyKind::kFloat32) {
      return order::KeyOfFloat(TransformedAt<float>(s, index, minus_index).value);
    }
    if (a_.kind == KeyKind::kFloat64) {
      return order::KeyOfFloat(TransformedAt<double>(s, index, minus_index).value);
    }
    return order::KeyOfInteger(TransformedAt<int64_t>(s, index, minus_index).value, a_.kind);
  }

  const OrderArguments& a_;
  const Place origin_;
};

}  // namespace tenfold::cuda
