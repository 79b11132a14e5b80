// Every parser of files: .npy, safetensors and its index, partial states and tokens. The first byte
// picks one.

#include <sys/mman.h>
#include <unistd.h>

#include "tenfold/core/checkpoint.h"
#include "tenfold/core/npy.h"
#include "tenfold/core/safetensors.h"
#include "tenfold/server/engine/state_format.h"
#include "tenfold/server/store/tenants.h"
#include "tests/fuzz/choices.h"

namespace tenfold::test {
namespace {

const std::string& PathOf(const std::string& bytes) {
  static const int file = memfd_create("tensors", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  Require(ftruncate(file, 0) == 0 &&
          pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return path;
}

void ReadTensors(const std::string& bytes, std::optional<DType> opaque = {}) {
  const absl::StatusOr<Checkpoint> checkpoint = OpenCheckpoint(PathOf(bytes), {opaque});
  if (!checkpoint.ok()) return Require(CheckUtf8(std::string(checkpoint.status().message())).ok());
  int64_t total = 0;
  for (const StoredTensor& tensor : checkpoint->tensors) {
    Require(CheckUtf8(tensor.name).ok());
    if (!tensor.CheckDType().ok()) continue;
    Require((total += tensor.type.bytes()) <= std::ssize(bytes));
    std::string data(tensor.type.bytes(), '\0');
    Require(tensor.Read(0, data).ok());
  }
}

// A file that is right, with the fuzzer's bytes spliced in. Few mutations would find one alone.
std::string Spliced(std::string file, Choices& choices) {
  const size_t at = choices.Below(256) % file.size();
  const size_t cut = choices.Below(256);
  return file.replace(at, cut, std::string(choices.rest().begin(), choices.rest().end()));
}

void Fuzz(Choices choices) {
  const int parser = choices.Below(7);
  if (parser == 0) {
    const auto grants = server::ParseTokens(Spliced("ana secret 1GiB\nbo other\n", choices));
    if (!grants.ok()) return;
    server::Tenants tenants(*grants);
    for (const server::Grant& grant : *grants) {
      Require(tenants.Authenticate("Bearer " + grant.token).value()->name == grant.tenant);
    }
  } else if (parser == 1) {
    const std::string header = server::EncodeStateHeader(
        {.ops = {{.name = "histogram", .edges = {0, 1}}, {"var", 1}, {"max"}}}, {2});
    const std::string state = Spliced(header + std::string(176, '\0'), choices);
    const auto read = [&](int64_t offset, std::span<std::byte> to) {
      Require(state.copy(reinterpret_cast<char*>(to.data()), to.size(), offset) == to.size());
      return absl::OkStatus();
    };
    const auto decoded = server::DecodeState(read, std::ssize(state));
    Require(!decoded.ok() || decoded->header_bytes <= std::ssize(state));
  } else if (parser >= 5) {
    const std::string header =
        SafetensorsHeader({{"a", {DType::kBFloat16, {2, 3}}}, {"b", {DType::kInt8, {}}}},
                          {{"k", "v"}})
            .value();
    // Spliced alone, the JSON would seldom keep its length.
    const std::string json = Spliced(header.substr(8), choices);
    const uint64_t length = json.size();
    ReadTensors(parser == 5 ? Spliced(header + std::string(13, 'x'), choices)
                            : std::string(reinterpret_cast<const char*>(&length), 8) + json +
                                  std::string(13, 'x'));
  } else if (parser == 4) {
    const std::string& path = PathOf(Spliced(R"({"weight_map": {"a": "1.safetensors"}})", choices));
    ReadShardIndex(InputFile::Open(PinnedPath::Of(path).value(), path).value()).IgnoreError();
  } else {
    ReadTensors(Spliced(NpyHeader({DType::kInt16, {2, 3}}) + std::string(12, 'x'), choices),
                parser == 2 ? std::optional(DType::kBFloat16) : std::nullopt);
  }
}

}  // namespace
}  // namespace tenfold::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenfold::test::Fuzz(tenfold::test::Choices({data, size}));
  return 0;
}
