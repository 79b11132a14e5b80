#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "tenfold/client.h"
#include "tenfold/local_server.h"

namespace tenfold::cli {

// FILE, FILE:PATTERN or FOLDER/:PATTERN.
struct FileSource {
  std::string path;
  std::optional<std::string> pattern = {};
};
FileSource SplitSource(const std::string& source);

std::optional<double> NumberIn(const std::string& text);

// The server that a command works on, and the way of files to it.
class Workspace {
 public:
  static absl::StatusOr<Workspace> Connect(const Arguments& arguments);
  // Starts a private server if none is named and `sources` are all files.
  static absl::StatusOr<Workspace> Open(const Arguments& arguments,
                                        const std::vector<std::string>& sources);

  const Client& client() const { return client_; }
  const std::optional<DType>& opaque() const { return opaque_; }

  // Later files go to this tensor's device.
  void Follow(const Tensor& tensor) { device_ = tensor.device(); }

  // FILE, or FILE:PATTERN for some of its tensors. It may be a pipe, and "-" is standard input.
  absl::StatusOr<Checkpoint> OpenFile(const std::string& source) const;
  // The same, if that is one tensor.
  absl::StatusOr<StoredTensor> Pick(const std::string& source) const;

  absl::StatusOr<Tensor> Upload(const StoredTensor& stored, UploadOptions upload = {},
                                decltype(CallOptions::progress) progress = {}) const;
  // Whole tensors, in order. A private server reads them itself, which is quicker.
  absl::StatusOr<std::vector<Tensor>> Bring(
      const std::vector<StoredTensor>& stored,
      const decltype(CallOptions::progress)& progress = {}) const;

  // What Pick takes, or else a name on the server.
  absl::StatusOr<Tensor> Load(const std::string& source) const;
  // The same, or else a number. Nothing for an empty `source`.
  absl::StatusOr<std::optional<Tensor>> LoadOperand(const std::string& source) const;

 private:
  Workspace(std::unique_ptr<LocalServer> server, Client client, std::optional<DType> opaque,
            std::string device)
      : server_(std::move(server)),
        client_(std::move(client)),
        opaque_(opaque),
        device_(std::move(device)) {}

  std::unique_ptr<LocalServer> server_;
  Client client_;
  std::optional<DType> opaque_;
  std::string device_;
};

}  // namespace tenfold::cli
