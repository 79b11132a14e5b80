#include "tenfold/server/rpc/capacity.h"

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tenfold/core/shape.h"

namespace tenfold::server {
namespace {

namespace fs = std::filesystem;

// The folders of the control groups that may limit `controller`, in versions 1 and 2: the process's
// own and all above it. A container sees its own group as the root.
std::vector<fs::path> GroupsFor(const std::string& controller) {
  const fs::path root = "/sys/fs/cgroup";
  std::vector<fs::path> folders;
  std::ifstream lines("/proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    const std::vector<std::string> controllers = absl::StrSplit(fields.at(1), ',');
    const bool is_version_2 = fields[1].empty();
    if (!is_version_2 && !std::ranges::contains(controllers, controller)) continue;
    folders.push_back(is_version_2 ? root : root / controller);
    for (const fs::path& name : fs::path(fields.at(2)).relative_path()) {
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

}  // namespace

int UsableCores() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  int64_t cores = std::max(1, CPU_COUNT(&allowed));
  for (const fs::path& group : GroupsFor("cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, CeilDiv(quota, period));
  }
  return static_cast<int>(cores);
}

int64_t UsableMemory() {
  int64_t bytes = std::numeric_limits<int64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) bytes = kib << 10;
  }
  for (const fs::path& group : GroupsFor("memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace tenfold::server
