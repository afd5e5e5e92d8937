// What earlier releases have stored must open whole: see tests/stored/README.md.
#include <fcntl.h>

#include <filesystem>

#include "api/dpu.h"
#include "api/firewall.h"
#include "api/machine.h"
#include "api/node_pool.h"
#include "api/public_ip.h"
#include "api/trace.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"
#include "dataplane/control/flow_reports.h"
#include "dataplane/control/saved_state.h"
#include "kube/status.h"
#include "simulated_dpu.h"

namespace nimbus::stored {
namespace {

Json json_in(const std::string& path) { return Json::parse(read_file(path)); }

// Today's code may add fields, but must keep each one that was stored.
void expect_kept(const Json& stored, const Json& today) {
  const Json found = today.flatten();
  const Json wanted = stored.flatten();
  for (const auto& [path, value] : wanted.items())
    if (!value.is_null()) {
      EXPECT_EQ(found.value(path, Json()), value) << path;
    }
}

template <class T>
bool rewrites(const Json& object) {
  if (object["kind"] != T::kind.name) return false;
  const T read = T::read(Field(object));
  if constexpr (requires { read.status.ready; })
    expect_kept(object["status"], kube::status_json(read.status));
  else
    expect_kept(object["status"], read.status.to_json());
  if constexpr (requires { read.spec.to_json(); } && !std::same_as<T, api::NodeImage>)
    expect_kept(object["spec"], read.spec.to_json());
  if constexpr (requires { read.spec.parse_error; }) {
    EXPECT_EQ(read.spec.parse_error, "");
  }
  return true;
}

template <class... Kinds>
bool rewrites_any(const Json& object) {
  return (rewrites<Kinds>(object) || ...);
}

class Stored : public testing::TestWithParam<const char*> {
 protected:
  Stored() {
    std::filesystem::copy(release + "/state", state.path());
    platform.state_directory = state.path();
    platform.flow_file = state / "flows";
  }

  const std::string release = std::string(NIMBUS_SOURCE_DIR "/tests/stored/") + GetParam();
  const TemporaryDirectory state;
  config::Platform platform =
      config::parse_file("stored", read_file(release + "/dataplane.yaml")).platform;
};

TEST_P(Stored, EveryResourceIsReadAndWrittenBackWhole) {
  using namespace api;
  for (const std::string& line : split(trim(read_file(release + "/resources.jsonl")), '\n')) {
    const Json object = Json::parse(line);
    SCOPED_TRACE(object["kind"].dump() + object["metadata"]["name"].dump());
    EXPECT_TRUE((
        rewrites_any<Cluster, Dpu, FirewallPolicy, FirmwareBaseline, Machine, Membership, NodeImage,
                     NodePool, PublicIp, RuleSet, Trace, Vpc, VpcAttachment, Zone>(object)));
  }
}

TEST_P(Stored, TheNetworkAndRoutesAreReadAndWrittenBackWhole) {
  dataplane::SavedState saved(platform);
  expect_kept(json_in(release + "/state/network.json")["network"],
              config::to_json(saved.network().value()));
  saved.save(saved.routes());
  expect_kept(json_in(release + "/state/routes.json"), json_in(state / "routes.json"));
}

TEST_P(Stored, TheKeysKeepTheirCounters) {
  Json keys = json_in(state / "keys.json");
  keys["pairs"][0]["privateKey"] = std::string(64, '1');
  keys["digest"] = sha256_hex(keys.dump());
  write_file(state / "keys.json", keys.dump());
  dataplane::KeyFile::load(state.path()).save(state.path());
  expect_kept(keys, json_in(state / "keys.json"));
}

TEST_P(Stored, EveryFlowIsFound) {
  run_checked({"tar", "--extract", "--file", release + "/flows.tar.gz", "-C", state.path()});
  // Flows last only for one boot, so the file is made to say that it is of this one.
  constexpr off_t boot_in_header = 16;
  const uint64_t boot = fingerprint(read_file("/proc/sys/kernel/random/boot_id"));
  const Fd file(open(platform.flow_file.c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_EQ(pwrite(file.get(), &boot, sizeof boot, boot_in_header), ssize_t{sizeof boot});

  dataplane::SimulatedDpu dpu({platform, dataplane::SavedState(platform).network()});
  Json reported{{"flows", json_in(release + "/flows-reported.json")["flows"]}};
  for (Json& flow : reported["flows"]) flow.erase("expiresInSeconds");
  ASSERT_GE(reported["flows"].size(), 5U);
  expect_kept(reported,
              dataplane::flows_report(Field::owning(Json::object()), platform, dpu.on_worker()));
}

INSTANTIATE_TEST_SUITE_P(Releases, Stored, testing::Values("d1cc057"));

}  // namespace
}  // namespace nimbus::stored
