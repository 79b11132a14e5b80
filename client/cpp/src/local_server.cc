#include "tenfold/local_server.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<std::unique_ptr<LocalServer>> LocalServer::Start(const std::string& program,
                                                                std::vector<std::string> flags) {
  // One two-way pipe: the server writes its address to it, and exits when it closes.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a pipe");
  }
  std::unique_ptr<LocalServer> server(new LocalServer());
  server->lifeline_ = ends[0];

  flags.insert(flags.begin(), {program, "--private"});
  std::vector<char*> arguments(flags.size() + 1);
  for (size_t i = 0; i < flags.size(); ++i) arguments[i] = flags[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&server->process_, program.c_str(), &actions, &attributes,
                                 arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", Quote(program)));

  for (char c = 0; TEMP_FAILURE_RETRY(read(server->lifeline_, &c, 1)) == 1;) {
    if (c == '\n') return server;
    server->address_ += c;
  }
  return absl::UnavailableError(absl::StrCat(Quote(program), " exited before it was ready"));
}

LocalServer::~LocalServer() {
  close(lifeline_);
  if (process_ > 0) TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

}  // namespace tenfold
