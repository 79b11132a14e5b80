#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <span>

namespace tenfold::test {

inline void Require(bool condition) {
  if (!condition) std::abort();
}

// Turns a fuzzer's bytes into choices, mostly sensible ones. Past the end, all bytes are 0.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool done() const { return bytes_.empty(); }
  std::span<const uint8_t> rest() const { return bytes_; }

  int Below(int count) {
    if (bytes_.empty()) return 0;
    const int byte = bytes_[0];
    bytes_ = bytes_.subspan(1);
    return byte % count;
  }
  bool OneIn(int count) { return Below(count) == count - 1; }

  template <class T>
  T Among(std::initializer_list<T> values) {
    return values.begin()[Below(static_cast<int>(values.size()))];
  }

  int64_t Integer() {
    using Limits = std::numeric_limits<int64_t>;
    if (!OneIn(4)) return Below(5);
    return Among<int64_t>({-1, -2, 17, 33, 49, 300, 4097, 270'000, int64_t{1} << 31,
                           int64_t{1} << 45, int64_t{1} << 46, int64_t{1} << 62, Limits::max(),
                           Limits::min()});
  }

  double Real() {
    using Limits = std::numeric_limits<double>;
    return Among({0.5, 0.0, 1.0, 0.999, 3.0, -1.5, 1e-300, 1e300, Limits::infinity(),
                  -Limits::infinity(), Limits::quiet_NaN()});
  }

 private:
  std::span<const uint8_t> bytes_;
};

}  // namespace tenfold::test
