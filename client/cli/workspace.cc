#include "workspace.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "interrupt.h"
#include "pipe.h"
#include "progress_bar.h"
#include "tenfold/core/checkpoint.h"
#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

namespace fs = std::filesystem;

bool IsPath(const std::string& text) {
  std::error_code ignored;
  return HasExtension(text, ".npy") || HasExtension(text, ".safetensors") || IsPipe(text) ||
         fs::is_regular_file(text, ignored);
}

// Of FILE:TENSOR or FOLDER/:TENSOR.
size_t ColonOf(const std::string& source) {
  size_t colon = source.find(':', 1);
  while (colon != std::string::npos && source[colon - 1] != '/' &&
         !IsPath(source.substr(0, colon))) {
    colon = source.find(':', colon + 1);
  }
  return colon;
}

bool IsFile(const std::string& source) {
  return IsPath(source) || ColonOf(source) != std::string::npos;
}

absl::StatusOr<std::optional<DType>> OpaqueOf(const Arguments& arguments) {
  if (arguments.opaque.empty()) return std::nullopt;
  return ParseDType(arguments.opaque);
}

}  // namespace

FileSource SplitSource(const std::string& source) {
  const size_t colon = fs::exists(source) ? std::string::npos : ColonOf(source);
  if (colon == std::string::npos) return {source};
  return {source.substr(0, colon), source.substr(colon + 1)};
}

std::optional<double> NumberIn(const std::string& text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) ? std::optional(number) : std::nullopt;
}

absl::StatusOr<Workspace> Workspace::Connect(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const auto opaque, OpaqueOf(arguments));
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

absl::StatusOr<Workspace> Workspace::Open(const Arguments& arguments,
                                          const std::vector<std::string>& sources) {
  const auto is_name = [](const std::string& source) { return !source.empty() && !IsFile(source); };
  if (!arguments.server.empty() || std::ranges::any_of(sources, is_name)) {
    return Connect(arguments);
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto opaque, OpaqueOf(arguments));
  // Only this user can reach it, so it may read what this user can.
  std::vector<std::string> flags = {"--data-root=/"};
  if (!arguments.device.empty()) flags.push_back("--devices=" + arguments.device);
  TENFOLD_ASSIGN_OR_RETURN(
      auto server,
      LocalServer::Start(fs::read_symlink("/proc/self/exe").replace_filename("tenfold-server"),
                         flags));
  Client client(server->address());
  return Workspace(std::move(server), std::move(client), opaque, arguments.device);
}

absl::StatusOr<Checkpoint> Workspace::OpenFile(const std::string& source) const {
  const auto [path, pattern] = SplitSource(source);
  OpenOptions options{.opaque = opaque_};
  FileHandle copy(nullptr, std::fclose);
  if (IsPipe(path)) {
    TENFOLD_ASSIGN_OR_RETURN(copy, Drain(path));
    options.resolve = [link = absl::StrCat("/proc/self/fd/", fileno(copy.get()))](const auto&) {
      return PinnedPath::Of(link);
    };
  }
  TENFOLD_ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(path, options));
  if (pattern) TENFOLD_RETURN_IF_ERROR(Within(Quote(path), KeepMatching({*pattern}, checkpoint)));
  return checkpoint;
}

absl::StatusOr<StoredTensor> Workspace::Pick(const std::string& source) const {
  TENFOLD_ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenFile(source));
  const std::string path = SplitSource(source).path;
  if (checkpoint.tensors.empty()) return Invalid(Quote(source), " holds no tensor");
  if (checkpoint.tensors.size() > 1) {
    return Invalid(Quote(source), " holds ", checkpoint.tensors.size(),
                   " tensors; pick one, as in ",
                   Quote(path + (fs::is_directory(path) && !path.ends_with('/') ? "/:" : ":") +
                         checkpoint.tensors[0].name));
  }
  return checkpoint.tensors[0];
}

absl::StatusOr<Tensor> Workspace::Upload(const StoredTensor& stored, UploadOptions upload,
                                         decltype(CallOptions::progress) progress) const {
  upload.device = device_;
  return client_.UploadStored(stored, upload, Interruptible(std::move(progress)));
}

absl::StatusOr<std::vector<Tensor>> Workspace::Bring(
    const std::vector<StoredTensor>& stored,
    const decltype(CallOptions::progress)& progress) const {
  std::vector<Tensor> tensors;
  for (auto first = stored.begin(); first != stored.end();
       first = stored.begin() + std::ssize(tensors)) {
    // A path such as /dev/stdin means another file to the server.
    std::error_code unreachable;
    const std::string path = fs::canonical(first->file->path(), unreachable);
    if (server_ == nullptr || unreachable || IsPipe(first->file->path()) || !CheckUtf8(path).ok() ||
        HasExtension(path, ".json")) {
      TENFOLD_ASSIGN_OR_RETURN(Tensor tensor, Upload(*first, {}, progress));
      tensors.push_back(std::move(tensor));
      continue;
    }
    LoadOptions load{.device = device_, .opaque = opaque_};
    for (auto one = first; one != stored.end() && one->file == first->file; ++one) {
      load.include.push_back(one->is_whole_file ? "*" : one->name.substr(one->prefix_length));
    }
    TENFOLD_ASSIGN_OR_RETURN(const Loaded loaded, client_.Load(path, load, Interruptible()));
    TENFOLD_RETURN_IF_ERROR(Within(Quote(path), first->file->CheckUnchanged()));
    for (const std::string& name : load.include) {
      tensors.push_back(first->is_whole_file ? loaded.tensors.begin()->second
                                             : loaded.tensors.at(name));
    }
  }
  return tensors;
}

absl::StatusOr<Tensor> Workspace::Load(const std::string& source) const {
  if (IsFile(source)) {
    TENFOLD_ASSIGN_OR_RETURN(const StoredTensor stored, Pick(source));
    TENFOLD_RETURN_IF_ERROR(stored.CheckDType());
    ProgressBar bar(source);
    TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, Bring({stored}, std::ref(bar)));
    return tensors[0];
  }
  absl::StatusOr<Tensor> tensor = client_.Get(source);
  if (tensor.ok()) return tensor;
  return Within(absl::StrCat(Quote(source), " is not a file"), tensor.status());
}

absl::StatusOr<std::optional<Tensor>> Workspace::LoadOperand(const std::string& source) const {
  if (source.empty()) return std::nullopt;
  absl::StatusOr<Tensor> tensor = Load(source);
  const std::optional<double> number = NumberIn(source);
  if (!number || !absl::IsNotFound(tensor.status())) return tensor;
  return client_.Upload(HostTensor::Of<double>({}, {*number}), {.device = device_},
                        Interruptible());
}

}  // namespace tenfold::cli
