#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "tenfold/server/store/tensor.h"

namespace tenfold::server {

// The handles and names of one run of the server. Each holds its own reference. Thread-safe.
class Store {
 public:
  using Object = std::variant<Tensor, std::shared_ptr<const KeptForward>>;

  static constexpr size_t kMaxNameBytes = 1024;

  Store();

  // Returns a new, unguessable handle.
  std::string Add(Object object);
  absl::StatusOr<Tensor> FindTensor(const std::string& handle) const;
  absl::StatusOr<std::shared_ptr<const KeptForward>> FindKept(const std::string& handle) const;
  absl::Status Release(const std::string& handle);

  // Whether Name would succeed now, so that an upload can fail before it starts.
  absl::Status CheckName(const std::string& name, bool replace) const;
  absl::Status Name(const std::string& name, Tensor tensor, bool replace);
  absl::StatusOr<Tensor> Get(const std::string& name) const;
  absl::Status Remove(const std::string& name);
  std::map<std::string, Tensor> List() const;

  int64_t handle_count() const;
  int64_t name_count() const;

 private:
  template <class Kind>
  absl::StatusOr<Kind> Find(const std::string& handle, const char* wanted) const;
  absl::Status Unknown(const std::string& handle) const;

  const std::string run_;  // Starts every handle.
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Object> handles_;
  std::map<std::string, Tensor> names_;
};

}  // namespace tenfold::server
