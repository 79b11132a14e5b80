#include "tenfold/server/store/store.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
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

// Generously: an entry in two tables, a session of its own, and a layout of the highest rank.
constexpr int64_t kEntryBytes = 1536;
constexpr size_t kMostCallsGivenUp = 256;

int64_t BytesOf(const Store::Object& object) {
  const auto* kept = std::get_if<std::shared_ptr<const KeptForward>>(&object);
  if (kept == nullptr) return kEntryBytes;
  int64_t bytes = 4 * kEntryBytes;
  const Reduction& reduction = (*kept)->reduction;
  const auto add = [&](const Op& op) {
    bytes += sizeof(Op) + op.name.size() + op.interpolation.size() +
             (op.q.size() + op.edges.size() + op.range.size()) * sizeof(double);
  };
  add(reduction.shared);
  std::for_each(reduction.ops.begin(), reduction.ops.end(), add);
  return bytes;
}

absl::Status NoSuchName(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("no tensor is named ", Quote(name)));
}

absl::Status Taken(const std::string& name) {
  return absl::AlreadyExistsError(
      absl::StrCat("a tensor named ", Quote(name), " exists already; ask to replace it"));
}

}  // namespace

std::string Store::NewRun() { return RandomHex(kRunBytes) + "-"; }

Store::Visit::Visit(Store& store, std::string session, uint64_t call, bool holds)
    : store_(store), call_(call), holds_(holds) {
  const std::lock_guard lock(store_.mutex_);
  // No id from a client has a slash.
  if (session.empty()) session = absl::StrCat("/", ++store_.nameless_sessions_);
  session_ = &store_.sessions_[session];
  if (session_->id.empty()) session_->id = std::move(session);
  ++session_->visits;
  session_->holds += holds_ ? 1 : 0;
}

Store::Visit::~Visit() {
  const std::lock_guard lock(store_.mutex_);
  --session_->visits;
  session_->holds -= holds_ ? 1 : 0;
  session_->last_seen = Clock::now();
  store_.ForgetIfEmpty(*session_);
}

bool Store::Visit::held() const {
  const std::lock_guard lock(store_.mutex_);
  return session_->holds > 0;
}

void Store::ForgetIfEmpty(const Session& session) {
  if (session.visits > 0 || session.closed || !session.handles.empty() || !session.given_up.empty())
    return;
  sessions_.erase(sessions_.find(session.id));
}

absl::StatusOr<std::string> Store::Add(const Context& context, const Visit& visit, Object object) {
  TENFOLD_ASSIGN_OR_RETURN(Charge charge, Charge::Take(context, BytesOf(object)));
  std::string handle = run_ + RandomHex(kSecretBytes);
  const std::lock_guard lock(mutex_);
  Session& session = *visit.session_;
  if (session.closed || session.given_up.contains(visit.call_)) {
    return absl::CancelledError("the client has given this call up");
  }
  session.handles.emplace(visit.call_, handle);
  handles_.emplace(handle, Entry{std::move(object), &session, visit.call_, std::move(charge)});
  return handle;
}

absl::Status Store::Unknown(const std::string& handle) const {
  if (handle.empty()) return Invalid("a handle is missing");
  const bool well_formed =
      handle.size() == run_.size() + 2 * kSecretBytes && handle[run_.size() - 1] == '-';
  return absl::NotFoundError(absl::StrCat(
      "handle ", Quote(handle),
      !well_formed               ? " is unknown"
      : handle.starts_with(run_) ? " has been released or has expired"
                                 : " is from another server, or this one has restarted"));
}

template <class Kind>
absl::StatusOr<Kind> Store::Find(const std::string& handle, const char* wanted) const {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(handle);
  if (found == handles_.end()) return Unknown(handle);
  found->second.owner->last_seen = Clock::now();
  if (const Kind* object = std::get_if<Kind>(&found->second.object)) return *object;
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
absl::Status Store::Release(const Visit& visit, const std::string& handle) {
  std::vector<Entry> dropped;
  const std::lock_guard lock(mutex_);
  Session& session = *visit.session_;
  if (handle == "#all") {
    session.closed = true;
    Extract(session, 0, UINT64_MAX, dropped);
  } else if (uint64_t call = 0;
             handle.starts_with('#') && absl::SimpleAtoi(handle.substr(1), &call)) {
    session.given_up.insert(call);
    if (session.given_up.size() > kMostCallsGivenUp)
      session.given_up.erase(session.given_up.begin());
    Extract(session, call, call, dropped);
  } else {
    auto node = handles_.extract(handle);
    if (!node) return Unknown(handle);
    const Entry& entry = dropped.emplace_back(std::move(node.mapped()));
    entry.owner->handles.erase({entry.call, handle});
    ForgetIfEmpty(*entry.owner);
  }
  return absl::OkStatus();
}

void Store::Extract(Session& session, uint64_t first, uint64_t last, std::vector<Entry>& dropped) {
  auto handle = session.handles.lower_bound({first, ""});
  for (; handle != session.handles.end() && handle->first <= last;
       handle = session.handles.erase(handle)) {
    dropped.push_back(std::move(handles_.extract(handle->second).mapped()));
  }
}

int64_t Store::Expire(Clock::time_point before) {
  std::vector<Entry> dropped;
  const std::lock_guard lock(mutex_);
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    Session& session = entry->second;
    const bool lapsed = session.visits == 0 && session.last_seen < before;
    if (lapsed && !session.handles.empty()) {
      ++expired_leases_;
      Extract(session, 0, UINT64_MAX, dropped);
    }
    entry = lapsed ? sessions_.erase(entry) : std::next(entry);
  }
  expired_handles_ += std::ssize(dropped);
  return std::ssize(dropped);
}

absl::Status Store::CheckName(const std::string& name, bool replace) const {
  if (name.size() > kMaxNameBytes) {
    return Invalid("the name ", Quote(name), " has ", name.size(), " bytes; the limit is ",
                   kMaxNameBytes);
  }
  const std::lock_guard lock(mutex_);
  return !replace && names_.contains(name) ? Taken(name) : absl::OkStatus();
}

absl::Status Store::Name(const Context& context, const std::map<std::string, Tensor>& tensors,
                         bool replace) {
  std::map<std::string, Named> entries;
  for (const auto& [name, tensor] : tensors) {
    TENFOLD_RETURN_IF_ERROR(CheckName(name, /*replace=*/true));
    TENFOLD_ASSIGN_OR_RETURN(Charge charge, Charge::Take(context, kEntryBytes + std::ssize(name)));
    entries[name] = {tensor, std::move(charge)};
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [name, named] : entries) {
    if (!replace && names_.contains(name)) return Taken(name);
  }
  for (auto& [name, named] : entries) std::swap(names_[name], named);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Store::Get(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end()) return NoSuchName(name);
  return found->second.tensor;
}

absl::Status Store::Remove(const std::string& name) {
  decltype(names_)::node_type dropped;
  const std::lock_guard lock(mutex_);
  dropped = names_.extract(name);
  return dropped ? absl::OkStatus() : NoSuchName(name);
}

std::map<std::string, Tensor> Store::List() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, named] : names_) tensors.emplace_hint(tensors.end(), name, named.tensor);
  return tensors;
}

int64_t Store::handle_count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int64_t>(handles_.size());
}

Store::Census Store::TakeCensus() const {
  const std::lock_guard lock(mutex_);
  Census census{.handles = std::ssize(handles_),
                .names = std::ssize(names_),
                .expired_leases = expired_leases_,
                .expired_handles = expired_handles_};
  for (const auto& [id, session] : sessions_) {
    if (!session.handles.empty())
      ++(session.visits > 0 ? census.held_leases : census.running_leases);
  }
  return census;
}

}  // namespace tenfold::server
