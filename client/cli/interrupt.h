#pragma once

#include "tenfold/tensor.h"

namespace tenfold::cli {

// From now on the first SIGINT or SIGTERM cancels calls, so that the command still releases its
// tensors and removes its unfinished file. A second ends it at once. Call it before any thread
// starts.
void CancelOnInterrupt();

// The options of a call that an interrupt cancels.
CallOptions Interruptible(decltype(CallOptions::progress) progress = {});

}  // namespace tenfold::cli
