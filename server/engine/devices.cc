#include "tenfold/server/engine/devices.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/device.h"
#include "tenfold/server/engine/self_test.h"

namespace tenfold::server {
namespace {

absl::StatusOr<std::set<int>> ListedGpus(const std::string& list) {
  std::set<int> indices;
  for (absl::string_view name : absl::StrSplit(list, ',')) {
    int index = 0;
    if (name == "cpu") continue;
    if (name != "cuda" &&
        !(absl::ConsumePrefix(&name, "cuda:") && absl::SimpleAtoi(name, &index) && index >= 0)) {
      return Invalid(Quote(list), " is neither auto nor a list of devices such as cpu,cuda:0");
    }
    indices.insert(index);
  }
  return indices;
}

}  // namespace

Devices::Devices(Allocator& allocator) { all_.push_back(cpu::MakeDevice(allocator)); }

absl::Status Devices::OpenGpus(const Context& context, const std::string& wanted,
                               const GpuDriver* driver, const std::function<void()>& on_failure) {
  std::set<int> indices;
  if (wanted != "auto") {
    TENFOLD_ASSIGN_OR_RETURN(indices, ListedGpus(wanted));
    why_no_gpu_ = indices.empty() ? "it was started with --devices=cpu" : "";
    if (indices.empty()) return absl::OkStatus();
  }
  const absl::StatusOr<int> count =
      driver != nullptr ? driver->count() : absl::NotFoundError("it was built without CUDA");
  why_no_gpu_ = std::string(count.status().message());
  for (int i = 0; wanted == "auto" && i < count.value_or(0); ++i) indices.insert(i);
  for (const int index : indices) {
    if (index >= count.value_or(0)) {
      return Invalid("there is no cuda:", index, ": ",
                     count.ok() ? absl::StrCat("CUDA counts ", *count, " GPUs") : why_no_gpu_);
    }
    absl::StatusOr<std::unique_ptr<Device>> gpu = driver->open(index, on_failure);
    const absl::Status status = gpu.ok() ? SelfTest(context, cpu(), **gpu) : gpu.status();
    if (!status.ok()) {
      return Within(absl::StrCat("cannot use cuda:", index, " (--devices leaves it out)"), status);
    }
    all_.push_back(*std::move(gpu));
  }
  return absl::OkStatus();
}

absl::StatusOr<Device*> Devices::Find(const std::string& name) const {
  if (all_.size() > 1 && (name.empty() || name == "cuda")) return all_[1].get();
  for (const auto& device : all_) {
    if (name.empty() || name == device->name()) return device.get();
  }
  const auto format = [](std::string* out, const auto& device) { *out += device->name(); };
  return Invalid("this server has no device ", Quote(name), ", only ",
                 absl::StrJoin(all_, ", ", format),
                 why_no_gpu_.empty() ? "" : absl::StrCat(" (", why_no_gpu_, ")"));
}

}  // namespace tenfold::server
