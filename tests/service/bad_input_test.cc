// What a client can get wrong, partly through the bare stub, which checks nothing.

#include <cmath>

#include "grpcpp/create_channel.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/v1/tensor_service.grpc.pb.h"
#include "tests/service/fixture.h"

namespace tenfold::test {
namespace {

class BadInput : public ServiceTest {
 protected:
  // Whatever was sent, the server still runs and the named tensor is as it was.
  void TearDown() override { EXPECT_THAT(Values(client_.Get("x")), ElementsAre(0, 1, 2, 3, 4, 5)); }

  absl::Status Replace(const std::vector<std::string>& chunks, bool described = true) {
    grpc::ClientContext context;
    v1::TensorInfo info;
    const auto writer = stub_->Upload(&context, &info);
    v1::UploadRequest message;
    if (described) {
      wire::Write(x_.type(), message.mutable_tensor()->mutable_type());
      message.mutable_tensor()->set_name("x");
      message.mutable_tensor()->set_replace(true);
    }
    for (const std::string& chunk : chunks) {
      message.set_data(chunk);
      writer->Write(message);
      message.clear_tensor();
    }
    writer->WritesDone();
    return wire::FromGrpc(writer->Finish());
  }

  template <class Method, class Request, class Reply>
  absl::Status Send(Method method, const Request& request, Reply reply) {
    grpc::ClientContext context;
    return wire::FromGrpc(((*stub_).*method)(&context, request, &reply));
  }

  using Stub = v1::TensorService::Stub;
  const std::shared_ptr<grpc::Channel> channel_ =
      grpc::CreateChannel(server_->address(), grpc::InsecureChannelCredentials());
  const std::unique_ptr<Stub> stub_ = v1::TensorService::NewStub(channel_);
  const Tensor x_ = Iota({2, 3}, {.name = "x"});
};

TEST_F(BadInput, Reductions) {
  const std::vector<std::pair<Reduction, std::string>> table = {
      {{{{"sum"}}, {2}}, "dim 2"},
      {{{{"sum"}}, {INT64_MIN}}, "dim -9223372036854775808"},
      {{{{"sum"}}, {1, -1}}, "twice"},
      {{{{"summ\n"}}}, "'summ\\x0a'"},
      {{{{std::string(100'000, 's')}}}, "unknown op"},
      {{}, "not 0"},
      {{{{"sum", 1}}}, "no correction"},
      {{{{"var", NAN}}}, "nan"},
      {{{{"norm", {}, NAN}}}, "nan"},
      {{.ops = {{"sum"}}, .dtype = DType(99)}, "99"},
      {{.ops = {{"mean"}}, .dtype = DType::kInt32}, "int32"},
      {{.ops = {{"sum"}}, .piece = Piece{{2, 3}, {1, 0}}}, "[1, 0]"}};
  for (const auto& [reduction, text] : table) {
    EXPECT_TRUE(IsInvalid(x_.Reduce(reduction), text));
    EXPECT_TRUE(IsInvalid(x_.Backward(reduction), text));
  }
}

TEST_F(BadInput, OperandsAndGradients) {
  const Reduction sum{{{"sum"}}, {1}};
  EXPECT_TRUE(IsInvalid(x_.Reduce(sum, {.minus = Iota({2})}),
                        "minus: shape [2] does not broadcast to [2, 3]"));
  EXPECT_TRUE(IsInvalid(x_.Reduce(sum, {.where = x_}), "not float32"));
  EXPECT_TRUE(IsInvalid(x_.Reduce({{{"amax"}}}, {.weights = x_}), "amax takes no weights"));
  EXPECT_TRUE(IsInvalid(x_.Backward(sum, {Iota({3})}), "float32 [3]"));
  EXPECT_TRUE(IsInvalid(x_.Backward(sum, {x_, x_}), "not 2"));
  EXPECT_TRUE(IsInvalid(x_.Backward({{{"argmax"}}}), "argmax"));
  EXPECT_TRUE(IsInvalid(Must(client_.Zeros({DType::kInt8, {2, 3}})).Backward(sum), "int8"));
}

TEST_F(BadInput, Shapes) {
  const auto zeros = [&](const Dims& shape) { return client_.Zeros({DType::kFloat64, shape}); };
  EXPECT_TRUE(IsInvalid(zeros({2, -1}), "[2, -1]"));
  EXPECT_TRUE(IsInvalid(zeros({int64_t{1} << 32, int64_t{1} << 32}), "4294967296"));
  EXPECT_TRUE(IsInvalid(zeros({0, INT64_MAX, 2}), "more than"));
  EXPECT_TRUE(IsInvalid(zeros(Dims(33, 1)), "33"));
  EXPECT_TRUE(Fails(zeros({int64_t{1} << 40}), StatusCode::kResourceExhausted, "8796093022208"));
  EXPECT_TRUE(IsInvalid(client_.Zeros({DType(0), {}}), "dtype"));
  EXPECT_TRUE(IsInvalid(
      client_.Upload(HostTensor::Of<float>({}, {1}), {.name = std::string(2000, 'n')}), "2000"));
}

TEST_F(BadInput, Views) {
  for (const Layout& layout : {Layout{{7}, {1}},
                               {{2}, {1}, 5},
                               {{2}, {INT64_MAX}},
                               {{}, {}, 6},
                               {{1 << 20, 1 << 20}, {int64_t{1} << 44, 1}}}) {
    EXPECT_TRUE(IsInvalid(x_.AsStrided(layout), "leaves its storage of 6"));
  }
  EXPECT_TRUE(IsInvalid(x_.AsStrided({{2}, {-1}, 3}), "negative stride"));
  EXPECT_TRUE(IsInvalid(x_.AsStrided({{2}, {1}, -1}), "negative offset"));
  EXPECT_TRUE(IsInvalid(x_.AsStrided({{2}, {}}), "one stride per dim"));
  EXPECT_THAT(Values(Must(x_.AsStrided({{1, 2}, {INT64_MAX, 1}, 1})).Reduce("sum")),
              ElementsAre(3));
}

TEST_F(BadInput, Handles) {
  const Tensor gone = Iota({2});
  v1::ReleaseRequest release;
  release.add_handles(gone.handle());
  Must(Send(&Stub::Release, release, v1::ReleaseResponse()));
  EXPECT_TRUE(Fails(Send(&Stub::Release, release, v1::ReleaseResponse()), StatusCode::kNotFound,
                    gone.handle()));
  EXPECT_TRUE(Fails(gone.Download(), StatusCode::kNotFound, "released"));
  v1::ReduceBackwardRequest backward;
  backward.set_kept("nonsense");
  EXPECT_TRUE(Fails(Send(&Stub::ReduceBackward, backward, v1::Results()), StatusCode::kNotFound,
                    "'nonsense'"));
  backward.set_kept(x_.handle());
  EXPECT_TRUE(IsInvalid(Send(&Stub::ReduceBackward, backward, v1::Results()), "not a kept"));
  EXPECT_TRUE(IsInvalid(Send(&Stub::Reduce, v1::ReduceRequest(), v1::Results()), "missing"));
}

TEST_F(BadInput, Uploads) {
  EXPECT_TRUE(IsInvalid(Replace({"12345678", "1234"}), "takes 24 bytes, but the upload has 12"));
  EXPECT_TRUE(IsInvalid(Replace({std::string(24, 'x'), "!"}), "25"));
  EXPECT_TRUE(IsInvalid(Replace({"1234"}, /*described=*/false), "description"));
  const auto failing = [](int64_t offset, std::span<char>) {
    return offset == 0 ? absl::OkStatus() : absl::DataLossError("the disk failed");
  };
  EXPECT_TRUE(Fails(client_.UploadFrom({DType::kUInt8, {5 << 20}}, failing, {"x", true}),
                    StatusCode::kDataLoss, "disk"));
  v1::CreateRequest create;
  wire::Write(x_.type(), create.mutable_tensor()->mutable_type());
  create.set_data("123");
  EXPECT_TRUE(IsInvalid(Send(&Stub::Create, create, v1::TensorInfo()), "not 3"));
  create.mutable_tensor()->set_device("cuda:0");
  EXPECT_TRUE(IsInvalid(Send(&Stub::Create, create, v1::TensorInfo()), "'cuda:0'"));
  EXPECT_TRUE(HoldsSoon(1));
}

TEST_F(BadInput, ListenAddresses) {
  const auto start = [](const std::string& address) {
    return server::Server::Start({address, "off"});
  };
  EXPECT_TRUE(IsInvalid(start("0.0.0.0:0"), "not on loopback"));
  EXPECT_TRUE(IsInvalid(start("50051"), "HOST:PORT"));
  EXPECT_TRUE(Fails(start(server_->address()), StatusCode::kUnavailable, "in use"));
}

}  // namespace
}  // namespace tenfold::test
