#include "tenfold/kernels/cpu/device.h"
#include "tenfold/kernels/cpu/simd/targets.h"

#include "hwy/targets.h"
#include "tests/kernels/harness.h"

namespace tenfold::test {

// Each SIMD target of this CPU.
std::vector<Target> Targets() {
  std::vector<Target> targets;
  for (const int64_t simd : hwy::SupportedAndGeneratedTargets()) {
    const auto enter = [simd] {
      hwy::SetSupportedTargetsForTest(simd);
      std::unique_ptr<Device> device = cpu::MakeDevice(TestAllocator());
      EXPECT_EQ(device->model(), hwy::TargetName(simd));
      return device;
    };
    targets.push_back({hwy::TargetName(simd), enter});
  }
  return targets;
}

}  // namespace tenfold::test
