#include "tenfold/kernels/cuda/driver.h"
#include "tests/cuda/host/runner.h"
#include "tests/kernels/harness.h"
#include "tests/support/expect.h"

namespace tenfold::test {

std::vector<Target> Targets() {
  const auto target = [](const char* name, bool reversed) {
    const auto enter = [reversed] {
      RunInReverse(reversed);
      return Must(cuda::Driver().open(0, nullptr));
    };
    return Target{name, enter, /*emulated=*/true};
  };
  return {target("HostForward", false), target("HostReversed", true)};
}

}  // namespace tenfold::test
