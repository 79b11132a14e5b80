#include "tenfold/batch.h"

#include "absl/strings/str_cat.h"
#include "access.h"

namespace tenfold {

Batch::Value Batch::Step::operator[](size_t result) const {
  return Value(absl::StrCat("@", index, ".", result));
}

Batch::Batch() : request_(std::make_unique<v1::BatchRequest>()) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

std::string Batch::Use(const std::optional<Value>& value) {
  if (!value) return "";
  if (const std::optional<Tensor>& tensor = value->tensor_) alive_.push_back(*tensor);
  return value->handle_;
}

template <class Request>
void Batch::Describe(const Value& input, const Reduction& reduction, const Operands& operands,
                     Request* request) {
  internal::Describe(
      input, reduction, operands, [this](const Value& v) { return Use(v); }, request);
}

Batch::Step Batch::Last() const { return {static_cast<size_t>(request_->steps_size() - 1)}; }

Batch::Step Batch::Upload(const HostTensor& tensor, const std::string& device) {
  v1::CreateRequest* create = request_->add_steps()->mutable_create();
  wire::Write(tensor.type, create->mutable_tensor()->mutable_type());
  create->mutable_tensor()->set_device(device);
  create->set_data(tensor.bytes);
  return Last();
}

Batch::Step Batch::Get(const std::string& name) {
  request_->add_steps()->mutable_get()->set_name(name);
  return Last();
}

Batch::Step Batch::AsStrided(const Value& input, const Layout& layout) {
  v1::ViewRequest* view = request_->add_steps()->mutable_view();
  view->set_handle(Use(input));
  internal::Describe(layout, view);
  return Last();
}

Batch::Step Batch::Reduce(const Value& input, const Reduction& reduction,
                          const Operands& operands) {
  return ReduceInto({}, input, reduction, operands);
}

Batch::Step Batch::Fetch(const Value& input, const Reduction& reduction, const Operands& operands) {
  v1::ReduceRequest* reduce = request_->add_steps()->mutable_reduce();
  Describe(input, reduction, operands, reduce);
  reduce->set_fetch(true);
  return Last();
}

Batch::Step Batch::ReduceInto(const std::vector<Value>& out, const Value& input,
                              const Reduction& reduction, const Operands& operands) {
  v1::ReduceRequest* reduce = request_->add_steps()->mutable_reduce();
  Describe(input, reduction, operands, reduce);
  for (const Value& view : out) reduce->add_out(Use(view));
  return Last();
}

Batch::Step Batch::State(const Value& input, const Reduction& reduction, const Operands& operands) {
  v1::ReduceRequest* reduce = request_->add_steps()->mutable_reduce();
  Describe(input, reduction, operands, reduce);
  reduce->set_as_state(true);
  return Last();
}

Batch::Step Batch::Backward(const Value& input, const Reduction& reduction,
                            const std::vector<std::optional<Value>>& gradients,
                            const Operands& operands, const std::optional<Value>& state) {
  v1::ReduceBackwardRequest* backward = request_->add_steps()->mutable_reduce_backward();
  Describe(input, reduction, operands, backward);
  for (const std::optional<Value>& gradient : gradients) backward->add_gradients(Use(gradient));
  backward->set_state(Use(state));
  return Last();
}

Batch::Step Batch::Merge(const std::vector<Value>& states) {
  v1::MergeRequest* merge = request_->add_steps()->mutable_merge();
  for (const Value& state : states) merge->add_states(Use(state));
  return Last();
}

Batch::Step Batch::Finish(const std::vector<Value>& states) {
  const Step step = Merge(states);
  v1::MergeRequest* merge = request_->mutable_steps()->rbegin()->mutable_merge();
  merge->set_finish(true);
  merge->set_fetch(true);
  return step;
}

}  // namespace tenfold
