// The threads of a block.

#include <cuda_runtime.h>
#include <cxxabi.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "tests/cuda/host/runner.h"

// A fiber may pause on one thread and go on on another. Newer Boost asks for the thread's exception
// state on both sides of that, and the compiler would keep the first answer, which is "const".
namespace {
decltype(&abi::__cxa_get_globals) volatile exception_state_of_thread = &abi::__cxa_get_globals;
}
#define __cxa_get_globals exception_state_of_thread  // NOLINT(bugprone-reserved-identifier)
#include <boost/context/fiber.hpp>

namespace tenfold::test {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = 256 << 10;

enum class Stop { kShuffle, kBarrier, kEnd };

struct Stack {
  const void* bottom = nullptr;
  size_t bytes = 0;
};

// AddressSanitizer must be told of each change of stacks.
struct StackSwitch {
#ifdef __SANITIZE_ADDRESS__
  explicit StackSwitch(const Stack& to) {
    __sanitizer_start_switch_fiber(&saved, to.bottom, to.bytes);
  }
  static void Arrive(void* saved, Stack& from) {
    __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.bytes);
  }
#else
  explicit StackSwitch(const Stack& /*to*/) {}
  static void Arrive(void* /*saved*/, Stack& /*from*/) {}
#endif
  void* saved = nullptr;
};

// Lives as long as the process, and runs one thread of every block.
class Thread {
 public:
  Thread() : stack_(kStackBytes) {
    const boost::context::preallocated place(stack_.data() + kStackBytes, kStackBytes, {});
    self_ = fiber(std::allocator_arg, place, Unowned(), [this](fiber&& scheduler) -> fiber {
      StackSwitch::Arrive(nullptr, scheduler_stack_);
      scheduler_ = std::move(scheduler);
      while (true) {
        (*body_)();
        Pause(Stop::kEnd);
      }
    });
  }

  void Begin(const std::function<void()>& body) {
    body_ = &body;
    shuffles = 0;
  }

  Stop Resume() {
    const StackSwitch leaving({stack_.data(), kStackBytes});
    self_ = std::move(self_).resume();
    Stack ignored;
    StackSwitch::Arrive(leaving.saved, ignored);
    return stop_;
  }

  void Pause(Stop stop) {
    stop_ = stop;
    const StackSwitch leaving(scheduler_stack_);
    scheduler_ = std::move(scheduler_).resume();
    StackSwitch::Arrive(leaving.saved, scheduler_stack_);
  }

  // In turns, so that a thread may offer its next value before all have taken this one.
  std::array<uint64_t, 2> offered = {};
  unsigned shuffles = 0;

 private:
  struct Unowned {
    void deallocate(boost::context::stack_context& /*stack*/) {}
  };

  std::vector<char> stack_;
  fiber self_, scheduler_;
  Stack scheduler_stack_;
  const std::function<void()>* body_ = nullptr;
  Stop stop_ = Stop::kEnd;
};

std::array<Thread, 256>& Threads() {
  static auto* const threads = new std::array<Thread, 256>();
  return *threads;
}

bool reversed = false;

unsigned InOrder(unsigned index, unsigned count) { return reversed ? count - 1 - index : index; }

// Calls `run` for each of `count`, which must all stop at the same kind of place.
template <class Run>
Stop RunTogether(unsigned count, Run run) {
  const Stop stop = run(InOrder(0, count));
  for (unsigned i = 1; i < count; ++i) {
    if (run(InOrder(i, count)) == stop) continue;
    std::fputs("the threads of a block part ways at a barrier or shuffle\n", stderr);
    std::abort();
  }
  return stop;
}

Stop RunWarp(unsigned warp) {
  Stop stop = Stop::kShuffle;
  while (stop == Stop::kShuffle) {
    stop = RunTogether(kWarp, [&](unsigned lane) {
      threadIdx.x = warp * kWarp + lane;
      return Threads()[threadIdx.x].Resume();
    });
  }
  return stop;
}

}  // namespace

void RunInReverse(bool value) { reversed = value; }

void RunGrid(unsigned blocks, unsigned threads, const std::function<void()>& thread) {
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx.x = InOrder(block, blocks);
    for (unsigned t = 0; t < threads; ++t) Threads().at(t).Begin(thread);
    while (RunTogether(threads / kWarp, RunWarp) != Stop::kEnd) {
    }
  }
}

}  // namespace tenfold::test

using tenfold::test::Stop;
using tenfold::test::Threads;

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's and the sanitizer's names.

// To find uses after return it would give each fiber a second stack, and take three times as long.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

void __syncthreads() { Threads()[threadIdx.x].Pause(Stop::kBarrier); }

uint64_t __shfl_sync(unsigned /*mask*/, uint64_t value, int source_lane) {
  auto& self = Threads()[threadIdx.x];
  const unsigned turn = self.shuffles++ % 2;
  self.offered[turn] = value;
  self.Pause(Stop::kShuffle);
  return Threads()[threadIdx.x - threadIdx.x % tenfold::test::kWarp + source_lane].offered[turn];
}
// NOLINTEND(bugprone-reserved-identifier)
