#include "tenfold/tensor.h"

#include <sys/mman.h>

#include "access.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

using internal::Access;
using internal::Stub;

template <class Request = v1::ReduceRequest>
Request RequestFor(const Tensor& input, const Reduction& reduction, const Operands& operands) {
  Request request;
  internal::Describe(
      input, reduction, operands, [](const Tensor& t) { return t.handle(); }, &request);
  return request;
}

absl::StatusOr<Tensor> RunBackward(const Access::Shared& connection,
                                   v1::ReduceBackwardRequest& request, const Gradients& gradients,
                                   const CallOptions& options) {
  for (const std::optional<Tensor>& gradient : gradients) {
    request.add_gradients(gradient ? gradient->handle() : "");
  }
  return Access::AdoptFirst(connection, connection->Unary(&Stub::ReduceBackward, request, options));
}

}  // namespace

const std::string& Tensor::handle() const { return handle_->id; }

absl::StatusOr<Tensor> Tensor::AsStrided(const Layout& layout, const CallOptions& options) const {
  v1::ViewRequest request;
  request.set_handle(handle());
  internal::Describe(layout, &request);
  return Access::Adopt(handle_->connection,
                       handle_->connection->Unary(&Stub::View, request, options));
}

absl::StatusOr<Tensor> Tensor::Copy(const std::string& device, const CallOptions& options) const {
  v1::CopyRequest request;
  request.set_handle(handle());
  request.set_device(device);
  return Access::Adopt(handle_->connection,
                       handle_->connection->Unary(&Stub::Copy, request, options));
}

absl::StatusOr<Tensor> Tensor::ViewIfOk(const absl::StatusOr<Layout>& layout) const {
  if (!layout.ok()) return layout.status();
  return AsStrided(*layout);
}

absl::StatusOr<Tensor> Tensor::Slice(int64_t dim, int64_t start, int64_t stop, int64_t step) const {
  return ViewIfOk(layout_.Slice(dim, start, stop, step));
}
absl::StatusOr<Tensor> Tensor::Select(int64_t dim, int64_t index) const {
  return ViewIfOk(layout_.Select(dim, index));
}
absl::StatusOr<Tensor> Tensor::Permute(const Dims& order) const {
  return ViewIfOk(layout_.Permute(order));
}
absl::StatusOr<Tensor> Tensor::Expand(const Dims& shape) const {
  return ViewIfOk(layout_.Expand(shape));
}
absl::StatusOr<Tensor> Tensor::Reshape(const Dims& shape) const {
  return ViewIfOk(layout_.Reshape(shape));
}

absl::Status Tensor::DownloadTo(const std::function<absl::Status(std::string_view)>& write,
                                const CallOptions& options) const {
  v1::DownloadRequest request;
  request.set_handle(handle());
  bool untouched = true;
  return handle_->connection->Call(
      options, untouched, [&](Stub& stub, grpc::ClientContext& context) {
        const auto reader = stub.Download(&context, request);
        absl::Status written;
        int64_t done = 0;
        for (v1::DownloadResponse chunk; written.ok() && reader->Read(&chunk);) {
          untouched = false;
          written = write(chunk.data());
          done += std::ssize(chunk.data());
          if (options.progress) options.progress(done, type().bytes());
        }
        if (!written.ok()) context.TryCancel();
        written.Update(wire::FromGrpc(reader->Finish()));
        return written;
      });
}

absl::StatusOr<HostTensor> Tensor::Download(const CallOptions& options) const {
  HostTensor host{type(), {}};
  try {
    host.bytes.reserve(host.type.bytes());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("this process has no room for ", ToString(host.type)));
  }
  // Faulting small pages in would take longer than the transfer.
  constexpr size_t kHugePage = 2 << 20;
  void* first = host.bytes.data();
  if (size_t room = host.bytes.capacity(); std::align(kHugePage, kHugePage, first, room)) {
    madvise(first, room / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  const auto append = [&](std::string_view chunk) {
    host.bytes += chunk;
    return absl::OkStatus();
  };
  TENFOLD_RETURN_IF_ERROR(DownloadTo(append, options));
  return host;
}

absl::StatusOr<Tensor> Tensor::Reduce(const std::string& op, const Dims& dims, bool keepdim) const {
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                           Reduce(Reduction{{{op}}, dims, keepdim}));
  return results.at(0);
}

absl::StatusOr<std::vector<Tensor>> Tensor::Reduce(const Reduction& reduction,
                                                   const Operands& operands,
                                                   const CallOptions& options) const {
  const Access::Shared& connection = handle_->connection;
  return Access::Adopt(
      connection,
      connection->Unary(&Stub::Reduce, RequestFor(*this, reduction, operands), options));
}

absl::StatusOr<std::vector<HostTensor>> Tensor::Fetch(const Reduction& reduction,
                                                      const Operands& operands,
                                                      const CallOptions& options) const {
  v1::ReduceRequest request = RequestFor(*this, reduction, operands);
  request.set_fetch(true);
  absl::StatusOr<v1::Results> reply = handle_->connection->Unary(&Stub::Reduce, request, options);
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> large,
                           Access::Adopt(handle_->connection, reply));
  return Access::Collect(*reply, large, options);
}

absl::Status Tensor::ReduceInto(const std::vector<Tensor>& out, const Reduction& reduction,
                                const Operands& operands, const CallOptions& options) const {
  if (out.empty()) return Invalid("out needs one tensor for each result, and has none");
  v1::ReduceRequest request = RequestFor(*this, reduction, operands);
  for (const Tensor& tensor : out) request.add_out(tensor.handle());
  return handle_->connection->Unary(&Stub::Reduce, request, options, /*repeatable=*/false).status();
}

absl::StatusOr<Forward> Tensor::ReduceForBackward(const Reduction& reduction,
                                                  const Operands& operands,
                                                  const CallOptions& options) const {
  v1::ReduceRequest request = RequestFor(*this, reduction, operands);
  request.set_keep(true);
  return Access::AdoptForward(handle_->connection,
                              handle_->connection->Unary(&Stub::Reduce, request, options));
}

absl::StatusOr<Tensor> Tensor::State(const Reduction& reduction, const Operands& operands,
                                     const CallOptions& options) const {
  v1::ReduceRequest request = RequestFor(*this, reduction, operands);
  request.set_as_state(true);
  return Access::AdoptFirst(handle_->connection,
                            handle_->connection->Unary(&Stub::Reduce, request, options));
}

absl::StatusOr<Tensor> Tensor::Backward(const Reduction& reduction, const Gradients& gradients,
                                        const Operands& operands,
                                        const std::optional<Tensor>& state,
                                        const CallOptions& options) const {
  auto request = RequestFor<v1::ReduceBackwardRequest>(*this, reduction, operands);
  if (state) request.set_state(state->handle());
  return RunBackward(handle_->connection, request, gradients, options);
}

absl::StatusOr<Tensor> Tensor::SumToSize(const Dims& target, const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(CheckShape(target));
  TENFOLD_RETURN_IF_ERROR(Layout::RowMajor(target).Expand(shape()).status());
  const int64_t leading = layout_.rank() - std::ssize(target);
  Reduction sum{.ops = {{"sum"}}, .keepdim = true};
  for (int64_t d = 0; d < layout_.rank(); ++d) {
    if (d < leading || target[d - leading] != shape()[d]) sum.dims.push_back(d);
  }
  if (sum.dims.empty()) return *this;
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> results, Reduce(sum, {}, options));
  return leading == 0 ? results.at(0) : results.at(0).AsStrided(Layout::RowMajor(target), options);
}

absl::StatusOr<Tensor> Forward::Backward(const Gradients& gradients,
                                         const CallOptions& options) const {
  v1::ReduceBackwardRequest request;
  request.set_kept(kept_->id);
  return RunBackward(kept_->connection, request, gradients, options);
}

}  // namespace tenfold
