// Tensors, reductions and gradients through the C++ SDK.

#include <cstring>

#include "tenfold/sum_layer.h"
#include "tests/service/fixture.h"

namespace tenfold::test {
namespace {

using Sdk = ServiceTest;

TEST_F(Sdk, ViewsShareStorageAndOutliveTheirBase) {
  const Tensor column = Must(Must(Iota({3, 4}).Slice(0, 0, 3, 2)).Select(1, -1));
  EXPECT_THAT(Values(column), ElementsAre(3, 11));
  EXPECT_THAT(Values(column.Expand({2, -1})), ElementsAre(3, 11, 3, 11));
  const Tensor transposed = Must(Iota({2, 3}).Permute({1, 0}));
  EXPECT_THAT(Values(transposed), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(Must(Iota({2, 3}).Reshape({-1, 2})).shape(), (Dims{3, 2}));
  EXPECT_TRUE(Fails(transposed.Reshape({6}), StatusCode::kFailedPrecondition, "[6]"));
}

TEST_F(Sdk, LargeStridedTensorsTravelInChunks) {
  const std::vector<double> values = Values(Iota({7, 301, 503}).Permute({2, 0, 1}));
  int64_t wrong = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t expected = i % 2107 * 503 + i / 2107;
    wrong += values[i] != static_cast<double>(expected) ? 1 : 0;
  }
  EXPECT_EQ(values.size(), 7 * 301 * 503);
  EXPECT_EQ(wrong, 0);
}

TEST_F(Sdk, TensorsAbove4GiBWork) {
  constexpr int64_t kCount = (int64_t{1} << 30) + 1000;
  const auto read = [](int64_t offset, std::span<char> chunk) {
    std::memset(chunk.data(), 0, chunk.size());
    const float seven = 7;
    if (offset + std::ssize(chunk) == 4 * kCount) std::memcpy(chunk.last(4).data(), &seven, 4);
    return absl::OkStatus();
  };
  const Tensor x = Must(client_.UploadFrom({DType::kFloat32, {kCount}}, read));
  const std::vector<HostTensor> max = Must(x.Fetch({{{"max"}}}));
  EXPECT_THAT(max[0].As<double>(), ElementsAre(7));
  EXPECT_THAT(max[1].As<int64_t>(), ElementsAre(kCount - 1));
  EXPECT_THAT(Values(x.Slice(0, -2, kCount)), ElementsAre(0, 7));
}

TEST_F(Sdk, SeveralOpsComeBackInOrderAsInferred) {
  const Tensor x = Iota({2, 3});
  const Reduction reduction{{{"mean"}, {"var", 0}, {"min"}}, {0}, true};
  const std::vector<Tensor> results = Must(x.Reduce(reduction));
  const auto inferred = Must(client_.Infer(x.type(), reduction));
  ASSERT_EQ(results.size(), 4);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(inferred[i], std::pair(results[i].result_name(), results[i].type()));
  }
  EXPECT_EQ(inferred[3], std::pair(std::string("min.indices"), TensorType{DType::kInt64, {1, 3}}));
  EXPECT_THAT(Values(results[0]), ElementsAre(1.5, 2.5, 3.5));
  EXPECT_THAT(Values(results[1]), ElementsAre(2.25, 2.25, 2.25));
}

TEST_F(Sdk, FetchStreamsWhatDoesNotFitOneMessage) {
  const std::vector<HostTensor> max = Must(Iota({400'000, 2}).Fetch({{{"max"}}, {1}}));
  EXPECT_EQ(max[0].As<double>().back(), 799'999);
  EXPECT_EQ(max[1].As<int64_t>(), std::vector<int64_t>(400'000, 1));
  EXPECT_TRUE(HoldsSoon(0, /*memory_is_free=*/true));
}

TEST_F(Sdk, OperandsApplyForwardAndBackward) {
  const Tensor x = Iota({2, 3});
  const Operands operands{
      .where =
          Must(client_.Upload(HostTensor::Of<Bool>({3}, {Bool(true), Bool(false), Bool(true)}))),
      .weights = Must(client_.Upload(HostTensor::Of<double>({3}, {1, 5, 3}))),
      .minus = Must(client_.Upload(HostTensor::Of<int8_t>({}, {1})))};
  const Reduction mean{.ops = {{"mean"}}, .dims = {1}, .abs = true};
  EXPECT_THAT(Must(x.Fetch(mean, operands))[0].As<double>(), ElementsAre(1, 3.5));
  EXPECT_THAT(Values(x.Backward(mean, {}, operands)), ElementsAre(-0.25, 0, 0.75, 0.25, 0, 0.75));
}

TEST_F(Sdk, TheCastRoundsADifferenceEvenToTheInputsDType) {
  const Operands minus{.minus = Must(client_.Upload(HostTensor::Of<double>({2}, {-1, 2 + 1e-9})))};
  const Tensor x = Iota({2});
  EXPECT_LT(Must(x.Fetch({{{"sum"}}}, minus))[0].As<double>()[0], 0);
  EXPECT_THAT(Must(x.Fetch({.ops = {{"sum"}}, .dtype = DType::kFloat32}, minus))[0].As<double>(),
              ElementsAre(0));
}

TEST_F(Sdk, OutChangesOnlyItsOwnCells) {
  const Tensor x = Iota({4, 5});
  for (const bool keepdim : {false, true}) {
    const Tensor target = Must(client_.Zeros({DType::kFloat32, {4, 3}}));
    Must(x.ReduceInto({Must(keepdim ? target.Slice(1, 1, 2) : target.Select(1, 1))},
                      {{{"sum"}}, {1}, keepdim}));
    EXPECT_THAT(Values(target), ElementsAre(0, 10, 0, 0, 35, 0, 0, 60, 0, 0, 85, 0));
  }
  const Tensor square = Iota({2, 2});
  Must(square.ReduceInto({Must(square.Select(0, 1))}, {{{"sum"}}, {1}}));
  EXPECT_THAT(Values(square), ElementsAre(0, 1, 1, 5));
}

TEST_F(Sdk, BadOutIsRefusedAndUntouched) {
  const Tensor x = Iota({2, 3});
  const Tensor out = Iota({2});
  EXPECT_TRUE(IsInvalid(x.ReduceInto({out}, {{{"sum"}}, {0}}), "float32 [3]"));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({out}, {{{"argmax"}}, {1}}), "int64 [2]"));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({out}, {{{"aminmax"}}, {1}}), "2 results"));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({out, out}, {{{"aminmax"}}, {1}}), "overlap"));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({Must(out.AsStrided({{2}, {0}}))}, {{{"sum"}}, {1}}),
                        "overlaps itself"));
  const Tensor negative = Must(client_.Upload(HostTensor::Of<float>({2, 1}, {1, -1})));
  EXPECT_TRUE(IsInvalid(x.ReduceInto({out}, {{{"mean"}}, {1}}, {.weights = negative}), "negative"));
  EXPECT_THAT(Values(out), ElementsAre(0, 1));
}

TEST_F(Sdk, KeptAndRecomputedGradientsAgreeUntilTheInputIsWritten) {
  for (const int64_t length : {3, 5000}) {
    const Tensor x = Iota({2, length});
    const Reduction reduction{{{"var"}, {"max"}}, {1}};
    const Forward forward = Must(x.ReduceForBackward(reduction));
    const Gradients gradients = {Must(Iota({2, 2}).Select(1, 1)), Iota({2}), std::nullopt};
    const std::vector<double> gradient = Values(forward.Backward(gradients));
    EXPECT_EQ(gradient, Values(x.Backward(reduction, gradients)));
    EXPECT_EQ(gradient.front(), -1);
    EXPECT_EQ(gradient.back(), 4);

    Must(x.ReduceInto({Must(x.Select(1, 0))}, {{{"sum"}}, {1}}));
    EXPECT_TRUE(Fails(forward.Backward(), StatusCode::kFailedPrecondition, "written"));
  }
}

TEST_F(Sdk, NamesHoldTheirOwnReference) {
  Iota({2}, {.name = "a"});
  EXPECT_TRUE(HoldsSoon(0));
  const Tensor old = Must(client_.Get("a"));
  EXPECT_TRUE(Fails(client_.Upload(HostTensor::Of<float>({}, {1}), {.name = "a"}),
                    StatusCode::kAlreadyExists, "'a'"));
  Iota({3}, {.name = "a", .replace = true});
  EXPECT_EQ(Must(client_.List()).at("a").shape, Dims{3});
  Must(client_.Remove("a"));
  EXPECT_TRUE(Fails(client_.Get("a"), StatusCode::kNotFound, "'a'"));
  EXPECT_TRUE(Fails(client_.Remove("a"), StatusCode::kNotFound, "'a'"));
  EXPECT_THAT(Values(old), ElementsAre(0, 1));
}

TEST_F(Sdk, ZerosNeverShowEarlierData) {
  Iota({100'000});
  EXPECT_EQ(Values(client_.Zeros({DType::kFloat32, {100'000}})), std::vector<double>(100'000, 0));
}

TEST_F(Sdk, DeadlinesAndCancellationStopTheWork) {
  {
    const Tensor endless = Must(Iota({1}).Expand({int64_t{1} << 45}));
    EXPECT_EQ(endless.Reduce({{{"var"}}}, {}, {.timeout = absl::Milliseconds(50)}).status().code(),
              StatusCode::kDeadlineExceeded);
    std::stop_source stop;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stop.request_stop();
    });
    EXPECT_EQ(endless.Reduce({{{"var"}}}, {}, {.cancel = stop.get_token()}).status().code(),
              StatusCode::kCancelled);
  }
  EXPECT_TRUE(HoldsSoon(0, /*memory_is_free=*/true));
}

TEST_F(Sdk, ReconnectsAfterARestart) {
  const Tensor stale = Iota({2});
  const std::string address = server_->address();
  server_.reset();
  EXPECT_EQ(Client(address, absl::Milliseconds(50)).Info().status().code(),
            StatusCode::kUnavailable);
  server_ = Start(address);
  EXPECT_TRUE(Fails(stale.Reduce("sum"), StatusCode::kNotFound, "restarted"));
  EXPECT_THAT(Values(Iota({3}).Reduce("sum")), ElementsAre(3));
}

TEST_F(Sdk, OneClientServesManyThreads) {
  const Tensor x = Iota({300, 300});
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t row = 0; row < 40; ++row) {
        EXPECT_THAT(Values(Must(x.Reduce("amin", {1})).Select(0, row)), ElementsAre(300 * row));
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(HoldsSoon(1));
}

TEST_F(Sdk, SumToSizeUndoesABroadcast) {
  const Tensor x = Iota({2, 2, 3});
  const Tensor summed = Must(x.SumToSize({2, 1}));
  EXPECT_EQ(summed.shape(), (Dims{2, 1}));
  EXPECT_THAT(Values(summed), ElementsAre(24, 42));
  EXPECT_THAT(Values(x.SumToSize({})), ElementsAre(66));
  EXPECT_EQ(Values(x.SumToSize({2, 2, 3})), Values(x));
  EXPECT_TRUE(IsInvalid(x.SumToSize({2}), "[2]"));
}

TEST_F(Sdk, SumLayerFollowsItsOptions) {
  const auto shape = [&](SumLayerOptions options, const Dims& input) {
    return Must(SumLayer(options).Forward(Iota(input))).shape();
  };
  EXPECT_EQ(shape({}, {2, 3}), Dims{3});
  EXPECT_EQ(shape({}, {5}), Dims{1});
  EXPECT_EQ(shape({.squeeze = false}, {2, 3}), (Dims{1, 3}));
  EXPECT_EQ(shape({.sample_rank = 2}, {2, 3}), Dims{3});
  EXPECT_EQ(shape({.sample_rank = 2}, {7, 2, 3}), (Dims{7, 3}));
  EXPECT_EQ(shape({.dim = -1, .sample_rank = 2}, {7, 2, 3}), (Dims{7, 2}));

  SumLayer layer({.dim = 1, .average = true});
  EXPECT_THAT(Values(layer.Forward(Iota({3, 2}))), ElementsAre(0.5, 2.5, 4.5));
  const Tensor gradient = Must(layer.Backward(Must(Iota({3, 2}).Select(1, 1))));
  EXPECT_TRUE(gradient.layout().IsRowMajor());
  EXPECT_THAT(Values(gradient), ElementsAre(0.5, 0.5, 1.5, 1.5, 2.5, 2.5));
  layer.ClearState();
  EXPECT_TRUE(Fails(layer.Backward(gradient), StatusCode::kFailedPrecondition, "Forward"));
  EXPECT_TRUE(HoldsSoon(1));
}

}  // namespace
}  // namespace tenfold::test
