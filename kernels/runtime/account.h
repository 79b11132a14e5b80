#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tenfold {

// What one tenant holds on all devices together. Thread-safe; outlives what it has paid for.
class Account {
 public:
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  explicit Account(int64_t limit = kUnlimited) : limit_(limit) {}

  int64_t used() const { return used_; }
  int64_t limit() const { return limit_; }

  absl::Status Take(int64_t bytes) {
    for (int64_t before = used_; bytes <= limit_ - before;) {
      if (used_.compare_exchange_weak(before, before + bytes)) return absl::OkStatus();
    }
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: ", bytes, " bytes are needed, and ", used(),
                     " of the tenant's limit of ", limit_, " are in use"));
  }
  // Whatever the limit; negative to give bytes back.
  void Adjust(int64_t bytes) { used_ += bytes; }

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace tenfold
