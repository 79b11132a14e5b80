#include "workspace.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "interrupt.h"
#include "progress_bar.h"
#include "tenfold/core/npy.h"
#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

bool IsFile(const std::string& source) {
  std::error_code ignored;
  return source.ends_with(".npy") || std::filesystem::is_regular_file(source, ignored);
}

absl::Status WriteNpy(const Tensor& tensor, const std::string& path) {
  const bool widens = !NpyCanName(tensor.dtype());
  TENFOLD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  TENFOLD_RETURN_IF_ERROR(
      file.Write(NpyHeader({widens ? DType::kFloat32 : tensor.dtype(), tensor.shape()})));
  const auto write = [&](std::string_view chunk) {
    if (!widens) return file.Write(chunk);
    const HostTensor narrow{{tensor.dtype(), {}}, std::string(chunk)};
    return file.Write(HostTensor::Of({}, narrow.As<float>()).bytes);
  };
  ProgressBar bar(path);
  TENFOLD_RETURN_IF_ERROR(tensor.DownloadTo(write, Interruptible(std::ref(bar))));
  return file.Commit();
}

}  // namespace

absl::StatusOr<Workspace> Workspace::Open(const Arguments& arguments,
                                          const std::vector<std::string>& sources) {
  std::optional<DType> opaque;
  if (!arguments.opaque.empty()) {
    TENFOLD_ASSIGN_OR_RETURN(opaque, ParseDType(arguments.opaque));
  }
  const auto is_name = [](const std::string& source) { return !source.empty() && !IsFile(source); };
  if (!arguments.server.empty() || sources.empty() ||
      std::any_of(sources.begin(), sources.end(), is_name)) {
    ClientOptions options{arguments.token, arguments.tls};
    if (!arguments.tls_ca.empty()) {
      const absl::StatusOr<std::string> text = ReadSmallFile(arguments.tls_ca);
      if (!text.ok()) return Within(Quote(arguments.tls_ca), text.status());
      if (!absl::StrContains(*text, "CERTIFICATE-----"))
        return Invalid(Quote(arguments.tls_ca), " holds no certificate in PEM form");
      options.root_certificates = *text;
    }
    const std::string address = arguments.server.empty() ? kDefaultAddress : arguments.server;
    return Workspace(nullptr, Client(address, options), opaque, arguments.device);
  }
  std::vector<std::string> flags;
  if (!arguments.device.empty()) flags.push_back("--devices=" + arguments.device);
  TENFOLD_ASSIGN_OR_RETURN(
      auto server,
      LocalServer::Start(
          std::filesystem::read_symlink("/proc/self/exe").replace_filename("tenfold-server"),
          flags));
  Client client(server->address());
  return Workspace(std::move(server), std::move(client), opaque, arguments.device);
}

absl::StatusOr<Tensor> Workspace::Upload(const std::string& path, UploadOptions upload) const {
  const absl::StatusOr<NpyReader> file = NpyReader::Open(path, opaque_);
  if (!file.ok()) return Within(Quote(path), file.status());
  upload.device = device_;
  upload.column_major = file->column_major();
  const auto read = [&](int64_t offset, std::span<char> chunk) {
    return Within(Quote(path), file->Read(offset, chunk));
  };
  ProgressBar bar(path);
  return client_.UploadFrom(file->type(), read, upload, Interruptible(std::ref(bar)));
}

absl::StatusOr<Tensor> Workspace::Load(const std::string& source) const {
  if (IsFile(source)) return Upload(source);
  absl::StatusOr<Tensor> tensor = client_.Get(source);
  if (tensor.ok()) return tensor;
  return Within(absl::StrCat(Quote(source), " is not a file"), tensor.status());
}

absl::StatusOr<std::optional<Tensor>> Workspace::LoadIfGiven(const std::string& source) const {
  if (source.empty()) return std::nullopt;
  return Load(source);
}

absl::Status Save(const Tensor& tensor, const std::string& path) {
  return Within(Quote(path), WriteNpy(tensor, path));
}

}  // namespace tenfold::cli
