#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tenfold/tensor.h"

namespace tenfold {

namespace v1 {
class BatchRequest;
}

// Steps for Client::Run to run in one round trip. Not thread-safe.
//
//   Batch batch;
//   const auto mean = batch.Reduce(x, {.ops = {{"mean"}}, .dims = {0}});
//   const auto spread = batch.Fetch(x, {.ops = {{"amax"}}, .abs = true}, {.minus = mean[0]});
//   const auto steps = client.Run(batch);
//   const HostTensor& value = (*steps)[spread.index].fetched[0];
class Batch {
 public:
  // What a step reads: a Tensor, which the batch keeps alive, or an earlier step's result.
  class Value {
   public:
    Value(const Tensor& tensor) : handle_(tensor.handle()), tensor_(tensor) {}  // NOLINT: implicit

   private:
    friend Batch;
    explicit Value(std::string reference) : handle_(std::move(reference)) {}

    std::string handle_;
    std::optional<Tensor> tensor_;
  };

  struct Step {
    size_t index;

    Value operator[](size_t result) const;
  };

  // What a step gave: `fetched` for Fetch and for Finish, `tensors` for the others.
  struct Outcome {
    std::vector<Tensor> tensors;
    std::vector<HostTensor> fetched;
  };

  using Operands = OperandsOf<Value>;

  Batch();
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Each is like the method of Client or Tensor of its name. A batch is one message of at most
  // 4 MiB, which bounds the tensors that it uploads.
  Step Upload(const HostTensor& tensor, const std::string& device = {});
  Step Get(const std::string& name);
  Step AsStrided(const Value& input, const Layout& layout);
  Step Reduce(const Value& input, const Reduction& reduction, const Operands& operands = {});
  Step Fetch(const Value& input, const Reduction& reduction, const Operands& operands = {});
  Step ReduceInto(const std::vector<Value>& out, const Value& input, const Reduction& reduction,
                  const Operands& operands = {});
  Step State(const Value& input, const Reduction& reduction, const Operands& operands = {});
  Step Backward(const Value& input, const Reduction& reduction,
                const std::vector<std::optional<Value>>& gradients = {},
                const Operands& operands = {}, const std::optional<Value>& state = {});
  Step Merge(const std::vector<Value>& states);
  Step Finish(const std::vector<Value>& states);

 private:
  friend internal::Access;

  std::string Use(const std::optional<Value>& value);
  template <class Request>
  void Describe(const Value& input, const Reduction& reduction, const Operands& operands,
                Request* request);
  Step Last() const;

  std::unique_ptr<v1::BatchRequest> request_;
  std::vector<Tensor> alive_;
};

}  // namespace tenfold
