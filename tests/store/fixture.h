#pragma once

#include "tenfold/server/engine/devices.h"
#include "tenfold/server/engine/engine.h"
#include "tenfold/server/engine/transfer.h"
#include "tenfold/server/store/tenants.h"
#include "tests/support/expect.h"

namespace tenfold::test {

using namespace server;  // NOLINT

// The store and the engine without gRPC, which ThreadSanitizer cannot see into.
class StoreTest : public testing::Test {
 protected:
  void TearDown() override {
    store_.Expire(Store::Clock::time_point::max());
    EXPECT_EQ(allocator_.usage().used, 0);
    EXPECT_EQ(account_.used(), 0);
  }

  Tensor Filled(const Dims& shape, float value) {
    Tensor tensor = Must(AllocateTensor(context_, devices_.cpu(), {DType::kFloat32, shape}));
    std::fill_n(reinterpret_cast<float*>(tensor.first()), ElementCount(shape), value);
    return tensor;
  }

  template <class Work>
  static void OnThreads(int count, Work work) {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) threads[i] = std::jthread(work, i);
  }

  Allocator allocator_{1 << 30};
  ThreadPool pool_{3};
  Account account_{64 << 20};
  Context context_{allocator_, pool_, {}, &account_};
  Devices devices_{allocator_};
  Store store_{Store::NewRun()};
};

}  // namespace tenfold::test
