#include "tenfold/core/status.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace tenfold {
namespace {

// Bytes of the printable character that starts `text`, or 0 if there is none.
size_t PrintableLength(std::string_view text, char32_t first_allowed = 0xA0) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return absl::ascii_isprint(byte(0)) ? 1 : 0;
  const size_t length = byte(0) < 0xE0 ? 2 : byte(0) < 0xF0 ? 3 : 4;
  if (byte(0) < 0xC2 || byte(0) > 0xF4 || text.size() < length) return 0;
  char32_t code = byte(0) & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3FU);
  }
  const char32_t least = length == 2 ? first_allowed : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least && code <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

absl::Status Within(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(std::string(context), ": ", status.message())};
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

absl::Status CheckUtf8(std::string_view name) {
  for (std::string_view rest = name; !rest.empty();) {
    const size_t length =
        static_cast<unsigned char>(rest[0]) < 0x80 ? 1 : PrintableLength(rest, 0x80);
    if (length == 0) return Invalid("the name ", Quote(name), " is not UTF-8 text");
    rest.remove_prefix(length);
  }
  return absl::OkStatus();
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 200;
  return absl::StrCat("'", Printable(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...'" : "'");
}

}  // namespace tenfold
