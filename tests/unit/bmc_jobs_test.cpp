// Jobs on a scripted BMC, with the controller killed between an act and the storing of its memo.
#include "base/files.h"
#include "base/x509.h"
#include "controller/runtime/jobs/jobs.h"
#include "scripted_bmc.h"

namespace nimbus::controller {
namespace {

using api::Action;
using Kind = Outcome::Kind;

struct BmcJobs : testing::Test, redfish::ScriptedBmc {
  const TemporaryDirectory cache;
  const kube::Client nowhere{{}, ""};
  Bundles bundles{""};
  const Dependencies dependencies{nowhere, {}, bundles, cache.path(), "run"};
  api::Zone zone{};
  const World world{};
  const Observed observed{};
  MachineContext context{{}, zone, world, observed};
  int uploads = 0;

  BmcJobs() {
    write_file(cache / "digest", "");
    context.status().profile.firmware = {{{.id = "BMC", .version = "2", .image = {"", "digest"}}}};
    add_task("/tasks/old", "Exception");
    quirk = [this](const http::Request& request) {
      const bool uploads_now = request.url.ends_with("/upload");
      if (uploads_now) add_task(fmt::format("/tasks/{}", ++uploads), "Running");
      if (request.url.ends_with("/restart")) resources["/manager"]["LastResetTime"] = "2";
      return answer_if(uploads_now, {202, "", {{"location", fmt::format("/tasks/{}", uploads)}}});
    };
  }

  void add_task(const std::string& path, const char* state) {
    resources["/tasks"]["Members"].push_back({{"@odata.id", path}});
    resources[path]["TaskState"] = state;
  }

  // The first attempt's outcome is lost.
  Kind attempt_twice(Action action) {
    context.status().steps = {{action, "", "BMC"}};
    run_bmc_job(context, bmc, dependencies, {});
    const Outcome outcome = run_bmc_job(context, bmc, dependencies, {});
    if (outcome.memo) context.status().progress.memo = *outcome.memo;
    return outcome.kind;
  }
};

TEST_F(BmcJobs, AFlashIsBegunOnce) {
  for (int round = 0; round < 4; ++round) EXPECT_EQ(attempt_twice(Action::flash), Kind::pending);
  resources["/tasks/1"]["TaskState"] = "Completed";
  EXPECT_EQ(attempt_twice(Action::flash), Kind::done);
  EXPECT_EQ(uploads, 1);
}

TEST_F(BmcJobs, AFlashThatTheBmcForgetsIsNotRepeated) {
  for (int round = 0; round < 2; ++round) attempt_twice(Action::flash);
  resources.erase("/tasks/1");
  EXPECT_EQ(attempt_twice(Action::flash), Kind::done);
  EXPECT_EQ(uploads, 1);
}

TEST_F(BmcJobs, AnUploadThatWasCutShortIsBegunAgain) {
  for (int round = 0; round < 2; ++round) attempt_twice(Action::flash);
  resources["/tasks/1"]["TaskState"] = "Exception";
  for (int round = 0; round < 3; ++round) EXPECT_EQ(attempt_twice(Action::flash), Kind::pending);
  EXPECT_EQ(uploads, 2);
}

TEST_F(BmcJobs, ABmcIsRestartedOnceEvenIfItsVersionStaysOld) {
  EXPECT_EQ(attempt_twice(Action::restart_bmc), Kind::pending);
  EXPECT_EQ(attempt_twice(Action::restart_bmc), Kind::done);
  EXPECT_THAT(changes, testing::ElementsAre(R"(POST /restart {"ResetType":"GracefulRestart"})"));
}

TEST_F(BmcJobs, S1ErasingIsNotDoneUntilItHasFoundEveryDriveOnRecord) {
  const auto list = [&](const std::string& path, const char* serial) {
    resources["/storage/1"]["Drives"].push_back({{"@odata.id", path}});
    resources[path]["SerialNumber"] = serial;
    resources[path]["Actions"]["#Drive.SecureErase"]["target"] = path + "/erase";
  };
  resources["/system"]["Storage"]["@odata.id"] = "/storage";
  resources["/storage"]["Members"].push_back({{"@odata.id", "/storage/1"}});
  resources["/storage/1"] = Json::object();
  context.status().drives = {{"/bay/0", "A"}, {"/bay/1", "B"}};
  EXPECT_EQ(attempt_twice(Action::erase), Kind::failed);
  list("/bay/0", "its replacement");
  EXPECT_EQ(attempt_twice(Action::erase), Kind::failed);
  EXPECT_THAT(run_bmc_job(context, bmc, dependencies, {}).message, testing::EndsWith("/bay/1"));
  list("/renamed", "B");
  EXPECT_EQ(attempt_twice(Action::erase), Kind::done);
  EXPECT_THAT(changes, testing::IsSupersetOf({"POST /bay/0/erase {}", "POST /renamed/erase {}"}));
}

TEST_F(BmcJobs, S1ABmcThatHasNeverListedADriveHasErasedNothing) {
  EXPECT_EQ(attempt_twice(Action::erase), Kind::failed);
  zone.spec.instance_types = {{.is_diskless = true}};
  EXPECT_EQ(attempt_twice(Action::erase), Kind::done);
}

TEST_F(BmcJobs, ABmcNeedNotEraseWhatTheAgentHas) {
  resources["/system"]["Storage"]["@odata.id"] = "/storage";
  resources["/storage"]["Members"].push_back({{"@odata.id", "/storage/1"}});
  resources["/storage/1"]["Drives"].push_back({{"@odata.id", "/bay/0"}});
  resources["/bay/0"] = {{"Model", "PM9A3"}, {"SerialNumber", "S11"}};
  context.status().host.erasures = {{"0000:01:00.0", {"11"}}};
  EXPECT_THAT([&] { attempt_twice(Action::erase); }, fails_as(ErrorKind::refused, "/bay/0"));
  context.status().host.erasures = {{"0000:01:00.0", {"S11"}}};
  EXPECT_EQ(attempt_twice(Action::erase), Kind::done);
  context.status().drives = {{"0000:02:00.0", "hidden by its tenant"}};
  EXPECT_EQ(attempt_twice(Action::erase), Kind::failed);
  EXPECT_THAT(changes, testing::IsEmpty());
}

TEST_F(BmcJobs, ADpuIsRestartedOnceIfItsBmcSaysWhenItLastWas) {
  context.status().steps = {{Action::restart, "dpu"}};
  resources["/system"]["LastResetTime"] = "1";
  context.status().progress.memo = run_bmc_job(context, bmc, dependencies, {}).memo.value();
  run_bmc_job(context, bmc, dependencies, {});
  resources["/system"]["LastResetTime"] = "2";
  EXPECT_EQ(run_bmc_job(context, bmc, dependencies, {}).kind, Kind::done);
  EXPECT_THAT(changes, testing::ElementsAre(R"(POST /reset {"ResetType":"ForceRestart"})"));
}

TEST_F(BmcJobs, S8ABmcTrustsOnlyTheNewestOfOurCertificatesAndOneThatCanTrustNoneIsRefused) {
  const std::string ours = x509::self_signed(x509::new_key(), "ours", "192.0.2.1");
  EXPECT_THAT([&] { bmc.pull_bundle("https://192.0.2.1/a", ours); }, fails_as(ErrorKind::refused));
  resources["/nvidia"]["HostRshim"] = "Disabled";
  resources["/updates"]["Actions"]["#UpdateService.SimpleUpdate"]["target"] = "/pull";
  resources["/manager"]["Oem"]["OpenBmc"]["Certificates"]["@odata.id"] = "/trusted";
  for (const std::string name : {"ours", "theirs"}) {
    resources["/trusted"]["Members"].push_back({{"@odata.id", "/" + name}});
    resources["/" + name] = {{"@odata.id", "/" + name}, {"Subject", {{"CommonName", name}}}};
  }
  bmc.pull_bundle("https://192.0.2.1/a", ours);
  EXPECT_THAT(changes, testing::ElementsAre("DELETE /ours ", testing::StartsWith("POST /trusted"),
                                            testing::StartsWith("POST /pull")));
}

TEST_F(BmcJobs, AHostThatIsOnItsWayIsLeftAlone) {
  resources["/system"]["PowerState"] = "PoweringOff";
  EXPECT_EQ(attempt_twice(Action::power_off), Kind::pending);
  resources["/system"]["PowerState"] = "Off";
  EXPECT_EQ(attempt_twice(Action::power_off), Kind::done);
  EXPECT_THAT(changes, testing::IsEmpty());
}

TEST_F(BmcJobs, ALeaderThatLosesItsLeaseBetweenLookingAndActingOnlyLogsOut) {
  bool leads = true;
  quirk = [&](const http::Request& request) {
    if (request.url.ends_with("/system")) leads = false;
    return std::nullopt;
  };
  context.status().steps = {{Action::power_off}};
  {
    redfish::Bmc own({"https://bmc"}, {}, guarded(transport(), [&] { return leads; }));
    EXPECT_THROW(run_bmc_job(context, own, dependencies, {}), Failure);
  }
  EXPECT_THAT(changes, testing::ElementsAre("DELETE /sessions/1 "));
}

}  // namespace
}  // namespace nimbus::controller
