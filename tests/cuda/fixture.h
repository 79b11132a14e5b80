#pragma once

#include "tenfold/kernels/cuda/driver.h"
#include "tests/service/fixture.h"

namespace tenfold::test {

inline server::ServerOptions WithGpus(const std::string& devices = "auto") {
  return {.listen = "127.0.0.1:0",
          .metrics_listen = "off",
          .devices = devices,
          .gpu_driver = &cuda::Driver(),
          .data_root = testing::TempDir()};
}

class GpuServiceTest : public ServiceTest {
 protected:
  GpuServiceTest() : ServiceTest(Must(server::Server::Start(WithGpus()))) {}

  void SetUp() override {
    if (Must(client_.Info()).gpus.empty()) GTEST_SKIP() << "there is no GPU";
  }
};

}  // namespace tenfold::test
