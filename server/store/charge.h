#pragma once

#include <utility>

#include "tenfold/core/status.h"
#include "tenfold/kernels/runtime/context.h"

namespace tenfold::server {

// Counts host memory that no Allocator gave, such as a handle's or a message's, against the
// server's and the tenant's limits for as long as it lives.
class Charge {
 public:
  Charge() = default;
  Charge(Charge&& other) noexcept { *this = std::move(other); }
  Charge& operator=(Charge&& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(account_, other.account_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (allocator_ != nullptr) allocator_->Adjust(-bytes_);
    if (account_ != nullptr) account_->Adjust(-bytes_);
  }

  static absl::StatusOr<Charge> Take(const Context& context, int64_t bytes) {
    Charge charge;
    charge.bytes_ = bytes;
    if (context.account != nullptr) TENFOLD_RETURN_IF_ERROR(context.account->Take(bytes));
    charge.account_ = context.account;
    TENFOLD_RETURN_IF_ERROR(context.allocator.Reserve(bytes));
    charge.allocator_ = &context.allocator;
    return charge;
  }

  // Past the limits if need be: a full server must still give its tensors back.
  static Charge Force(const Context& context, int64_t bytes) {
    Charge charge;
    charge.bytes_ = bytes;
    charge.allocator_ = &context.allocator;
    charge.account_ = context.account;
    charge.allocator_->Adjust(bytes);
    if (charge.account_ != nullptr) charge.account_->Adjust(bytes);
    return charge;
  }

 private:
  Allocator* allocator_ = nullptr;
  Account* account_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace tenfold::server
