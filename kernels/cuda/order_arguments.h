#pragma once

#include "tenfold/kernels/cuda/kernel_table.h"
#include "tenfold/kernels/ops/order.h"

// What the drivers of order statistics and histograms hand to their kernels.
namespace tenfold::cuda {

inline constexpr int kRadixBins = 1 << kRadixBits;

// Every kernel works on one *batch* of slices, most of them a *piece* of a slice to a block. A key
// here is unsigned, and has `key_bits` bits.
struct OrderArguments {
  int64_t first_block;
  Sources sources;
  KeyKind kind;
  int key_bits;
  bool locates;

  int64_t results, length;
  int64_t first_slice, slices;
  int64_t pieces, piece_length;

  const Pick* picks;
  int pick_count;
  // The picks that this launch takes, and the digit of their keys.
  int first_pick, end_pick;
  int shift;

  order::Census* censuses;  // [slice]
  // [slice][pick]. Until the key is found, `key` holds its leading digits. Until it is located,
  // `position` holds its rank among the keys with those digits.
  order::Choice* choices;
  uint64_t* counts;     // [slice][end of a pick][bin or piece]
  uint64_t* keys;       // [slice][position], for sorting.
  uint32_t* owners;     // The slice of each key.
  uint64_t* mode_runs;  // [slice]: the longest run's length, and the complement of its last rank.

  std::byte* gradient;
  DType gradient_dtype;

  // Of a histogram, whose slots are `counts`.
  const double* thresholds;
  int threshold_count;

  int kept_digits, slice_digits;
  Digit digits[kMostDigits];
};

static_assert(sizeof(OrderArguments) == 3168 && sizeof(Pick) == 72);
static_assert(sizeof(order::Census) == 16 && sizeof(order::Choice) == 64);

// In the order in which they run.
struct OrderKernels {
  Kernel<OrderArguments> choose_in_short;  // A thread per slice; does all but `deliver`.
  Kernel<OrderArguments> take_census;      // Also writes `keys` and `owners`, if they are there.
  Kernel<OrderArguments> measure_runs, first_longest_run;  // A thread per key.
  Kernel<OrderArguments> aim;           // A thread per choice; reads sorted `keys` if there are.
  Kernel<OrderArguments> tally_digits;  // Also narrows, if a slice is one piece.
  Kernel<OrderArguments> narrow;        // A thread per end.
  Kernel<OrderArguments> count_equal;
  Kernel<OrderArguments> locate;   // A block per end.
  Kernel<OrderArguments> deliver;  // A thread per slice.
};

const OrderKernels& SelectionKernels();

// For histograms: a thread per short slice, else a block per piece.
Kernel<OrderArguments> TallyKernel(bool is_short);

}  // namespace tenfold::cuda
