#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "tenfold/server/store/charge.h"
#include "tenfold/server/store/tensor.h"

namespace tenfold::server {

// The handles and names of one tenant. Each holds its own reference. Thread-safe.
//
// A handle belongs to a *session*, which is one client. A session's lease runs only while it has
// no call in progress, and its handles go when that has lasted too long.
class Store {
  struct Session;

 public:
  using Object = std::variant<Tensor, std::shared_ptr<const KeptForward>>;
  using Clock = std::chrono::steady_clock;

  static constexpr size_t kMaxNameBytes = 1024;

  // One call in progress.
  class Visit {
   public:
    // Without a session's id, the call is a session of its own. `holds` marks a Hold stream.
    Visit(Store& store, std::string session, uint64_t call, bool holds = false);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    // Whether its session has a Hold stream.
    bool held() const;

   private:
    friend Store;

    Store& store_;
    Session* session_;
    const uint64_t call_;
    const bool holds_;
  };

  // `run` starts every handle, and tells this run of the server from others.
  explicit Store(std::string run) : run_(std::move(run)) {}
  static std::string NewRun();

  // Returns a new, unguessable handle. CANCELLED if the client has given the call up.
  absl::StatusOr<std::string> Add(const Context& context, const Visit& visit, Object object);
  absl::StatusOr<Tensor> FindTensor(const std::string& handle) const;
  absl::StatusOr<std::shared_ptr<const KeptForward>> FindKept(const std::string& handle) const;
  // Takes a handle, "#N" for all that the session's call N has made or will make, or "#all".
  absl::Status Release(const Visit& visit, const std::string& handle);

  // Ends the sessions that have been away since before then. Returns the handles that this freed.
  int64_t Expire(Clock::time_point before);

  // Whether Name would succeed now, so that an upload can fail before it starts.
  absl::Status CheckName(const std::string& name, bool replace) const;
  // Gives all the names, or none.
  absl::Status Name(const Context& context, const std::map<std::string, Tensor>& tensors,
                    bool replace);
  absl::StatusOr<Tensor> Get(const std::string& name) const;
  absl::Status Remove(const std::string& name);
  std::map<std::string, Tensor> List() const;

  int64_t handle_count() const;

  struct Census {
    int64_t handles = 0, names = 0;
    int64_t held_leases = 0, running_leases = 0;      // Sessions with handles, here and away.
    int64_t expired_leases = 0, expired_handles = 0;  // Since the start.
  };
  // Visits every session.
  Census TakeCensus() const;

 private:
  struct Session {
    std::string id;
    int visits = 0;
    int holds = 0;
    bool closed = false;
    Clock::time_point last_seen;
    std::set<std::pair<uint64_t, std::string>> handles;  // With the call that made each.
    std::set<uint64_t> given_up;  // The latest such calls, which may not even have begun.
  };

  struct Entry {
    Object object;
    Session* owner;
    uint64_t call;
    Charge charge;
  };

  struct Named {
    Tensor tensor;
    Charge charge;
  };

  template <class Kind>
  absl::StatusOr<Kind> Find(const std::string& handle, const char* wanted) const;
  absl::Status Unknown(const std::string& handle) const;
  // Moves the handles of calls `first` to `last` into `dropped`. These two need the lock.
  void Extract(Session& session, uint64_t first, uint64_t last, std::vector<Entry>& dropped);
  void ForgetIfEmpty(const Session& session);

  const std::string run_;
  mutable std::mutex mutex_;
  uint64_t nameless_sessions_ = 0;
  int64_t expired_leases_ = 0, expired_handles_ = 0;
  std::map<std::string, Session> sessions_;
  absl::flat_hash_map<std::string, Entry> handles_;
  std::map<std::string, Named> names_;
};

}  // namespace tenfold::server
