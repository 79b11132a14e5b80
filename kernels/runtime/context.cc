#include "tenfold/kernels/runtime/context.h"

#include <atomic>

#include "tenfold/core/status.h"

namespace tenfold {

absl::StatusOr<Buffer> Context::Allocate(Memory& memory, int64_t bytes) const {
  if (account == nullptr) return memory.Allocate(bytes);
  TENFOLD_RETURN_IF_ERROR(account->Take(bytes));
  absl::StatusOr<Buffer> buffer = memory.Allocate(bytes);
  if (buffer.ok()) {
    buffer->get_deleter().account = account;
    buffer->get_deleter().charged = bytes;
  } else {
    account->Adjust(-bytes);
  }
  return buffer;
}

absl::Status Context::CheckCancelled() const {
  return cancelled && cancelled() ? absl::CancelledError("the call was cancelled")
                                  : absl::OkStatus();
}

absl::Status Context::ForEachPiece(int64_t pieces,
                                   absl::FunctionRef<absl::Status(int64_t)> work) const {
  std::atomic<bool> failed = false;
  absl::Status failure;
  pool.Run(pieces, [&](int64_t piece) {
    if (failed) return;
    absl::Status status = CheckCancelled();
    if (status.ok()) status = work(piece);
    if (!status.ok() && !failed.exchange(true)) failure = std::move(status);
  });
  return failure;
}

}  // namespace tenfold
