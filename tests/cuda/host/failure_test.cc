// What the server does about a GPU that is wrong or broken.

#include "tests/cuda/fixture.h"
#include "tests/cuda/host/runner.h"

namespace tenfold::test {
namespace {

struct Sabotaged {
  explicit Sabotaged(Sabotage sabotage) { SabotageSecondGpu(sabotage); }
  ~Sabotaged() { SabotageSecondGpu(Sabotage::kNone); }
};

bool IsServing(const std::string& address) { return Client(address).CheckHealth().ok(); }

TEST(GpuFailure, AWrongResultStopsTheServerFromStarting) {
  const Sabotaged wrong(Sabotage::kSkip);
  EXPECT_TRUE(Fails(server::Server::Start(WithGpus()), StatusCode::kInternal,
                    "cannot use cuda:1 (--devices leaves it out): its self-test gives nan"));
  EXPECT_TRUE(server::Server::Start(WithGpus("cpu,cuda:0")).ok());
}

TEST(GpuFailure, AMissingGpuStopsTheServerFromStarting) {
  EXPECT_TRUE(IsInvalid(server::Server::Start(WithGpus("cuda:2")), "there is no cuda:2"));
  EXPECT_TRUE(IsInvalid(server::Server::Start(WithGpus("gpu")), "list of devices"));
}

TEST_F(GpuServiceTest, AFatalErrorFailsHealthChecksAndSparesOtherDevices) {
  const Tensor x = Iota({4}, {.device = "cuda:1"});
  EXPECT_TRUE(IsServing(server_->address()));
  {
    const Sabotaged crashing(Sabotage::kCrash);
    EXPECT_TRUE(Fails(x.Reduce("sum"), StatusCode::kInternal, "cuda:1 has failed"));
  }
  EXPECT_TRUE(Fails(x.Download(), StatusCode::kInternal, "illegal memory access"));
  EXPECT_FALSE(IsServing(server_->address()));
  EXPECT_THAT(Must(client_.Info()).gpus[1].failure, testing::HasSubstr("illegal memory access"));
  EXPECT_THAT(Values(Iota({4}, {.device = "cpu"}).Reduce("sum")), ElementsAre(6));
}

}  // namespace
}  // namespace tenfold::test
