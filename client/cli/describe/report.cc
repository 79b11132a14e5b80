#include "report.h"

#include <algorithm>
#include <format>

#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

using Row = std::vector<std::string>;
constexpr size_t kTextColumns = 3;

std::string Number(double x) { return std::isnan(x) ? "-" : std::format("{:.4g}", x); }

// On a logarithmic scale, so that a single outlier shows.
std::string Bars(const std::vector<int64_t>& counts) {
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string bars;
  for (const int64_t count : counts) {
    const int64_t most = std::ranges::max(counts);
    const double height = count == most ? 1 : std::log(count) / std::log(most);
    bars += count == 0 ? " " : kBars[static_cast<int>(height * 7)];
  }
  return bars;
}

bool IsUnhealthy(const Description& d) { return d.nans + d.infs > 0; }

std::string Remarks(const Description& d) {
  Row remarks;
  if (d.nans > 0) remarks.push_back(absl::StrCat(d.nans, " NaN"));
  if (d.infs > 0) remarks.push_back(absl::StrCat(d.infs, " inf"));
  if (d.zeros > 0 && d.zeros == ElementCount(d.type.shape)) remarks.emplace_back("all zero");
  if (d.difference && d.difference->mismatches > 0) {
    remarks.push_back(absl::StrCat(d.difference->mismatches, " differ by NaN or inf"));
  }
  if (!d.why_no_difference.empty()) remarks.push_back(d.why_no_difference);
  return remarks.empty() ? "" : "<- " + absl::StrJoin(remarks, ", ");
}

Row RowOf(const Description& d, bool compared) {
  Row row = {Printable(d.name), NameOf(d.type.dtype), ToString(d.type.shape)};
  for (const double x : {d.min, d.max, d.mean, d.std, d.norm}) row.push_back(Number(x));
  for (const int64_t count : {d.zeros, d.nans, d.infs}) row.push_back(std::to_string(count));
  if (compared) {
    const Difference e = d.difference.value_or(Difference());
    for (const double x : {e.largest, e.rms, e.relative}) row.push_back(Number(x));
  }
  row.push_back(Bars(d.histogram));
  row.push_back(Remarks(d));
  return row;
}

size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string AsJson(const Report& report) {
  using Json = nlohmann::ordered_json;  // It writes NaN and infinities as null.
  const auto dump = [](const Json& json) { return json.dump(-1, ' ', /*ensure_ascii=*/true); };
  const auto fields = [&](const Description& d) {
    Json json = {{"shape", std::vector(d.type.shape.begin(), d.type.shape.end())},
                 {"dtype", NameOf(d.type.dtype)},
                 {"min", d.min},
                 {"max", d.max},
                 {"mean", d.mean},
                 {"std", d.std},
                 {"norm", d.norm},
                 {"zeros", d.zeros},
                 {"nans", d.nans},
                 {"infs", d.infs}};
    if (report.compared) {
      const Difference e = d.difference.value_or(Difference());
      json["max_error"] = e.largest;
      json["rms_error"] = e.rms;
      json["relative_error"] = e.relative;
      json["mismatches"] = d.difference ? Json(e.mismatches) : Json();
      json["not_compared"] = d.difference ? Json() : Json(d.why_no_difference);
    }
    return json;
  };
  Row lines;
  const auto add = [&](const std::string& name, const Json& json) {
    lines.push_back(absl::StrCat("\n  ", dump(name), ": ", dump(json)));
  };
  for (const Description& d : report.descriptions) add(d.name, fields(d));
  for (const StoredTensor& tensor : report.only_in_other) {
    Json json = fields({.type = tensor.type, .why_no_difference = "only in the other"});
    json["zeros"] = json["nans"] = json["infs"] = nullptr;
    if (!tensor.unknown_dtype.empty()) json["dtype"] = nullptr;
    add(tensor.name, json);
  }
  return absl::StrCat("{", absl::StrJoin(lines, ","), "\n}\n");
}

std::string AsTable(const Report& report, bool colour) {
  const std::vector<Description>& descriptions = report.descriptions;
  const bool compared = report.compared;
  std::vector<Row> rows = {
      {"tensor", "dtype", "shape", "min", "max", "mean", "std", "norm", "zeros", "nans", "infs"}};
  if (compared) rows[0].insert(rows[0].end(), {"max error", "rms error", "relative"});
  rows[0].insert(rows[0].end(), {"histogram", ""});
  int64_t elements = 0;
  for (const Description& d : descriptions) {
    rows.push_back(RowOf(d, compared));
    elements += ElementCount(d.type.shape);
  }
  // One very long name must not widen every row.
  constexpr size_t kWidest = 100;
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t c = 0; c < row.size(); ++c)
      widths[c] = std::clamp(Width(row[c]), widths[c], kWidest);
  }
  std::string text;
  for (size_t r = 0; r < rows.size(); ++r) {
    std::string line;
    for (size_t c = 0; c < widths.size(); ++c) {
      const std::string& cell = rows[r][c];
      const std::string padding(widths[c] - std::min(widths[c], Width(cell)), ' ');
      const bool is_number = c >= kTextColumns && c + 2 < widths.size();
      absl::StrAppend(&line, is_number ? padding : cell, is_number ? cell : padding, "  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
    const bool red = colour && r > 0 && IsUnhealthy(descriptions[r - 1]);
    absl::StrAppend(&text, red ? "\x1b[1;31m" : "", line, red ? "\x1b[0m\n" : "\n");
  }
  for (const StoredTensor& tensor : report.only_in_other) {
    absl::StrAppend(&text, Printable(tensor.name), "  <- only in the other\n");
  }
  text += std::format("tensors: {}, elements: {}, tensors with NaN or inf: {}", descriptions.size(),
                      elements, std::ranges::count_if(descriptions, IsUnhealthy));
  if (report.skipped > 0) text += std::format(", skipped: {}", report.skipped);
  if (compared) {
    const auto is_alone = [](const Description& d) { return !d.difference; };
    text += std::format(", not compared: {}, only in the other: {}",
                        std::ranges::count_if(descriptions, is_alone), report.only_in_other.size());
  }
  return text + "\n";
}

}  // namespace tenfold::cli
