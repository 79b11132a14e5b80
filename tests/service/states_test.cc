// Partial states and batches, through the C++ SDK.

#include <cmath>
#include <cstring>
#include <random>

#include "tests/service/fixture.h"

namespace tenfold::test {
namespace {

using States = ServiceTest;
using Batches = ServiceTest;

TEST_F(States, PiecesFromTwoServersGiveTheWhole) {
  const Tensor whole = Iota({5, 2});
  const Reduction reduction{{{"var"}, {"max"}}, {0}};
  Reduction first = reduction;
  Reduction second = reduction;
  first.piece = Piece{{5, 2}, {0, 0}};
  second.piece = Piece{{5, 2}, {2, 0}};
  const Tensor head = Must(whole.Slice(0, 0, 2));

  const auto other_server = Start();
  const Tensor tail =
      Must(Client(other_server->address()).Upload(Must(Must(whole.Slice(0, 2, 5)).Download())));
  const Tensor carried = Must(client_.Upload(Must(Must(tail.State(second)).Download())));

  const Tensor merged = Must(client_.Merge({Must(head.State(first)), carried}));
  const std::vector<Tensor> results = Must(client_.Finish({merged}));
  EXPECT_THAT(Values(results[0]), ElementsAre(10, 10));
  EXPECT_THAT(Values(results[2]), ElementsAre(4, 4));
  EXPECT_THAT(Values(head.Backward(first, {}, {}, merged)), ElementsAre(-2, -2, -1, -1));
}

TEST_F(States, MismatchesAreNamed) {
  const Tensor x = Iota({2, 3});
  const Tensor state = Must(x.State({{{"var"}}, {0}}));
  EXPECT_TRUE(
      IsInvalid(client_.Merge({state, Must(x.State({{{"sum"}}, {0}}))}), "state 1: it is for sum"));
  EXPECT_TRUE(
      IsInvalid(client_.Merge({state, Must(x.State({{{"var", 0}}, {0}}))}), "correction=0"));
  EXPECT_TRUE(
      IsInvalid(client_.Merge({state, Must(x.State({{{"var"}}, {1}}))}), "shape [2], not [3]"));
  EXPECT_TRUE(IsInvalid(x.Backward({{{"std"}}, {0}}, {}, {}, state), "not for std"));
  EXPECT_TRUE(IsInvalid(client_.Merge({x}), "float32 [2, 3]"));
  EXPECT_TRUE(IsInvalid(client_.Merge({}), "no states"));
  const Tensor unplaced = Must(x.State({{{"argmax"}}, {0}}));
  EXPECT_TRUE(IsInvalid(client_.Merge({unplaced, unplaced}), "whole shape and start"));
  EXPECT_TRUE(
      IsInvalid(x.Backward({.ops = {{"mean"}}, .piece = Piece{{4, 3}, {0, 0}}}), "merged state"));
  EXPECT_TRUE(IsInvalid(client_.Merge({Must(state.Slice(0, 0, -8))}), "bytes after its header"));
  HostTensor future = Must(state.Download());
  future.bytes[8] = 2;
  EXPECT_TRUE(IsInvalid(client_.Merge({Must(client_.Upload(future))}), "version 2"));
}

TEST_F(States, DamageNeverHarmsTheServer) {
  const HostTensor state =
      Must(Must(Iota({2, 3}).State({.ops = {{"max"}, {"prod"}, {"norm", {}, 3}},
                                    .dims = {0},
                                    .piece = Piece{{4, 3}, {0, 0}}}))
               .Download());
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    HostTensor damaged = state;
    damaged.bytes[random() % damaged.bytes.size()] = static_cast<char>(random());
    const Tensor uploaded = Must(client_.Upload(damaged));
    const absl::Status status = client_.Finish({uploaded, uploaded}).status();
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  }
}

// Users store states. If this fails, the format has changed, and needs a new version.
TEST_F(States, KeepTheLayoutOfVersion1) {
  struct Row {
    Op op;
    std::vector<double> narrow, wide;
  };
  const std::vector<Row> table = {{{"mean"}, {8, 0, 2}, {2, 0, 2, 0, 2, 0}},
                                  {{"rms"}, {40, 0, 2}, {2.5, 0, 2, 0, 2, 0}},
                                  {{"norm", {}, 1}, {8, 0, 2}, {2, 0, 2, 0, 2, 0}},
                                  {{"var"}, {2, 4, 0, 8, 0}, {2, 0, 1, 0, 0.5, 0, 0, 0, 2, 0}},
                                  {{"prod"}, {1.5, 3, 0, 0, 0}, {1.5, 3, 0, 0, 0}},
                                  {{"logsumexp"}, {6, 1 + std::exp(-4)}, {6, 1 + std::exp(-4), 0}},
                                  {{"norm", {}, 3}, {6, 28 / 27.0}, {6, 28 / 27.0, 0}},
                                  {{"argmin"}, {-2, 0, 1}, {-2, 0, 1}},
                                  {{"any"}, {2, 0}, {2, 0}}};
  const auto fields = [&](const HostTensor& x, const Op& op) {
    const std::string bytes = Must(Must(Must(client_.Upload(x)).State({{op}})).Download()).bytes;
    EXPECT_EQ(bytes.substr(0, 9), "TENFOLDS\1");
    EXPECT_EQ(bytes.substr(56).c_str(), op.name);
    return HostTensor{{DType::kFloat64, {}}, bytes.substr(88)};
  };
  for (const Row& row : table) {
    EXPECT_THAT(fields(HostTensor::Of<float>({2}, {2, 6}), row.op).As<double>(),
                testing::Pointwise(testing::DoubleNear(1e-7), row.narrow))
        << row.op.name;
    EXPECT_THAT(fields(HostTensor::Of<double>({2}, {2, 6}), row.op).As<double>(),
                testing::Pointwise(testing::DoubleNear(1e-14), row.wide))
        << row.op.name;
  }
  const HostTensor integers = HostTensor::Of<int64_t>({2}, {2, int64_t{6} << 32});
  EXPECT_EQ(fields(integers, {"sum"}).bytes, HostTensor::Of<int64_t>({}, {2, 6, 0}).bytes);
  EXPECT_EQ(
      fields(integers, {"prod"}).bytes,
      HostTensor::Of<int64_t>({}, {int64_t{12} << 32, std::bit_cast<int64_t>(0x1p32 * 12)}).bytes);
}

TEST_F(Batches, StepsUseEarlierResults) {
  Iota({2, 3}, {.name = "x"});
  Batch batch;
  const Batch::Step x = batch.Get("x");
  const Batch::Step mean = batch.Reduce(x[0], {{{"mean"}}, {0}});
  const Batch::Step spread =
      batch.Fetch(x[0], {.ops = {{"amax"}}, .abs = true}, {.minus = mean[0]});
  const Batch::Step row = batch.AsStrided(x[0], {{3}, {1}, 3});
  const Batch::Step more = batch.Upload(HostTensor::Of<float>({1}, {100}));
  const Batch::Step merged =
      batch.Merge({batch.State(row[0], {{{"sum"}}})[0], batch.State(more[0], {{{"sum"}}})[0]});
  const Batch::Step total = batch.Finish({merged[0]});
  const Batch::Step gradient = batch.Backward(Iota({3, 2}), {{{"sum"}}, {1}}, {mean[0]});

  const std::vector<Batch::Outcome> steps = Must(client_.Run(batch));
  EXPECT_THAT(steps[spread.index].fetched[0].As<double>(), ElementsAre(1.5));
  EXPECT_THAT(steps[total.index].fetched[0].As<double>(), ElementsAre(112));
  EXPECT_THAT(Values(steps[gradient.index].tensors[0]), ElementsAre(1.5, 1.5, 2.5, 2.5, 3.5, 3.5));
}

TEST_F(Batches, AFailureNamesItsStepAndFreesTheRest) {
  Batch batch;
  const Batch::Step x = batch.Upload(HostTensor::Of<float>({2}, {1, 2}));
  batch.Reduce(batch.Reduce(x[0], {{{"sum"}}})[0], {{{"sum"}}, {4}});
  EXPECT_TRUE(IsInvalid(client_.Run(batch), "step 2: dim 4"));
  EXPECT_EQ(Must(client_.Info()).memory_used, 0);

  Batch hollow;
  hollow.Upload(HostTensor::Of<float>({2}, {}));
  EXPECT_TRUE(IsInvalid(client_.Run(hollow), "takes 8 bytes, not 0"));

  Batch ahead;
  ahead.Reduce(Batch::Step{0}[0], {{{"sum"}}});
  EXPECT_TRUE(IsInvalid(client_.Run(ahead), "'@0.0'"));
  for (int i = 0; i < 4096; ++i) ahead.Get("x");
  EXPECT_TRUE(IsInvalid(client_.Run(ahead), "4097"));
}

}  // namespace
}  // namespace tenfold::test
