// The addresses that discovery is given, and the Machines that it makes of what it finds.
#include "discovery/manifests.h"
#include "literals.h"

namespace nimbus::discovery {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> addresses_of(const std::vector<Target>& targets) {
  std::vector<std::string> addresses;
  std::ranges::transform(targets, std::back_inserter(addresses), &Target::address);
  return addresses;
}

TEST(DiscoveryAddresses, ARangeHasJustWhatItSays) {
  for (const char* range : {"10.0.0.1-2", "10.0.0.1-10.0.0.2", "10.0.0.0/30"})
    EXPECT_THAT(addresses_of(targets_in_range(range)), ElementsAre("10.0.0.1", "10.0.0.2"))
        << range;
  for (const char* one : {"bmc-7", "https://bmc-7:8443/", "10.0.0.1"})
    EXPECT_THAT(targets_in_range(one), ElementsAre(Target{one}));
  for (const auto& [range, cause] : {std::pair("10.0.0.9-1", "ends before"),
                                     {"0.0.0.0/0", "limit is 4096"},
                                     {"10.0.0.1-300", "300"},
                                     {"10.0.0.1/24", "10.0.0.1/24"}})
    EXPECT_THAT(failure_of([text = range] { targets_in_range(text); }), HasSubstr(cause));
}

TEST(DiscoveryAddresses, ASpreadsheetReadsTheSameHoweverItWasSaved) {
  const Target first{.address = "10.0.0.1", .name = "r1, s1", .rack = "07", .password = " p;\"w"};
  for (const char* text :
       {"Name,Rack,BMC address,Password\n\"r1, s1\",07,10.0.0.1,\" p;\"\"w\"\n,,10.0.0.2\n",
        "\xef\xbb\xbfname;RACK;bmc_ip;password\r\nr1, s1;07; 10.0.0.1 ;\" "
        "p;\"\"w\"\r\n;;;\r\n;;10.0.0.2;",
        "sep=\t\nRack 7, row B\n\nIP address\tHostname\tRack\tBMC IP\tBMC password\tDPU BMC IP\r"
        "192.0.2.1\tr1, s1\t07\t10.0.0.1\t\" p;\"\"w\"\t10.0.0.2\r"})
    EXPECT_THAT(targets_in_spreadsheet("rack.csv", text), ElementsAre(first, Target{"10.0.0.2"}));
}

TEST(DiscoveryAddresses, AMistakeInASpreadsheetIsNamed) {
  for (const auto& [text, cause] :
       {std::pair<std::string, const char*>("name,rack\na,1\n",
                                            "no column for the BMCs' addresses"),
        {"address\n10.0.0.1\n10.0.0.300\n", "row 2 below the headings: '10.0.0.300'"},
        {"name,address\na,\n", "a has no address"},
        {std::string("a\0d\0", 4), "not UTF-8"}})
    EXPECT_THAT(failure_of([&given = text] { targets_in_spreadsheet("rack.csv", given); }),
                HasSubstr(cause));
}

struct Pairing : testing::Test {
  const Mac mac = "02:00:00:00:00:01"_mac;
  std::vector<Device> devices{{{"10.0.0.1"}, {false, "Big Server", "1E3", {}, {"D1"}}, "bmcs"},
                              {{"10.0.0.2"}, {true, "BlueField", "D1", {mac}}, "bmcs"}};
  api::Objects<api::Machine> registered;

  Manifests manifests() const { return manifests_for(devices, {"Z", "gpu"}, registered); }
};

TEST_F(Pairing, AHostAndItsDpuMakeAMachine) {
  const Manifests made = manifests();
  ASSERT_EQ(made.objects.size(), 1);
  const auto spec = api::Machine::Spec::read(Field(made.objects[0])["spec"]);
  EXPECT_EQ(spec.bmc, (api::BmcAccess{"10.0.0.1", "bmcs"}));
  EXPECT_THAT(spec.dpus,
              ElementsAre(api::MachineDpu{"1e3-dpu", {{"eth0", mac}}, {"10.0.0.2", "bmcs"}}));
  EXPECT_THAT(made.yaml(), testing::AllOf(HasSubstr(R"(name: "1e3")"), HasSubstr("big-server")));
}

TEST_F(Pairing, AHostThatListsNoCardsIsPairedByAMac) {
  devices[0].identity.card_serials.clear();
  EXPECT_THAT(manifests().problems,
              ElementsAre(HasSubstr("in none of the hosts"), HasSubstr("has none of")));
  devices[0].identity.macs = {mac};
  EXPECT_EQ(manifests().objects.size(), 1);
}

TEST_F(Pairing, ANameThatWouldLoseLettersIsRefused) {
  devices[0].target.name = "Köln-1";
  EXPECT_THAT(manifests().problems, ElementsAre(HasSubstr("cannot be named 'Köln-1'")));
}

TEST_F(Pairing, NothingIsGuessed) {
  devices.push_back(devices[0]);
  devices.back().target.address = "10.0.0.3";
  EXPECT_THAT(manifests().objects, IsEmpty());
  EXPECT_THAT(manifests().problems.at(0), HasSubstr("more than one host"));
}

TEST_F(Pairing, ARegisteredServerIsLeftOutThoughItsAddressesHaveChanged) {
  registered.put({{.id = {.name = "old"}}, {.dpus = {{"old-dpu", {{"eth0", mac}}}}}});
  EXPECT_THAT(manifests().objects, IsEmpty());
  EXPECT_THAT(manifests().notes, ElementsAre(HasSubstr("in Machine old")));
}

}  // namespace
}  // namespace nimbus::discovery
