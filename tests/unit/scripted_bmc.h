// A BMC that is a map of paths, and notes the changes that it is asked for. Its paths follow no
// convention, so a client finds them by links or not at all.
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "literals.h"
#include "redfish/bmc.h"

namespace nimbus::redfish {

struct ScriptedBmc {
  Json resources = Json::parse(R"({
    "/redfish/v1": {
      "Systems": {"@odata.id": "/systems"}, "UpdateService": {"@odata.id": "/updates"},
      "Tasks": {"@odata.id": "/task-service"}, "Links": {"Sessions": {"@odata.id": "/Sessions"}}},
    "/systems": {"Members": [{"@odata.id": "/gpus"}, {"@odata.id": "/system"}]},
    "/gpus": {"PowerState": "Off"},
    "/system": {
      "@odata.id": "/system", "PowerState": "On", "Bios": {"@odata.id": "/bios"},
      "Oem": {"Nvidia": {"@odata.id": "/nvidia"}}, "Links": {"ManagedBy": [{"@odata.id": "/manager"}]},
      "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}}},
    "/bios": {"@odata.id": "/bios", "Attributes": {}},
    "/nvidia": {"Mode": "DpuMode", "Actions": {"#Mode.Set": {"target": "/mode"}}},
    "/manager": {"LastResetTime": "1", "Actions": {"#Manager.Reset": {"target": "/restart"}}},
    "/updates": {"MultipartHttpPushUri": "/upload", "FirmwareInventory": {"@odata.id": "/firmware"}},
    "/firmware": {"Members": [{"@odata.id": "/firmware/bmc"}]},
    "/firmware/bmc": {"Id": "BMC", "Version": "1"},
    "/task-service": {"Tasks": {"@odata.id": "/tasks"}},
    "/tasks": {"Members": []}})");
  std::vector<std::string> changes;
  std::string token = "first";
  int logins = 0;
  std::function<std::optional<http::Response>(const http::Request&)> quirk;
  Bmc bmc{{"https://bmc"}, {}, transport()};

  ScriptedBmc() = default;
  ScriptedBmc(const ScriptedBmc&) = delete;
  ScriptedBmc& operator=(const ScriptedBmc&) = delete;
  ~ScriptedBmc() { quirk = {}; }

  static std::optional<http::Response> answer_if(bool applies, const http::Response& response) {
    return applies ? std::optional(response) : std::nullopt;
  }

  http::Transport transport() {
    return [this](const http::Request& request) { return answer(request); };
  }

  http::Response answer(const http::Request& request) {
    EXPECT_THAT(request.url, testing::StartsWith("https://bmc/"));
    std::string path = request.url.substr(std::string_view("https://bmc").size());
    if (path.ends_with('/')) path.pop_back();  // An iLO links to some resources that way.
    if (const auto odd = quirk ? quirk(request) : std::nullopt) return *odd;
    if (request.method == "POST" && path.ends_with("/Sessions")) {
      ++logins;
      return {201, "", {{"x-auth-token", token}, {"location", "/sessions/1"}}};
    }
    if (path != root_path && value_in(request.headers, "X-Auth-Token") != token) return {401};
    if (request.method == "GET" && !resources.contains(path)) return {404};
    if (request.method == "GET") return {200, serialise(resources[path]), {{"etag", "W/1"}}};
    changes.push_back(fmt::format("{} {} {}", request.method, path, request.body));
    return {204};
  }
};

struct RecordedBmc : testing::Test, ScriptedBmc {
  const std::string directory = NIMBUS_SOURCE_DIR "/../shared/samples/redfish/";

  void SetUp() override {
    if (!file_exists(directory)) GTEST_SKIP() << "the recorded replies are not in " << directory;
  }

  void load(const std::string& name) { resources = Json::parse(read_file(directory + name)); }
};

}  // namespace nimbus::redfish
