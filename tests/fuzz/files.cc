// Every parser of files: .npy, partial states and tokens. The first byte picks one.

#include <sys/mman.h>
#include <unistd.h>

#include "tenfold/core/npy.h"
#include "tenfold/server/engine/state_format.h"
#include "tenfold/server/store/tenants.h"
#include "tests/fuzz/choices.h"

namespace tenfold::test {
namespace {

void ReadNpy(const std::string& bytes, std::optional<DType> opaque) {
  static const int file = memfd_create("npy", 0);
  Require(ftruncate(file, 0) == 0 &&
          pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  const absl::StatusOr<NpyReader> reader =
      NpyReader::Open("/proc/self/fd/" + std::to_string(file), opaque);
  if (!reader.ok()) return;
  Require(reader->type().bytes() <= std::ssize(bytes));
  std::string data(reader->type().bytes(), '\0');
  Require(reader->Read(0, data).ok());
}

// A file that is right, with the fuzzer's bytes spliced in. Few mutations would find one alone.
std::string Spliced(std::string file, Choices& choices) {
  const size_t at = choices.Below(256) % file.size();
  const size_t cut = choices.Below(256);
  return file.replace(at, cut, std::string(choices.rest().begin(), choices.rest().end()));
}

void Fuzz(Choices choices) {
  const int parser = choices.Below(4);
  if (parser == 0) {
    const auto grants = server::ParseTokens(Spliced("ana secret 1GiB\nbo other\n", choices));
    if (!grants.ok()) return;
    server::Tenants tenants(*grants);
    for (const server::Grant& grant : *grants) {
      Require(tenants.Authenticate("Bearer " + grant.token).value()->name == grant.tenant);
    }
  } else if (parser == 1) {
    const std::string header = server::EncodeStateHeader({.ops = {{"var", 1}, {"max"}}}, {2});
    const std::string state = Spliced(header + std::string(128, '\0'), choices);
    const auto decoded = server::DecodeState(std::as_bytes(std::span(state)), std::ssize(state));
    Require(!decoded.ok() || decoded->header_bytes <= std::ssize(state));
  } else {
    ReadNpy(Spliced(NpyHeader({DType::kInt16, {2, 3}}) + std::string(12, 'x'), choices),
            parser == 2 ? std::optional(DType::kBFloat16) : std::nullopt);
  }
}

}  // namespace
}  // namespace tenfold::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenfold::test::Fuzz(tenfold::test::Choices({data, size}));
  return 0;
}
