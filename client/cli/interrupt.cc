#include "interrupt.h"

#include <csignal>
#include <cstdlib>
#include <thread>

namespace tenfold::cli {
namespace {

std::stop_source& Interrupted() {
  static std::stop_source source;
  return source;
}

}  // namespace

void CancelOnInterrupt() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, source = Interrupted()] {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    sigwait(&signals, &signal);
    std::_Exit(128 + signal);
  }).detach();
}

CallOptions Interruptible(decltype(CallOptions::progress) progress) {
  return {.cancel = Interrupted().get_token(), .progress = std::move(progress)};
}

}  // namespace tenfold::cli
