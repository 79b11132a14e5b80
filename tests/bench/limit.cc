#include "tests/bench/limit.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "tenfold/kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/bench/limit.cc"
#include "hwy/foreach_target.h"

#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tenfold::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Counts are of words, in multiples of kStride.
void Move(const uint64_t* from, int64_t reads, uint64_t* to, int64_t writes, bool stream) {
  const hn::ScalableTag<uint64_t> tag;
  constexpr int64_t kLanes = hn::MaxLanes(tag);
  constexpr int64_t kStride = 4 * kLanes;
  auto sum = hn::Iota(tag, 1);  // Some CPUs write lines of zeros faster than data.
  // Reads and writes take turns in proportion, as in a line-drawing algorithm.
  for (int64_t read = 0, written = 0; read < reads || written < writes;) {
    if (read < reads && read * writes <= written * reads) {
      const auto load = [&](int64_t i) { return hn::Load(tag, from + read + i * kLanes); };
      sum = hn::Xor(sum, hn::Xor(hn::Xor(load(0), load(1)), hn::Xor(load(2), load(3))));
      read += kStride;
      continue;
    }
    for (int64_t i = written; i < written + kStride; i += kLanes) {
      stream ? hn::Stream(sum, tag, to + i) : hn::Store(sum, tag, to + i);
    }
    written += kStride;
  }
  hn::Store(sum, tag, to);
  hwy::FlushStream();
}

}  // namespace tenfold::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::bench {

HWY_EXPORT(Move);

Limit::Limit(int threads, int64_t capacity)
    : allocator_(INT64_MAX),
      pool_(threads),
      source_(allocator_.Allocate(capacity).value()),
      sink_(allocator_.Allocate(capacity).value()) {
  std::memset(source_.get(), 1, capacity);
  std::memset(sink_.get(), 1, capacity);
}

double Limit::Seconds(int64_t read, int64_t written) {
  const int64_t pieces =
      std::clamp<int64_t>((read + written) >> 20, 1, int64_t{8} * pool_.threads());
  const auto words = [&](int64_t bytes) { return bytes / pieces / 256 * 32; };
  const auto time = [&](bool stream) {
    const auto start = std::chrono::steady_clock::now();
    pool_.Run(pieces, [&](int64_t piece) {
      HWY_DYNAMIC_DISPATCH(Move)
      (reinterpret_cast<const uint64_t*>(source_.get()) + piece * words(read), words(read),
       reinterpret_cast<uint64_t*>(sink_.get()) + piece * std::max<int64_t>(words(written), 32),
       words(written), stream);
    });
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const double cached = time(false);
  return std::min(cached, time(true));
}

}  // namespace tenfold::bench
#endif
