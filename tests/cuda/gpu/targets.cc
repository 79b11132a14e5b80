#include "tenfold/kernels/cuda/driver.h"
#include "tests/kernels/harness.h"
#include "tests/support/expect.h"

namespace tenfold::test {

std::vector<Target> Targets() {
  const auto enter = [] {
    return cuda::Driver().count().ok() ? Must(cuda::Driver().open(0, nullptr)) : nullptr;
  };
  return {{"Gpu", enter}};
}

}  // namespace tenfold::test
