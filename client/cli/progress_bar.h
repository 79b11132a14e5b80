#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tenfold::cli {

// Shows a transfer on standard error, if that is a terminal and the transfer takes a while.
// Erases itself at the end.
class ProgressBar {
 public:
  explicit ProgressBar(const std::string& path);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void operator()(int64_t done, int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Clock::time_point next_draw_;
  bool drawn_ = false;
};

}  // namespace tenfold::cli
