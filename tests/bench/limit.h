#pragma once

#include <cstdint>

#include "tenfold/kernels/runtime/context.h"

namespace tenfold::bench {

// Plain SIMD loops that only move memory: what no kernel can beat.
class Limit {
 public:
  // For up to `capacity` bytes each way.
  Limit(int threads, int64_t capacity);

  // The time in seconds to read and to write so many bytes, interleaved, on all threads. It is the
  // better of two runs: with ordinary stores, and with stores that bypass the caches.
  double Seconds(int64_t read, int64_t written);

 private:
  Allocator allocator_;
  ThreadPool pool_;
  Buffer source_;
  Buffer sink_;
};

}  // namespace tenfold::bench
