#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tenfold {

// A private tenfold-server: on a Unix socket that only this user can open, out of reach of Ctrl-C,
// and gone when this object or this process is.
class LocalServer {
 public:
  // `program` is looked up on PATH unless it has a slash.
  static absl::StatusOr<std::unique_ptr<LocalServer>> Start(
      const std::string& program = "tenfold-server", std::vector<std::string> flags = {});
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const std::string& address() const { return address_; }

 private:
  LocalServer() = default;

  pid_t process_ = -1;
  int lifeline_ = -1;
  std::string address_;
};

}  // namespace tenfold
