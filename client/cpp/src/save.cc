#include "tenfold/save.h"

#include <algorithm>

#include "tenfold/core/npy.h"
#include "tenfold/core/output_file.h"
#include "tenfold/core/safetensors.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

absl::Status Write(const ByteSink& sink, const std::string& header,
                   const std::vector<Tensor>& tensors, bool widen, const CallOptions& options) {
  TENFOLD_RETURN_IF_ERROR(sink(header));
  int64_t done = 0;
  int64_t total = 0;
  for (const Tensor& tensor : tensors) total += tensor.type().bytes();
  for (const Tensor& tensor : tensors) {
    const auto write = [&](std::string_view chunk) {
      if (options.progress) options.progress(done += std::ssize(chunk), total);
      if (!widen) return sink(chunk);
      const HostTensor narrow{{tensor.dtype(), {}}, std::string(chunk)};
      return sink(HostTensor::Of({}, narrow.As<float>()).bytes);
    };
    TENFOLD_RETURN_IF_ERROR(tensor.DownloadTo(write, {options.timeout, options.cancel}));
  }
  return absl::OkStatus();
}

absl::Status Save(const std::string& path,
                  const std::function<absl::Status(const ByteSink&)>& write) {
  absl::StatusOr<OutputFile> file = OutputFile::Create(path);
  if (!file.ok()) return Within(Quote(path), file.status());
  TENFOLD_RETURN_IF_ERROR(Within(Quote(path), write(std::bind_front(&OutputFile::Write, &*file))));
  return OutputFile::Commit({&*file, 1});
}

}  // namespace

absl::Status WriteNpy(const ByteSink& sink, const Tensor& tensor, const CallOptions& options) {
  const bool widen = !NpyCanName(tensor.dtype());
  const std::string header = NpyHeader({widen ? DType::kFloat32 : tensor.dtype(), tensor.shape()});
  return Write(sink, header, {tensor}, widen, options);
}

absl::Status WriteSafetensors(const ByteSink& sink, const std::map<std::string, Tensor>& tensors,
                              const Metadata& metadata, const CallOptions& options) {
  std::vector<std::pair<std::string, TensorType>> types;
  types.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) types.emplace_back(name, tensor.type());
  // With the widest elements first, all are aligned for readers that map the file.
  std::ranges::stable_sort(types, std::greater(),
                           [](const auto& t) { return SizeOf(t.second.dtype); });
  std::vector<Tensor> ordered;
  ordered.reserve(types.size());
  for (const auto& [name, type] : types) ordered.push_back(tensors.at(name));
  TENFOLD_ASSIGN_OR_RETURN(const std::string header, SafetensorsHeader(types, metadata));
  return Write(sink, header, ordered, /*widen=*/false, options);
}

absl::Status SaveNpy(const std::string& path, const Tensor& tensor, const CallOptions& options) {
  return Save(path, std::bind_back(WriteNpy, tensor, options));
}

absl::Status SaveSafetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                             const Metadata& metadata, const CallOptions& options) {
  return Save(path, std::bind_back(WriteSafetensors, std::cref(tensors), metadata, options));
}

}  // namespace tenfold
