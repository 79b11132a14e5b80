#include "tenfold/core/byte_size.h"
#include "tests/store/fixture.h"

namespace tenfold::test {
namespace {

using absl::StatusCode;
constexpr auto kForever = Store::Clock::time_point::max();

TEST_F(StoreTest, ALeaseRunsOnlyWhileItsSessionIsAway) {
  std::optional<Store::Visit> hold(std::in_place, store_, "a", 0, /*holds=*/true);
  const std::string handle =
      Must(store_.Add(context_, Store::Visit(store_, "a", 1), Filled({}, 1)));
  EXPECT_TRUE(Store::Visit(store_, "a", 2).held());
  EXPECT_EQ(store_.Expire(kForever), 0);
  const auto before_leaving = Store::Clock::now();
  hold.reset();
  EXPECT_EQ(store_.Expire(before_leaving), 0);
  EXPECT_EQ(store_.Expire(kForever), 1);
  EXPECT_TRUE(Fails(store_.FindTensor(handle), StatusCode::kNotFound, "released or has expired"));
}

TEST_F(StoreTest, ACallThatIsGivenUpLeavesNothingWhicheverComesFirst) {
  const auto add = [&](const char* session, uint64_t call) {
    return store_.Add(context_, Store::Visit(store_, session, call), Filled({}, 1));
  };
  for (const uint64_t call : {1, 2, 2}) Must(add("a", call));
  Must(add("b", 2));
  for (const char* call : {"#2", "#3"}) Must(store_.Release(Store::Visit(store_, "a", 9), call));
  EXPECT_TRUE(Fails(add("a", 3), StatusCode::kCancelled, "given this call up"));
  EXPECT_EQ(store_.handle_count(), 2);
  Must(store_.Release(Store::Visit(store_, "a", 10), "#all"));
  EXPECT_FALSE(add("a", 11).ok());
  EXPECT_EQ(store_.handle_count(), 1);
}

TEST_F(StoreTest, ThreadsAddNameReleaseAndExpireAtOnce) {
  OnThreads(6, [&](int thread) {
    for (int call = 0; call < 400; ++call) {
      const Store::Visit visit(store_, thread % 3 == 0 ? "" : std::to_string(thread % 3), call);
      const std::string handle = Must(store_.Add(context_, visit, Filled({8}, 1)));
      Must(store_.Name(context_, {{"shared", Must(store_.FindTensor(handle))}}, /*replace=*/true));
      EXPECT_EQ(Must(store_.Get("shared")).layout.count(), 8);
      if (call % 3 == 0) Must(store_.Release(visit, handle));
      if (call % 50 == 0) store_.Expire(kForever);
    }
  });
  Must(store_.Remove("shared"));
}

TEST_F(StoreTest, ThreadsCannotOverdrawAnAccountTogether) {
  std::mutex mutex;
  std::vector<Buffer> granted;
  OnThreads(8, [&](int) {
    for (int i = 0; i < 20; ++i) {
      absl::StatusOr<Buffer> buffer = context_.Allocate(1 << 20);
      const std::lock_guard lock(mutex);
      if (buffer.ok()) granted.push_back(*std::move(buffer));
    }
  });
  EXPECT_EQ(granted.size(), 64);
}

TEST(ByteSize, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(Must(ParseByteSize("1000")), 1000);
  EXPECT_EQ(Must(ParseByteSize("5 MB")), 5'000'000);
  EXPECT_EQ(Must(ParseByteSize("1.5gi")), 3 << 29);
  for (const char* text : {"", "0", "-1GiB", "8i", "GiB", "nan", "9EiB", "8 bytes"}) {
    EXPECT_TRUE(IsInvalid(ParseByteSize(text), "not a size")) << text;
  }
}

}  // namespace
}  // namespace tenfold::test
