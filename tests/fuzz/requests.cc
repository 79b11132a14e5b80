// Sequences of requests, whose handles are mostly those of earlier replies. Nothing may crash, and
// nothing may be left once the session ends.

#include <atomic>

#include "tenfold/proto/wire/convert.h"
#include "tenfold/server/rpc/call.h"
#include "tests/fuzz/choices.h"

namespace tenfold::test {
namespace {

class Session {
 public:
  Session(server::Resources& resources, Choices choices) : resources_(resources), c_(choices) {}

  void Run() {
    for (int i = 0; i < 24 && !c_.done(); ++i) RunOne();
    v1::ReleaseRequest release;
    release.add_handles("#all");
    Send<v1::ReleaseResponse>(release);
    v1::RemoveRequest remove;
    remove.set_name("name");
    Send<v1::RemoveResponse>(remove);
  }

 private:
  template <class Reply, class Request>
  Reply Send(const Request& request) {
    std::atomic<int> polls = 0;
    server::CallRecord record{"Fuzz"};
    server::Call call(resources_, resources_.tenants.all()[0], "fuzz", ++calls_, record,
                      [&] { return ++polls > 12; });
    Reply reply;
    const absl::Status status = call.Run(request, &reply);
    Require(status.ok() || (!absl::IsInternal(status) && !status.message().empty()));
    if (!status.ok()) return {};
    call.Commit();
    return reply;
  }

  void Remember(const v1::Results& reply) {
    for (const v1::Result& result : reply.results()) Remember(result.tensor());
    if (!reply.kept().empty()) handles_.push_back(reply.kept());
  }
  void Remember(const v1::TensorInfo& info) {
    if (!info.handle().empty()) handles_.push_back(info.handle());
  }

  std::string Handle() {
    if (handles_.empty() || c_.OneIn(16)) return c_.Among({"", "@0.0", "@1.kept", "#1", "x"});
    return handles_[handles_.size() - 1 - c_.Below(static_cast<int>(handles_.size()))];
  }
  std::string MaybeHandle() { return c_.OneIn(4) ? Handle() : ""; }
  v1::DType DType() { return static_cast<v1::DType>(c_.OneIn(2) ? c_.Below(17) : 12); }

  void Fill(google::protobuf::RepeatedField<int64_t>* numbers) {
    for (int count = c_.OneIn(64) ? 32 + c_.Below(2) : c_.Below(4); count > 0; --count)
      numbers->Add(c_.Integer());
  }

  void Fill(v1::CreateRequest* request) {
    v1::NewTensor* spec = request->mutable_tensor();
    spec->mutable_type()->set_dtype(DType());
    Fill(spec->mutable_type()->mutable_shape());
    spec->set_column_major(c_.OneIn(4));
    spec->set_name(c_.OneIn(8) ? "name" : "");
    spec->set_replace(c_.OneIn(2));
    const absl::StatusOr<TensorType> type = wire::Read(spec->type());
    if (!type.ok() || type->bytes() > 2 << 20 || c_.OneIn(4)) return;
    std::string period(1 + c_.Below(17), '\0');
    for (char& byte : period) byte = static_cast<char>(c_.Below(256));
    std::string& data = *request->mutable_data();
    while (std::ssize(data) < type->bytes()) data += period;
    data.resize(type->bytes());
  }

  void Fill(v1::ViewRequest* request) {
    request->set_handle(Handle());
    switch (c_.Below(5)) {
      case 0: return Fill(request->mutable_expand()->mutable_values());
      case 1: return Fill(request->mutable_permute()->mutable_values());
      case 2: return Fill(request->mutable_reshape()->mutable_values());
      case 3:
        Fill(request->mutable_shape());
        for (int i = 0; i < request->shape_size(); ++i) request->add_strides(c_.Integer());
        return request->set_offset(c_.Integer());
      default: break;
    }
    for (int count = c_.Below(5); count > 0; --count) {
      v1::Subscript* subscript = request->mutable_index()->add_values();
      const int kind = c_.Below(4);
      if (kind == 0) subscript->set_index(c_.Integer());
      if (kind == 1) subscript->set_ellipsis(true);
      if (kind != 2) continue;
      subscript->mutable_slice()->set_start(c_.Integer());
      subscript->mutable_slice()->set_stop(c_.Integer());
      subscript->mutable_slice()->set_step(c_.Integer());
    }
  }

  void Fill(v1::Op* op) {
    static const std::vector<std::string> names = server::OpNames();
    op->set_name(names[c_.Below(static_cast<int>(names.size()))]);
    const auto is = [&](const char* part) {
      return (op->name().find(part) != std::string::npos) != c_.OneIn(64);
    };
    if (is("var")) op->set_correction(c_.Real());
    if (is("norm")) op->set_p(c_.Real());
    if (is("hist") || is("approx")) {
      if (c_.OneIn(2)) op->set_bins(c_.Integer());
      for (int count = c_.Among({0, 0, 2, 3}); count > 0; --count) {
        op->has_bins() ? op->add_range(c_.Real()) : op->add_edges(c_.Real());
      }
    }
    if (is("kth")) op->set_k(c_.Integer());
    if (!is("quantile")) return;
    for (int count = c_.Among({1, 2, 3, 0, 40}); count > 0; --count) op->add_q(c_.Real());
    op->set_interpolation(c_.Among({"", "lower", "higher", "nearest", "midpoint"}));
  }

  template <class Request>
  void FillReduction(Request* request) {
    v1::Inputs* inputs = request->mutable_inputs();
    inputs->set_input(Handle());
    inputs->set_where(MaybeHandle());
    inputs->set_weights(MaybeHandle());
    inputs->set_minus(MaybeHandle());
    v1::Reduction* reduction = request->mutable_reduction();
    for (int count = 1 + c_.Below(3); count > 0; --count) Fill(reduction->add_ops());
    Fill(reduction->mutable_dims());
    reduction->set_keepdim(c_.OneIn(2));
    reduction->set_abs(c_.OneIn(4));
    if (c_.OneIn(4)) reduction->set_dtype(DType());
    if (c_.OneIn(8)) {
      Fill(reduction->mutable_piece()->mutable_whole_shape());
      Fill(reduction->mutable_piece()->mutable_start());
    }
    request->set_fetch(c_.OneIn(4));
  }

  void Fill(v1::Step* step) {
    switch (c_.Below(7)) {
      case 0: return Fill(step->mutable_create());
      case 1: return Fill(step->mutable_view());
      case 2: return step->mutable_get()->set_name("name");
      case 3: return step->mutable_release()->add_handles(Handle());
      case 4: {
        v1::ReduceRequest* request = step->mutable_reduce();
        FillReduction(request);
        while (c_.OneIn(5)) request->add_out(Handle());
        request->set_keep(c_.OneIn(3));
        return request->set_as_state(c_.OneIn(4));
      }
      case 5: {
        v1::ReduceBackwardRequest* request = step->mutable_reduce_backward();
        c_.OneIn(2) ? request->set_kept(Handle()) : FillReduction(request);
        while (c_.OneIn(4)) request->add_gradients(Handle());
        return request->set_state(MaybeHandle());
      }
      default: break;
    }
    for (int count = c_.Below(4); count > 0; --count) step->mutable_merge()->add_states(Handle());
    step->mutable_merge()->set_finish(c_.OneIn(2));
  }

  void RunOne() {
    if (c_.OneIn(16)) {
      v1::CopyRequest copy;
      copy.set_handle(Handle());
      return Remember(Send<v1::TensorInfo>(copy));
    }
    v1::BatchRequest batch;
    do {
      Fill(batch.add_steps());
    } while (c_.OneIn(4));
    if (batch.steps_size() == 1 && batch.steps(0).has_create()) {
      return Remember(Send<v1::TensorInfo>(batch.steps(0).create()));
    }
    const auto reply = Send<v1::BatchResponse>(batch);
    for (const v1::Results& step : reply.steps()) Remember(step);
  }

  server::Resources& resources_;
  Choices c_;
  uint64_t calls_ = 0;
  std::vector<std::string> handles_;
};

}  // namespace
}  // namespace tenfold::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenfold;  // NOLINT
  static server::Resources resources(16 << 20, 1, {}, absl::Minutes(1));
  test::Session(resources, test::Choices({data, size})).Run();
  test::Require(resources.allocator.usage().used == 0);
  resources.tenants.all()[0].store.Expire(server::Store::Clock::time_point::max());
  return 0;
}
