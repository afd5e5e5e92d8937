// What earlier releases have stored must open whole: see tests/stored/README.md.
#include <fcntl.h>

#include <filesystem>

#include "api/dpu.h"
#include "api/firewall.h"
#include "api/machine.h"
#include "api/node_pool.h"
#include "api/operations.h"
#include "api/public_ip.h"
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

Json with_todays_names(Json status) {
  const auto rename = [](Json& object, const char* former, const char* today) {
    if (!object.contains(former)) return;
    object[today] = object[former];
    object.erase(former);
  };
  if (status.contains("duty"))
    rename(status["duty"], "sparesFaulty", "disableUnhealthyNodeEviction");
  rename(status, "duty", "disruption");
  rename(status, "vacated", "releasedClaim");
  return status;
}

template <class T>
bool rewrites(const Json& object) {
  if (object["kind"] != T::kind.name) return false;
  const T read = T::read(Field(object));
  expect_kept(with_todays_names(object["status"]), read.status.to_json());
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

TEST_P(Stored, AMachineWithFormerNamesIsWrittenAnewOnce) {
  Json object;
  for (const std::string& line : split(trim(read_file(release + "/resources.jsonl")), '\n'))
    if (Json::parse(line)["kind"] == "Machine") object = Json::parse(line);
  object["status"]["duty"] = {{"sparesFaulty", true}, {"faults", {"GPUFault"}}};
  object["status"]["vacated"] = "2026-01-02T03:04:05.000006Z";
  EXPECT_TRUE(rewrites<api::Machine>(object));

  for (const bool is_due : {true, false}) {
    const api::Machine machine = api::Machine::read(Field(object));
    api::MachineStatus wanted = machine.status;
    EXPECT_TRUE(wanted.disruption.only_cordons);
    EXPECT_EQ(kube::complete_status(machine, wanted, WallClock::now()), is_due);
    object["status"] = wanted.to_json();
  }
}

// Operators and the controller compare these, so a change would restart what they name.
TEST_P(Stored, DigestsAreTheSameToday) {
  std::set<std::string> rule_sets;
  std::set<std::string> policies{api::RuleSet::deny_all().id};
  int boot_orders = 0;
  for (const std::string& line : split(trim(read_file(release + "/resources.jsonl")), '\n')) {
    const Field object = Field::parse_json(line);
    const std::string kind = object["kind"].text();
    if (kind == "RuleSet") rule_sets.insert(object["metadata"]["name"].text());
    if (kind == "FirewallPolicy") policies.insert(api::FirewallPolicy::read(object).spec.rules.id);
    if (kind != "DPU" || !object["spec"]["boot"]) continue;
    const api::Dpu dpu = api::Dpu::read(object);
    EXPECT_EQ(dpu.spec.boot->id(), dpu.status.boot.id);
    ++boot_orders;
  }
  EXPECT_EQ(policies, rule_sets);
  EXPECT_GT(boot_orders, 0);
}

TEST_P(Stored, TheNetworkAndRoutesAreReadAndWrittenBackWhole) {
  dataplane::SavedState saved(platform);
  expect_kept(json_in(release + "/state/network.json")["network"],
              config::write_network(saved.network().value()));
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
  expect_kept(reported, dataplane::flows_report(Field::owning(Json::object()), platform,
                                                dpu.tables(), dpu.on_worker()));
}

INSTANTIATE_TEST_SUITE_P(Releases, Stored, testing::Values("d1cc057"));

}  // namespace
}  // namespace nimbus::stored
