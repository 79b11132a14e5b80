#include "tenfold/server/store/store.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "tenfold/core/status.h"

namespace tenfold::server {
namespace {

constexpr size_t kRunBytes = 4;
constexpr size_t kSecretBytes = 16;

std::string RandomHex(size_t bytes) {
  std::string raw(bytes, '\0');
  if (getentropy(raw.data(), bytes) != 0) std::abort();
  return absl::BytesToHexString(raw);
}

absl::Status NoSuchName(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("no tensor is named ", Quote(name)));
}

absl::Status Taken(const std::string& name) {
  return absl::AlreadyExistsError(
      absl::StrCat("a tensor named ", Quote(name), " exists already; ask to replace it"));
}

}  // namespace

Store::Store() : run_(RandomHex(kRunBytes) + "-") {}

std::string Store::Add(Object object) {
  std::string handle = run_ + RandomHex(kSecretBytes);
  const std::lock_guard lock(mutex_);
  handles_[handle] = std::move(object);
  return handle;
}

absl::Status Store::Unknown(const std::string& handle) const {
  if (handle.empty()) return Invalid("a handle is missing");
  const bool well_formed =
      handle.size() == run_.size() + 2 * kSecretBytes && handle[run_.size() - 1] == '-';
  return absl::NotFoundError(absl::StrCat(
      "handle ", Quote(handle),
      !well_formed               ? " is unknown"
      : handle.starts_with(run_) ? " has been released"
                                 : " is from another server, or this one has restarted"));
}

template <class Kind>
absl::StatusOr<Kind> Store::Find(const std::string& handle, const char* wanted) const {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(handle);
  if (found == handles_.end()) return Unknown(handle);
  if (const Kind* object = std::get_if<Kind>(&found->second)) return *object;
  return Invalid("handle ", Quote(handle), " is not ", wanted);
}

absl::StatusOr<Tensor> Store::FindTensor(const std::string& handle) const {
  return Find<Tensor>(handle, "a tensor");
}

absl::StatusOr<std::shared_ptr<const KeptForward>> Store::FindKept(
    const std::string& handle) const {
  return Find<std::shared_ptr<const KeptForward>>(handle, "a kept forward pass");
}

// Here and below, what is dropped outlives the lock: freeing a large tensor takes a while.
absl::Status Store::Release(const std::string& handle) {
  decltype(handles_)::node_type dropped;
  const std::lock_guard lock(mutex_);
  dropped = handles_.extract(handle);
  return dropped ? absl::OkStatus() : Unknown(handle);
}

absl::Status Store::CheckName(const std::string& name, bool replace) const {
  if (name.size() > kMaxNameBytes) {
    return Invalid("the name ", Quote(name), " has ", name.size(), " bytes; the limit is ",
                   kMaxNameBytes);
  }
  const std::lock_guard lock(mutex_);
  return !replace && names_.contains(name) ? Taken(name) : absl::OkStatus();
}

absl::Status Store::Name(const std::string& name, Tensor tensor, bool replace) {
  TENFOLD_RETURN_IF_ERROR(CheckName(name, /*replace=*/true));
  const std::lock_guard lock(mutex_);
  if (!replace && names_.contains(name)) return Taken(name);
  std::swap(names_[name], tensor);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Store::Get(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end()) return NoSuchName(name);
  return found->second;
}

absl::Status Store::Remove(const std::string& name) {
  decltype(names_)::node_type dropped;
  const std::lock_guard lock(mutex_);
  dropped = names_.extract(name);
  return dropped ? absl::OkStatus() : NoSuchName(name);
}

std::map<std::string, Tensor> Store::List() const {
  const std::lock_guard lock(mutex_);
  return names_;
}

int64_t Store::handle_count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int64_t>(handles_.size());
}

int64_t Store::name_count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int64_t>(names_.size());
}

}  // namespace tenfold::server
