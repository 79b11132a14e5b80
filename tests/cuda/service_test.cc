// Tensors on a GPU, through the SDK.

#include <future>
#include <numeric>

#include "tenfold/save.h"
#include "tests/cuda/fixture.h"

namespace tenfold::test {
namespace {

TEST_F(GpuServiceTest, TensorsGoToTheGpuAndResultsStayThere) {
  const Tensor x = Iota({2, 3});
  EXPECT_EQ(x.device(), "cuda:0");
  const Forward forward = Must(x.ReduceForBackward({{{"var"}}, {1}}));
  const Tensor gradient = Must(forward.Backward());
  EXPECT_EQ(forward.results()[0].device(), "cuda:0");
  EXPECT_EQ(gradient.device(), "cuda:0");
  EXPECT_THAT(Values(gradient), ElementsAre(-1, 0, 1, -1, 0, 1));
  EXPECT_THAT(Must(x.Fetch({{{"sum"}}, {0}}))[0].As<double>(), ElementsAre(3, 5, 7));
  EXPECT_EQ(Iota({2}, {.device = "cpu"}).device(), "cpu");
}

TEST_F(GpuServiceTest, LargeViewsCrossTheBusInEveryDirection) {
  const auto view = [&](const char* device) {
    return Must(Must(Iota({1001, 700}, {.device = device}).Permute({1, 0})).Slice(0, 1, 699));
  };
  const std::vector<double> expected = Values(view("cpu"));
  EXPECT_EQ(Values(view("cuda")), expected);
  Tensor copy = view("cpu");
  for (const std::string& device : Must(client_.Info()).devices) {
    copy = Must(copy.Copy(device));
    EXPECT_EQ(copy.device(), device);
    EXPECT_EQ(Values(copy), expected);
  }
  EXPECT_EQ(Values(view("cuda").Copy("cpu")), expected);
  EXPECT_EQ(Values(view("cuda").Copy("cuda")), expected);
}

TEST_F(GpuServiceTest, FilesLoadOntoTheGpu) {
  std::vector<int32_t> values(700'001);
  std::iota(values.begin(), values.end(), 0);
  const std::string path = absl::StrCat(testing::TempDir(), "tenfold-", getpid(), ".safetensors");
  const Tensor x = Must(client_.Upload(HostTensor::Of({700'001}, values)));
  Must(SaveSafetensors(path, {{"x", x}}, {{"made by", "a test"}}));
  const Loaded loaded = Must(client_.Load(path));
  std::remove(path.c_str());
  EXPECT_EQ(loaded.metadata, (Metadata{{"made by", "a test"}}));
  EXPECT_EQ(loaded.tensors.at("x").device(), "cuda:0");
  EXPECT_EQ(Must(loaded.tensors.at("x").Download()).As<int32_t>(), values);
}

TEST_F(GpuServiceTest, OutChangesOnlyItsView) {
  const Tensor table = Must(client_.Zeros({DType::kFloat32, {2, 3}}));
  Must(Iota({2, 4}).ReduceInto({Must(table.Select(1, 1))}, {{{"sum"}}, {1}}));
  EXPECT_THAT(Values(table), ElementsAre(0, 6, 0, 0, 22, 0));
}

TEST_F(GpuServiceTest, EmptyTensorsWork) {
  const Tensor empty = Must(client_.Zeros({DType::kFloat32, {2, 0}}));
  EXPECT_THAT(Values(empty.Reduce("prod", {1})), ElementsAre(1, 1));
  EXPECT_TRUE(Values(Must(empty.Copy("cpu")).Copy("cuda")).empty());
  EXPECT_TRUE(Values(empty.Reduce("sum", {0})).empty());
}

TEST_F(GpuServiceTest, MixedDevicesAreRefused) {
  const Tensor x = Iota({3});
  const Tensor host = Iota({}, {.device = "cpu"});
  const Reduction sum{{{"sum"}}};
  EXPECT_TRUE(IsInvalid(x.Reduce(sum, {.weights = host}), "on cuda:0, but weights is on cpu"));
  EXPECT_TRUE(IsInvalid(host.Reduce(sum, {.minus = Iota({})}), "on cpu, but minus is on cuda:0"));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({host}, sum), "out is on cpu"));
  EXPECT_TRUE(IsInvalid(x.Backward(sum, {host}), "a gradient is on cpu"));
  EXPECT_TRUE(IsInvalid(x.Copy("cuda:99"), "no device 'cuda:99', only cpu, cuda:0"));
}

TEST_F(GpuServiceTest, StatesOfBothDevicesMerge) {
  const Reduction reduction{{{"var"}, {"amax"}}, {0}};
  const Tensor tail = Must(Iota({5, 2}, {.device = "cpu"}).Slice(0, 2, 5));
  const Tensor on_gpu = Must(Iota({2, 2}).State(reduction));
  const Tensor on_cpu = Must(tail.State(reduction));
  for (const auto& states : {std::vector{on_gpu, on_cpu}, std::vector{on_cpu, on_gpu}}) {
    const std::vector<Tensor> results = Must(client_.Finish(states));
    EXPECT_EQ(results[0].device(), states[0].device());
    EXPECT_THAT(Values(results[0]), ElementsAre(10, 10));
    EXPECT_THAT(Values(results[1]), ElementsAre(8, 9));
  }
}

TEST_F(GpuServiceTest, RunningOutOfMemoryHarmsNothing) {
  const Tensor x = Iota({4});
  const GpuInfo before = Must(client_.Info()).gpus[0];
  const TensorType all{DType::kUInt8, {before.memory_limit}};
  EXPECT_TRUE(Fails(client_.Zeros(all), StatusCode::kResourceExhausted, "out of memory on cuda:0"));
  EXPECT_THAT(Must(x.Fetch({{{"sum"}}}))[0].As<double>(), ElementsAre(6));
  const GpuInfo after = Must(client_.Info()).gpus[0];
  EXPECT_EQ(after.memory_used, before.memory_used);
  EXPECT_EQ(after.failure, "");
}

TEST_F(GpuServiceTest, CallsRunSideBySide) {
  std::vector<std::future<std::vector<double>>> sums;
  for (int64_t n = 100; n < 116; ++n) {
    sums.push_back(
        std::async(std::launch::async, [=, this] { return Values(Iota({n}).Reduce("sum")); }));
  }
  for (int64_t n = 100; n < 116; ++n)
    EXPECT_THAT(sums[n - 100].get(), ElementsAre(n * (n - 1) / 2));
}

}  // namespace
}  // namespace tenfold::test
