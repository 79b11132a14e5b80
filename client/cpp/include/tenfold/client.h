#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenfold/batch.h"
#include "tenfold/core/checkpoint.h"
#include "tenfold/tensor.h"

namespace tenfold {

namespace internal {
class Connection;
}

inline constexpr char kDefaultAddress[] = "127.0.0.1:50051";

struct ClientOptions {
  std::string token = {};
  bool tls = false;
  // Of the authorities to trust in place of the system's, in PEM form. It implies `tls`.
  std::string root_certificates = {};
  absl::Duration connect_timeout = absl::Seconds(2);
};

struct UploadOptions {
  std::string name = {};      // Keeps the tensor on the server until Remove.
  bool replace = false;       // Takes the name over, once the upload is complete.
  bool column_major = false;  // The bytes have the first dim varying fastest.
  std::string device = {};    // "cpu" or "cuda:0"; by default a GPU if the server has one.
};

struct LoadOptions {
  std::string device = {};
  std::vector<std::string> include = {};   // Names or shell patterns; by default all tensors.
  std::optional<std::string> prefix = {};  // Also keeps each under this and its name, until Remove.
  bool replace = false;
  std::optional<DType> opaque = {};  // Of a .npy file whose items NumPy cannot name.
};

struct Loaded {
  std::map<std::string, Tensor> tensors;  // By their names in the file.
  Metadata metadata;
};

struct GpuInfo {
  std::string name;
  std::string model;
  int64_t memory_used = 0;
  int64_t memory_limit = 0;
  std::string failure;  // The error that made it unusable, if any.
};

struct ServerInfo {
  std::string version;
  std::vector<std::string> devices;
  std::string simd;
  int threads = 0;
  int64_t memory_used = 0;
  int64_t memory_limit = 0;
  int64_t handles = 0;
  std::vector<GpuInfo> gpus;
};

// A connection to a server. Thread-safe, and cheap to copy.
//
// It connects at the first call, and again whenever the connection is lost. A call waits up to
// `connect_timeout` for that, and then fails with UNAVAILABLE. A call that loses its connection is
// tried once more, unless it writes to a tensor, changes a name or has begun a download.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH.
  explicit Client(const std::string& address = kDefaultAddress,
                  absl::Duration connect_timeout = ClientOptions().connect_timeout)
      : Client(address, ClientOptions{.connect_timeout = connect_timeout}) {}
  Client(const std::string& address, const ClientOptions& options);

  absl::StatusOr<Tensor> Upload(const HostTensor& tensor, const UploadOptions& upload = {},
                                const CallOptions& options = {}) const;
  // From a file of this process, which OpenCheckpoint has opened.
  absl::StatusOr<Tensor> UploadStored(const StoredTensor& stored, UploadOptions upload = {},
                                      const CallOptions& options = {}) const;
  // For data that is not in a HostTensor. `read` fills a chunk of whole elements with the bytes
  // from `offset` on.
  using Reader = std::function<absl::Status(int64_t offset, std::span<char> chunk)>;
  absl::StatusOr<Tensor> UploadFrom(const TensorType& type, const Reader& read,
                                    const UploadOptions& upload = {},
                                    const CallOptions& options = {}) const;
  // Has the server read a file or folder under its --data-root: all the tensors, or none.
  absl::StatusOr<Loaded> Load(const std::string& path, const LoadOptions& load = {},
                              const CallOptions& options = {}) const;
  absl::StatusOr<Tensor> Zeros(const TensorType& type, const CallOptions& options = {}) const;
  absl::StatusOr<Tensor> ZerosOn(const std::string& device, const TensorType& type,
                                 const CallOptions& options = {}) const;

  absl::StatusOr<Tensor> Get(const std::string& name, const CallOptions& options = {}) const;
  absl::StatusOr<std::map<std::string, TensorType>> List(const CallOptions& options = {}) const;
  absl::Status Remove(const std::string& name, const CallOptions& options = {}) const;

  // The name and type of each result that a reduction would give.
  absl::StatusOr<std::vector<std::pair<std::string, TensorType>>> Infer(
      const TensorType& input, const Reduction& reduction,
      const OperandsOf<TensorType>& operands = {}, const CallOptions& options = {}) const;

  // Join states from Tensor::State: into one state, or into the results of its ops.
  absl::StatusOr<Tensor> Merge(const std::vector<Tensor>& states,
                               const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<Tensor>> Finish(const std::vector<Tensor>& states,
                                             const CallOptions& options = {}) const;

  // One outcome per step. The first failure stops the batch, and names its step.
  absl::StatusOr<std::vector<Batch::Outcome>> Run(const Batch& batch,
                                                  const CallOptions& options = {}) const;

  absl::StatusOr<ServerInfo> Info(const CallOptions& options = {}) const;
  // Asks gRPC's health service, which needs no token.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

 private:
  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace tenfold
