#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "tenfold/client.h"
#include "tenfold/local_server.h"

namespace tenfold::cli {

// The server that a command works on, and the way of files to and from it.
class Workspace {
 public:
  // Starts a private server if none is named and `sources` are all files; there must be some.
  static absl::StatusOr<Workspace> Open(const Arguments& arguments,
                                        const std::vector<std::string>& sources = {});

  const Client& client() const { return client_; }

  // Later files go to this tensor's device.
  void Follow(const Tensor& tensor) { device_ = tensor.device(); }

  absl::StatusOr<Tensor> Upload(const std::string& path, UploadOptions upload = {}) const;
  // A file, or else a name on the server.
  absl::StatusOr<Tensor> Load(const std::string& source) const;
  absl::StatusOr<std::optional<Tensor>> LoadIfGiven(const std::string& source) const;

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

// Writes a .npy file. Dtypes that the format cannot name are widened to float32, which is exact.
absl::Status Save(const Tensor& tensor, const std::string& path);

}  // namespace tenfold::cli
