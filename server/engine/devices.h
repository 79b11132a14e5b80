#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tenfold/kernels/device/device.h"

namespace tenfold::server {

// The CPU, and the GPUs that the server was asked to use.
class Devices {
 public:
  explicit Devices(Allocator& allocator);

  // `wanted` is "auto" for every GPU there is, or a list such as "cpu,cuda:1". A null `driver` has
  // no GPUs. Fails if a GPU is missing, or if its results differ from the CPU's.
  absl::Status OpenGpus(const Context& context, const std::string& wanted, const GpuDriver* driver,
                        const std::function<void()>& on_failure);

  // "cuda" is the first GPU. So is "", unless there is none.
  absl::StatusOr<Device*> Find(const std::string& name) const;

  Device& cpu() const { return *all_[0]; }
  const std::vector<std::unique_ptr<Device>>& all() const { return all_; }
  // Why there is no GPU; empty if there is one.
  const std::string& why_no_gpu() const { return why_no_gpu_; }

 private:
  std::vector<std::unique_ptr<Device>> all_;
  std::string why_no_gpu_;
};

}  // namespace tenfold::server
