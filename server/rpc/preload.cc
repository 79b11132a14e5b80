#include "tenfold/server/rpc/preload.h"

#include "absl/strings/str_split.h"
#include "tenfold/server/rpc/call.h"
#include "tenfold/server/rpc/log.h"

namespace tenfold::server {

absl::Status Preload(Resources& resources, const std::string& spec,
                     const std::function<bool()>& cancelled) {
  const std::vector<std::string> parts = absl::StrSplit(spec, ',');
  std::deque<Tenant>& tenants = resources.tenants.all();
  auto tenant = tenants.size() == 1 ? tenants.begin() : tenants.end();
  v1::LoadRequest request;
  request.set_path(parts[0]);
  request.set_prefix("");
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(parts[i], absl::MaxSplits('=', 1));
    const std::string& value = setting.second;
    if (setting.first == "prefix") {
      TENFOLD_RETURN_IF_ERROR(CheckUtf8(value));
      request.set_prefix(value);
    } else if (setting.first == "include") {
      request.add_include(value);
    } else if (setting.first == "device") {
      request.set_device(value);
    } else if (setting.first == "opaque") {
      TENFOLD_ASSIGN_OR_RETURN(const DType dtype, ParseDType(value));
      request.set_opaque(static_cast<v1::DType>(dtype));
    } else if (setting.first == "tenant") {
      tenant = std::ranges::find(tenants, value, &Tenant::name);
    } else {
      return Invalid(Quote(setting.first),
                     " is none of prefix, include, device, opaque and tenant");
    }
  }
  if (tenant == tenants.end()) return Invalid("add ,tenant=NAME with a name from the tokens file");

  // Never committed, so that its handles go and its names stay.
  CallRecord record{"Load"};
  Call call(resources, *tenant, "", 0, record, cancelled);
  v1::LoadResponse reply;
  TENFOLD_RETURN_IF_ERROR(call.Run(request, &reply));
  Log(spdlog::level::info, "preloaded",
      {{"path", parts[0]},
       {"tensors", std::to_string(reply.entries_size())},
       {"bytes", std::to_string(record.bytes_loaded)}});
  return absl::OkStatus();
}

}  // namespace tenfold::server
