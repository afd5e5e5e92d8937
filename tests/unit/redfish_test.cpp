// The Redfish client, on replies recorded from real BMCs where ../shared/samples/redfish has them,
// and on a scripted BMC for the quirks.
#include "base/x509.h"
#include "scripted_bmc.h"

namespace nimbus::redfish {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Pair;

TEST_F(RecordedBmc, ReadsABlueField) {
  load("bluefield-3.json");
  const Inventory inventory = bmc.inventory();
  EXPECT_THAT(inventory.firmware,
              IsSupersetOf({Pair("BMC_Firmware", "BF-24.10-10"), Pair("DPU_NIC", "32.43.1008")}));
  EXPECT_THAT(inventory.parts,
              Contains(Pair("chassis Card1", HasSubstr("900-9D3B6-00CV-AA0 MT2423600ANG"))));
  EXPECT_THAT(inventory.settings,
              IsSupersetOf({Pair("Mode", "DpuMode"), Pair("HostRshim", "Disabled"),
                            Pair("HostPrivilegeLevel", "Restricted"), Pair("EnableSMMU", "true"),
                            Pair("SecureBoot", "Disabled")}));
  EXPECT_THAT(inventory.faults, IsEmpty());
}

TEST_F(RecordedBmc, ChangesABlueFieldWhereItsLinksLead) {
  load("bluefield-3.json");
  EXPECT_THAT([&] { bmc.configure({{"SecureBoot", "Enabled"}}); },
              fails_as(ErrorKind::refused, "no keys"));
  resources["/redfish/v1/Systems/Bluefield/SecureBoot"]["SecureBootMode"] = "UserMode";
  bmc.configure({{"SecureBoot", "Enabled"}, {"Mode", "DpuMode"}, {"EnableOPTEE", "true"}});
  bmc.pull_bundle("https://192.0.2.1/a.bfb",
                  x509::self_signed(x509::new_key(), "ours", "192.0.2.1"));
  bmc.boot_from_network({});
  EXPECT_THAT(
      changes,
      ElementsAre(
          R"(PATCH /redfish/v1/Systems/Bluefield/SecureBoot {"SecureBootEnable":true})",
          R"(PATCH /redfish/v1/Systems/Bluefield/Bios/Settings {"Attributes":{"EnableOPTEE":true}})",
          HasSubstr(
              R"(POST /redfish/v1/Managers/Bluefield_BMC/Truststore/Certificates {"CertificateString":"-----BEGIN)"),
          HasSubstr(R"(/Managers/Bluefield_BMC/Oem/Nvidia {"BmcRShim":{"BmcRShimEnabled":true}})"),
          AllOf(HasSubstr("POST /redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate"),
                HasSubstr(R"("TransferProtocol":"HTTPS")"),
                HasSubstr(R"("Targets":["redfish/v1/UpdateService/FirmwareInventory/DPU_OS"])")),
          HasSubstr("PATCH /redfish/v1/Systems/Bluefield/Settings {\"Boot\"")));
}

TEST_F(RecordedBmc, ReadsADell) {
  load("dell-host.json");
  const Inventory inventory = bmc.inventory();
  EXPECT_TRUE(inventory.is_up);
  EXPECT_THAT(inventory.firmware, Contains(Pair("BIOS.Setup.1-1", "1.8.2")));
  EXPECT_THAT(inventory.parts, Contains(Pair("system", "PowerEdge R750 0WMWCRA01 CNIVC0014M0388")));
  const auto drives = bmc.drives();
  ASSERT_EQ(drives.size(), 3);
  bmc.erase(drives.front());
  EXPECT_THAT(
      changes,
      ElementsAre(HasSubstr("Disk.Bay.0:Enclosure.Internal.0-1/Actions/Drive.SecureErase")));
}

TEST_F(RecordedBmc, ReadsASupermicroAndWillNotPretendToEraseIt) {
  load("supermicro-host.json");
  const Inventory inventory = bmc.inventory();
  EXPECT_THAT(inventory.firmware, Contains(Pair("BMC", "11.01.01")));
  EXPECT_THAT(inventory.parts, Contains(Pair("drive Disk.Bay.0", HasSubstr("S6CKNN0W502286"))));
  ASSERT_EQ(bmc.drives().size(), 8);
  EXPECT_THAT([&] { bmc.erase(bmc.drives().front()); }, fails_as(ErrorKind::refused));
  bmc.push_firmware("BMC", "image");
  EXPECT_THAT(changes, ElementsAre("POST /redfish/v1/UpdateService/upload "));
}

TEST_F(RecordedBmc, FindsAFailingSensor) {
  load("dell-host.json");
  Json& fan = resources["/redfish/v1/Chassis/System.Embedded.1/Thermal"]["Fans"][0];
  fan["Status"]["Health"] = "Critical";
  EXPECT_THAT(bmc.inventory().faults, ElementsAre(fan["Name"].get<std::string>() + " is critical"));
}

struct Quirks : testing::Test, ScriptedBmc {};

TEST_F(Quirks, LogsInAgainWhenItsSessionLapses) {
  EXPECT_TRUE(bmc.ensure_power(true));
  token = "another";
  EXPECT_TRUE(bmc.ensure_power(true));
  EXPECT_EQ(logins, 2);
}

TEST_F(Quirks, LogsOut) {
  Bmc({"https://bmc"}, {}, transport()).ensure_power(true);
  EXPECT_THAT(changes, ElementsAre("DELETE /sessions/1 "));
}

TEST_F(Quirks, NamesAFactoryPasswordAndDoesNotKeepTrying) {
  quirk = [](const http::Request& request) {
    return answer_if(!request.url.ends_with(root_path),
                     {403, R"({"error":{"code":"PasswordChangeRequired"}})"});
  };
  EXPECT_THAT([&] { bmc.inventory(); }, fails_as(ErrorKind::refused, "factory password"));
}

TEST_F(Quirks, ChangesAFactoryPasswordAtTheAccountThatTheRefusalNames) {
  std::string changed;
  quirk = [&](const http::Request& request) -> std::optional<http::Response> {
    if (request.url.ends_with(root_path)) return std::nullopt;
    if (request.method != "PATCH")
      return {
          {403,
           R"({"@Message.ExtendedInfo": [{"MessageId": "Base.1.18.PasswordChangeRequired", "MessageArgs": ["/accounts/root"]}]})"}};
    changed = request.url + request.body;
    return {{204}};
  };
  bmc.password();
  bmc.set_password("new");
  EXPECT_EQ(changed, R"(https://bmc/accounts/root{"Password":"new"})");
}

TEST_F(Quirks, SendsAnEtagWhenAskedAndAStarWhenThatIsStale) {
  std::vector<std::string> tags;
  quirk = [&](const http::Request& request) -> std::optional<http::Response> {
    if (request.method != "PATCH") return std::nullopt;
    tags.push_back(value_in(request.headers, "If-Match"));
    return answer_if(tags.back() != "*", {tags.back().empty() ? 428 : 412});
  };
  bmc.boot_from_network({});
  EXPECT_THAT(tags, ElementsAre("", "W/1", "*"));
  EXPECT_EQ(changes.size(), 1);
}

TEST_F(Quirks, RepeatsAReadOnAResetConnectionButNeverAnAction) {
  bmc.ensure_power(true);
  int resets = 0;
  quirk = [&](const http::Request& request) -> std::optional<http::Response> {
    if (request.method == "POST" || resets == 0) fail(ErrorKind::unanswered, "{}", ++resets);
    return std::nullopt;
  };
  EXPECT_THAT(failure_of([&] { bmc.ensure_power(false); }), HasSubstr("cannot reach the BMC"));
  EXPECT_EQ(resets, 2);
}

TEST_F(Quirks, TakesAConflictForAHostThatIsOffAlready) {
  bmc.ensure_power(true);
  quirk = [](const http::Request& request) { return answer_if(request.method == "POST", {409}); };
  EXPECT_FALSE(bmc.ensure_power(false));
}

TEST_F(Quirks, AnErrorThatIsNotJsonPassesAndAnUnknownSettingDoesNot) {
  bmc.ensure_power(true);
  for (const std::string& body : {std::string("<html>\nbusy"), std::string(100'000, '[')}) {
    quirk = [&](const http::Request&) { return http::Response{503, body}; };
    try {
      bmc.firmware();
      ADD_FAILURE();
    } catch (const Failure& problem) {
      EXPECT_EQ(problem.kind, ErrorKind::unavailable);
      EXPECT_THAT(problem.what(), AllOf(HasSubstr("503"), testing::Not(HasSubstr("\n"))));
    }
  }
  quirk = {};
  EXPECT_THAT([&] { bmc.configure({{"Turbo", "true"}}); }, fails_as(ErrorKind::refused));
}

TEST_F(Quirks, SetsAnOldBmcsAttributeByItsSpacedName) {
  resources["/bios"]["Attributes"] = {{"Host Privilege Level", "Privileged"}};
  EXPECT_EQ(bmc.inventory().settings["HostPrivilegeLevel"], "Privileged");
  bmc.configure({{"HostPrivilegeLevel", "Restricted"}});
  EXPECT_THAT(changes, ElementsAre(HasSubstr(R"({"Host Privilege Level":"Restricted"})")));
}

TEST_F(Quirks, LeavesNicModeThoughTheBiosCannotBeRead) {
  resources["/nvidia"]["Mode"] = "NicMode";
  quirk = [](const http::Request& request) {
    return answer_if(request.url.ends_with("/bios"), {500});
  };
  EXPECT_EQ(bmc.inventory().settings["Mode"], "NicMode");
  bmc.configure({{"Mode", "DpuMode"}, {"HostPrivilegeLevel", "Restricted"}});
  EXPECT_THAT(changes, ElementsAre(R"(POST /mode {"Mode":"DpuMode"})"));
}

TEST_F(Quirks, FindsATaskInTheBodyOrInLocation) {
  bmc.ensure_power(true);
  for (const http::Response& begun :
       {http::Response{202, R"({"@odata.id":"/redfish/v1/Tasks/7","TaskState":"New"})"},
        http::Response{202, "", {{"location", "https://bmc/redfish/v1/Tasks/7/Monitor"}}}}) {
    quirk = [&](const http::Request& request) {
      return answer_if(request.method == "POST", begun);
    };
    EXPECT_EQ(bmc.push_firmware("BMC", "image"), "/redfish/v1/Tasks/7");
  }
}

TEST_F(Quirks, FollowsPagesButNoLinkToAnotherHost) {
  resources["/tasks"] = {{"Members", Json::array({{{"@odata.id", "/1"}}})},
                         {"Members@odata.nextLink", "https://elsewhere/redfish/v1/more"}};
  resources["/redfish/v1/more"]["Members"] = Json::array({{{"@odata.id", "/2"}}});
  EXPECT_THAT(bmc.task_paths(), ElementsAre("/1", "/2"));
  resources["/tasks"]["Members@odata.nextLink"] = "@elsewhere/";
  EXPECT_THAT(failure_of([&] { bmc.task_paths(); }), HasSubstr("as a link"));
  resources["/tasks"]["Members@odata.nextLink"] = "/tasks";
  EXPECT_THAT(failure_of([&] { bmc.task_paths(); }), HasSubstr("lists more than"));
}

TEST_F(Quirks, AReplyThatIsTooLargeOrTooDeepIsRefusedByItsLimit) {
  bmc.ensure_power(true);
  quirk = [](const http::Request& request) {
    EXPECT_EQ(request.largest_response, 8 << 20);
    return http::Response{200, R"({"a":)" + std::string(128, '[') + std::string(128, ']') + "}"};
  };
  EXPECT_THAT(failure_of([&] { bmc.inventory(); }), HasSubstr("limit of 128"));
}

TEST_F(Quirks, RepliesThatAddUpToTooMuchAreRefusedEachTimeAfresh) {
  resources["/firmware"]["Members"] = std::vector(20, Json{{"@odata.id", "/firmware/bmc"}});
  int reads = 0;
  quirk = [&](const http::Request& request) {
    const bool is_member = request.url.ends_with("/firmware/bmc");
    reads += is_member ? 1 : 0;
    return answer_if(is_member, {200, R"({"Id": "BMC"})" + std::string(1 << 20, ' ')});
  };
  EXPECT_THAT(failure_of([&] { bmc.inventory(); }), HasSubstr("limit of 16 MiB"));
  EXPECT_EQ(reads, 16);
  quirk = {};
  EXPECT_THAT(bmc.firmware(), ElementsAre(Pair("BMC", "1")));
}

TEST_F(Quirks, AnInventoryThatWouldNotFitInAStatusIsRefused) {
  resources["/firmware/bmc"]["Id"] = std::string(256 << 10, 'a');
  EXPECT_THAT(failure_of([&] { bmc.inventory(); }), HasSubstr("limit of 256 KiB"));
}

TEST(BmcAddress, TakesWhatPeopleWriteAndNothingElse) {
  for (const auto& [text, url] : {std::pair("10.0.0.5", "https://10.0.0.5"),
                                  {" https://bmc-7.example:8443/ ", "https://bmc-7.example:8443"},
                                  {"2001:db8::5", "https://[2001:db8::5]"},
                                  {"[2001:db8::5]:8443", "https://[2001:db8::5]:8443"}})
    EXPECT_EQ(must(Address::parse(text)).url, url);
  for (const char* text : {"", "http://bmc", "10.0.0.300", "bmc:0", "bmc:70000", "a@b",
                           "bmc/redfish", "[::1", "a b", "[10.0.0.5]"})
    EXPECT_FALSE(Address::parse(text)) << text;
}

}  // namespace
}  // namespace nimbus::redfish
