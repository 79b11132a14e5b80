// What the server does about a GPU that is wrong or broken.

#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "tests/cuda/fixture.h"
#include "tests/cuda/host/runner.h"

namespace tenfold::test {
namespace {

struct Sabotaged {
  explicit Sabotaged(Sabotage sabotage) { SabotageSecondGpu(sabotage); }
  ~Sabotaged() { SabotageSecondGpu(Sabotage::kNone); }
};

// Asks gRPC's health service, whose reply for SERVING is these two bytes.
bool IsServing(const std::string& address) {
  grpc::GenericStub stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  grpc::Slice bytes;
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call = stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check",
                                          grpc::ByteBuffer(&bytes, 1), &queue);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  EXPECT_TRUE(status.ok() && reply.DumpToSingleSlice(&bytes).ok());
  return std::string(bytes.begin(), bytes.end()) == "\x08\x01";
}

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
