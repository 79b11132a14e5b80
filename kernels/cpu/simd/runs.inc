// Calls `visit(i)` for each i below `count`, and `prefetch(i)` before each run of kRun.
constexpr int64_t kRun = 64;
template <class Fetch, class Visit>
HWY_INLINE void ForEachIndex(int64_t count, Fetch prefetch, Visit visit) {
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    prefetch(i);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t k = 0; k < kRun; ++k) visit(i + k);
  }
  for (; i < count; ++i) visit(i);
}
