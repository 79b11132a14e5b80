#include "tenfold/server/rpc/log.h"

#include "absl/strings/str_replace.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "tenfold/core/status.h"

namespace tenfold::server {

void Log(spdlog::level::level_enum level, const char* event,
         std::initializer_list<std::pair<const char*, std::string>> fields) {
  static spdlog::logger logger = [] {
    spdlog::logger made("tenfold", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                     spdlog::pattern_time_type::utc);
    return made;
  }();
  std::string line = absl::StrCat(R"("event":")", event, "\"");
  for (const auto& [key, value] : fields) {
    // What is Printable has no other characters that JSON escapes.
    absl::StrAppend(&line, ",\"", key, "\":\"",
                    absl::StrReplaceAll(Printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
  }
  logger.log(level, line);
}

}  // namespace tenfold::server
