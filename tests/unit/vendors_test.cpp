// What each vendor's BMC is asked, and what `nimbus doctor --bmc` says of it, on its recorded
// replies.
#include "doctor/bmc.h"
#include "scripted_bmc.h"

namespace nimbus::redfish {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

struct Vendors : RecordedBmc {
  std::string parameters_for(const std::string& component) {
    std::string sent;
    quirk = [&](const http::Request& request) {
      if (!request.parts.empty()) sent = request.parts.front().text;
      return std::nullopt;
    };
    bmc.push_firmware(component, "image");
    quirk = {};
    return sent;
  }

  std::vector<std::string> unsupported_steps(const std::string& file) {
    load(file);
    std::vector<std::string> steps;
    for (const doctor::Finding& finding :
         doctor::examine_bmc({"https://bmc"}, {"root"}, transport()))
      if (finding.is_problem()) steps.push_back(finding.check);
    return steps;
  }
};

TEST_F(Vendors, DellTiesAPxeDeviceToTheDpuOnce) {
  load("dell-host.json");
  EXPECT_TRUE(bmc.boot_from_network({"b8:3f:d2:90:97:c4"_mac}));
  const std::string pending = "/redfish/v1/Systems/System.Embedded.1/Bios/Settings";
  ASSERT_THAT(changes, ElementsAre(AllOf(StartsWith("PATCH " + pending), HasSubstr("OnReset"),
                                         HasSubstr(R"("PxeDev1EnDis":"Enabled")"),
                                         HasSubstr(R"("PxeDev1Interface":"NIC.Slot.5-1")")),
                                   HasSubstr(R"("BootSourceOverrideEnabled":"Continuous")")));
  resources[pending]["Attributes"] = {{"PxeDev1EnDis", "Enabled"},
                                      {"PxeDev1Interface", "NIC.Slot.5-1"}};
  changes.clear();
  bmc.boot_from_network({"b8:3f:d2:90:97:c4"_mac});
  EXPECT_THAT(changes, Each(Not(HasSubstr(pending))));
}

TEST_F(Vendors, DellFlashesItsBiosAtTheNextStart) {
  load("dell-host.json");
  EXPECT_THAT(parameters_for("BIOS.Setup.1-1"), HasSubstr("OnReset"));
  EXPECT_THAT(parameters_for("iDRAC.Embedded.1-1"), HasSubstr("Immediate"));
  resources["/job"] = {{"TaskState", "Starting"}, {"Oem", {{"Dell", {{"JobState", "Scheduled"}}}}}};
  EXPECT_EQ(bmc.task("/job").state, Task::State::awaits_restart);
}

TEST_F(Vendors, HpePutsTheDpusIpv4EntriesFirstAndFetchesItsFirmware) {
  load("hpe-host.json");
  EXPECT_TRUE(bmc.boot_from_network({"b8:3f:d2:d7:f7:4a"_mac}));
  EXPECT_THAT(changes.at(0),
              HasSubstr(R"(["Boot002B","Boot0021","Boot002C","Boot002A","Boot0029",)"));
  EXPECT_FALSE(bmc.takes_uploads());
  bmc.pull_firmware("https://192.0.2.1/a.bin");
  EXPECT_THAT(changes.back(), HasSubstr(R"(SimpleUpdate {"ImageURI":"https://192.0.2.1/a.bin"})"));
}

TEST_F(Vendors, LenovoHasItsOwnOrderAndAnOverrideForOneBoot) {
  load("lenovo-host.json");
  EXPECT_TRUE(bmc.boot_from_network({"a0:88:c2:c3:6f:6e"_mac}));
  EXPECT_THAT(changes,
              ElementsAre(AllOf(StartsWith("PATCH /redfish/v1/Systems/1 "), HasSubstr("Once"))));
  Json& nics =
      resources["/redfish/v1/Systems/1/Oem/Lenovo/BootSettings/BootOrder.NetworkBootOrder"];
  std::reverse(nics["BootOrderNext"].begin(), nics["BootOrderNext"].end());
  bmc.boot_from_network({"a0:88:c2:c3:6f:6e"_mac});
  EXPECT_THAT(changes,
              Contains(HasSubstr(R"(NetworkBootOrder {"BootOrderNext":["UEFI:   SLOT15)")));
}

TEST_F(Vendors, SupermicroHasItsOwnOrderNeedsTargetsAndComesWithNoKeys) {
  load("supermicro-host.json");
  EXPECT_TRUE(bmc.boot_from_network({"94:6d:ae:b2:b1:4e"_mac}));
  EXPECT_THAT(changes.at(0), AllOf(HasSubstr(R"({"FixedBootOrder":["UEFI Network)"),
                                   HasSubstr(R"("UEFINetwork":["(B90/D0/F0) )")));
  EXPECT_THAT(parameters_for("BMC"), AllOf(HasSubstr(R"("Targets":["/redfish/v1/Managers/1"])"),
                                           HasSubstr(R"("PreserveSsl":true)")));
  changes.clear();
  bmc.configure({{"SecureBoot", "Enabled"}});
  EXPECT_THAT(changes,
              ElementsAre(HasSubstr("SecureBoot.ResetKeys"), HasSubstr("SecureBootEnable")));
}

TEST_F(Vendors, Gh200TakesItsOrderAsASettingAndItsPlatformKeyLast) {
  load("gh200-host.json");
  EXPECT_TRUE(bmc.boot_from_network({"f0:b2:b9:0b:fc:9f"_mac}));
  EXPECT_THAT(changes, AllOf(testing::SizeIs(2), Each(HasSubstr("/System_0/Settings ")),
                             Each(Not(HasSubstr("OverrideMode")))));
  changes.clear();
  bmc.configure({{"SecureBoot", "Enabled"}});
  EXPECT_THAT(changes, ElementsAre(HasSubstr("/db/"), HasSubstr("/dbx/"), HasSubstr("/KEK/"),
                                   HasSubstr("/PK/"), HasSubstr("SecureBootEnable")));
}

TEST_F(Vendors, SecureBootWithNoKeysIsOff) {
  load("gb200-host.json");
  Json& secure_boot = resources["/redfish/v1/Systems/System_0/SecureBoot"];
  secure_boot["SecureBootCurrentBoot"] = "Enabled";
  EXPECT_EQ(bmc.inventory().settings["SecureBoot"], "Disabled");
  secure_boot["SecureBootMode"] = "UserMode";
  EXPECT_EQ(bmc.inventory().settings["SecureBoot"], "Enabled");
}

TEST_F(Vendors, AnUnknownBmcThatCannotDoAStepSaysWhich) {
  load("hpe-host.json");
  Json& system = resources["/redfish/v1/Systems/1"];
  system["Boot"]["BootSourceOverrideTarget@Redfish.AllowableValues"] = Json::array({"Hdd"});
  system["Actions"]["#ComputerSystem.Reset"]["ResetType@Redfish.AllowableValues"] =
      Json::array({"Nmi"});
  EXPECT_THAT([&] { bmc.boot_from_network({"02:00:00:00:00:01"_mac}); },
              fails_as(ErrorKind::refused, "no boot entry for 02:00:00:00:00:01"));
  EXPECT_THAT([&] { bmc.ensure_power(false); }, fails_as(ErrorKind::refused, "ForceOff"));
  EXPECT_THAT(changes, IsEmpty());
}

TEST_F(Vendors, EachHostNamesItsDpu) {
  for (const auto& [vendor, serial] : {std::pair("dell", "MT2242XZ00QA"),
                                       {"hpe", "MT2246XZ0908"},
                                       {"lenovo", "MT2341XZ0A9M"},
                                       {"supermicro", "MT2321XZ02AR"},
                                       {"gb200", "MT2425XZ0LRP"}}) {
    load(vendor + std::string("-host.json"));
    const Identity host = Bmc({"https://bmc"}, {}, transport()).identity();
    EXPECT_THAT(host.card_serials, Contains(serial)) << vendor;
    EXPECT_FALSE(host.is_dpu || host.serial.empty()) << vendor;
  }
  load("gh200-host.json");
  EXPECT_THAT(bmc.identity().macs, Contains("f0:b2:b9:0b:fc:9f"_mac));
}

TEST_F(Vendors, ABlueFieldGivesItsHostsMacsAndNotItsOwn) {
  load("bluefield-3.json");
  const Identity dpu = bmc.identity();
  EXPECT_TRUE(dpu.is_dpu);
  EXPECT_EQ(dpu.serial, "MT2423600ANG");
  EXPECT_THAT(dpu.macs, ElementsAre("5c:25:73:08:f3:52"_mac, "5c:25:73:08:f3:53"_mac));
}

TEST_F(Vendors, EachIsLockedByItsOwnSettingsWithItsLockdownModeLast) {
  load("dell-host.json");
  bmc.lock();
  EXPECT_THAT(changes,
              ElementsAre(EndsWith(R"({"Attributes":{"Racadm.1.Enable":"Disabled"}})"),
                          EndsWith(R"({"Attributes":{"Lockdown.1.SystemLockdown":"Enabled"}})")));
  changes.clear();
  load("supermicro-host.json");
  Bmc({"https://bmc"}, {}, transport()).lock();
  EXPECT_THAT(changes,
              ElementsAre(EndsWith(R"(HostInterfaces/1 {"InterfaceEnabled":false})"),
                          EndsWith(R"({"Privilege":"Callback"})"),
                          EndsWith(R"({"SysLockdownEnabled":true})"), StartsWith("DELETE")));
}

TEST_F(Vendors, EachSaysWhatIsOpenAndWhatItCannotClose) {
  const auto lockdown_of = [&](const std::string& vendor) {
    load(vendor + "-host.json");
    return Bmc({"https://bmc"}, {}, transport()).inventory().lockdown;
  };
  EXPECT_EQ(lockdown_of("lenovo"), Lockdown());
  EXPECT_EQ(lockdown_of("hpe"), Lockdown{.gaps = {"KCS"}});
  for (const std::string vendor : {"gh200", "gb200"}) {
    const Lockdown found = lockdown_of(vendor);
    EXPECT_THAT(found.gaps, ElementsAre("in-band IPMI"));
    EXPECT_THAT(found.open, AllOf(Contains("the host interface hostusb0"),
                                  Contains(StartsWith("in-band updates of HGX_"))));
  }
}

// The recordings have no accounts, so none shows how its password would be changed.
TEST_F(Vendors, TheDoctorNamesWhatEachCannotDoAndChangesNothing) {
  for (const std::string vendor : {"dell", "lenovo", "supermicro"})
    EXPECT_THAT(unsupported_steps(vendor + "-host.json"), ElementsAre("Password")) << vendor;
  for (const std::string vendor : {"hpe", "gh200", "gb200"})
    EXPECT_THAT(unsupported_steps(vendor + "-host.json"), ElementsAre("Password", "Lockdown"))
        << vendor;
  EXPECT_THAT(unsupported_steps("bluefield-3.json"), ElementsAre("Password", "Secure boot"));
  EXPECT_THAT(changes, AllOf(testing::SizeIs(7), Each("DELETE /sessions/1 ")));
}

}  // namespace
}  // namespace nimbus::redfish
