#include "progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

constexpr char kEraseLine[] = "\r\x1b[K";
constexpr int64_t kWidth = 24;

}  // namespace

ProgressBar::ProgressBar(const std::string& path)
    : label_(Printable(std::filesystem::path(path).filename().string().substr(0, 24))),
      next_draw_(isatty(STDERR_FILENO) != 0 ? Clock::now() + std::chrono::milliseconds(300)
                                            : Clock::time_point::max()) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs(kEraseLine, stderr);
}

void ProgressBar::operator()(int64_t done, int64_t total) {
  if (Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  drawn_ = true;
  std::string bar(kWidth * done / std::max<int64_t>(total, 1), '#');
  bar.resize(kWidth, '.');
  std::fprintf(stderr, "%s%s [%s] %ld of %ld MiB", kEraseLine, label_.c_str(), bar.c_str(),
               done >> 20, total >> 20);
}

}  // namespace tenfold::cli
