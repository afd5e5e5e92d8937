#include "base/files.h"
#include "base/json.h"
#include "config/check.h"
#include "config/file.h"
#include "dataplane/control/saved_state.h"
#include "simulated_dpu.h"

namespace nimbus::config {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::string valid = R"(platform:
  uplinks: [{name: p0}]
  hostPorts: [{name: eth0}, {name: eth1}]
network:
  vtep: 192.0.2.1
  vpcs:
    - name: blue
      vni: 100
      interfaces:
        - port: eth0
          mac: 02:00:00:00:01:00
          addresses: [{address: 10.0.0.1, subnet: 10.0.0.0/31, gateway: 10.0.0.0}]
      routes: [{prefix: 10.0.0.2/31, vtep: 192.0.2.2}]
)";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string refusal_of(const std::string& text) {
  return failure_of([&] { parse_file("f.yaml", text); });
}

TEST(ConfigFile, EachSlipGetsItsLineAndCause) {
  const std::vector<std::array<std::string, 3>> slips{
      {"vni: 100", "vni: 16777216",
       "f.yaml:8: network.vpcs[0].vni: must be a whole number from 1 to"},
      {"vni: 100", "vni: 1.5", "f.yaml:8: network.vpcs[0].vni: must be a whole number"},
      {"      vni: 100\n", "", "f.yaml:7: network.vpcs[0].vni: is required"},
      {"vni: 100", "vnid: 100",
       "f.yaml:8: network.vpcs[0].vnid: unknown key; the nearest is 'vni',"},
      {"vni: 100", "VNI: 100", "f.yaml:8: network.vpcs[0].VNI: unknown key; the nearest is 'vni',"},
      {"vni: 100", "lease: 100",
       "f.yaml:8: network.vpcs[0].lease: unknown key; the nearest is 'leaseSeconds',"},
      {"vni: 100", "public_access: true",
       "f.yaml:8: network.vpcs[0].public_access: unknown key; the nearest is 'publicAccess',"},
      {"vni: 100", "vni: 100\n      vni: 101", "f.yaml:9: the key 'vni' is repeated"},
      {"port: eth0", "port: p0",
       "f.yaml:10: network.vpcs[0].interfaces[0].port: 'p0' is not a host"},
      {"mac: 02:", "mac: 03:",
       "f.yaml:11: network.vpcs[0].interfaces[0].mac: 03:00:00:00:01:00 is not"},
      {"address: 10.0.0.1", "address: 10.0.0.9",
       "f.yaml:12: network.vpcs[0].interfaces[0].addresses"},
      {"10.0.0.2/31", "10.0.0.3/31",
       "f.yaml:13: network.vpcs[0].routes[0].prefix: 10.0.0.3/31 has host"},
      {"10.0.0.2/31", "10.0.0.1/32",
       "f.yaml:13: network.vpcs[0].routes[0].prefix: 10.0.0.1/32 is within"},
      {"vtep: 192.0.2.1", "vtep: '2001:db8::1'",
       "f.yaml:5: network.vtep: '2001:db8::1' is not an IPv4"},
      {"{name: eth1}", "{name: eth0}", "f.yaml:3: platform.hostPorts[1].name: two ports are named"},
      {"{name: p0}", "{name: 'p0,qpairs=9'}",
       "f.yaml:2: platform.uplinks[0].name: 'p0,qpairs=9' is not"},
      {"{name: p0}]", "{name: p0}", "f.yaml:3: "},
      {"  vtep: 192.0.2.1", "\tvtep: 192.0.2.1", "f.yaml:5: a tab indents this line"},
      {"vtep: 192.0.2.1", "vtep:\u00a0192.0.2.1", "f.yaml:5: this line has a no-break space"},
      {"platform:", "```yaml\nplatform:", "f.yaml:1: this is a Markdown fence"},
      {"network:", "---\nnetwork:", "f.yaml:5: a second document starts"},
  };
  ASSERT_EQ(refusal_of(valid), "");
  for (const auto& [from, to, refusal] : slips)
    EXPECT_THAT(refusal_of(replaced(valid, from, to)), StartsWith(refusal));
  EXPECT_EQ(refusal_of(""), "f.yaml:1: platform: is required");
}

TEST(ConfigFile, AFirewallOrPublicAddressThatCannotWorkIsRefused) {
  const std::string whole = replaced(valid, "          mac:", R"(          policies: [web]
          publicAddress: 203.0.113.1
          nat: {address: 203.0.113.128, ports: 1024-2023}
          mac:)") + R"(  internet: {vni: 9}
  policies: [{name: web, ingress: [{action: Allow, from: [10.0.0.0/8], protocol: TCP, ports: [22]}]}]
)";
  const std::vector<std::array<std::string, 3>> slips{
      {"10.0.0.0/8", "10.0.0.0/33",
       "policies[0].ingress[0].from[0]: '10.0.0.0/33' is not a prefix"},
      {"[10.0.0.0/8]", "[]", "ingress[0].from: is empty"},
      {"from:", "to:", "ingress[0].to: unknown key"},
      {"[22]", "[90-80]", "ingress[0].ports[0]: '90-80' is not a port"},
      {"[22]", "[65536]", "ingress[0].ports[0]: '65536' is not a port"},
      {"TCP", "ICMP", "ingress[0].ports: needs the protocol"},
      {"TCP", "tcp", "ingress[0].protocol: 'tcp' is not one of TCP"},
      {"action: Allow, ", "", "ingress[0].action: is required"},
      {"[web]", "[wbe]", "policies: there is no policy 'wbe'"},
      {"[web]", "[web]\n          stateful: false", "need `stateful: true`"},
      {"[{name: web,", "[{name: web}, {name: web,", "two policies are known as 'web'"},
      {"203.0.113.128", "203.0.113.1", "nat.address: 203.0.113.1/32 is already in public use"},
      {"{vni: 9}", "{vni: 100}", "internet.vni: a VPC has VNI 100"},
      {"  internet: {vni: 9}\n", "", "need `stateful: true` and `internet`"},
      {"platform:", "platform:\n  metrics: localhost",
       "platform.metrics: 'localhost' is not an address and port"},
  };
  ASSERT_EQ(refusal_of(whole), "");
  for (const auto& [from, to, refusal] : slips)
    EXPECT_THAT(refusal_of(replaced(whole, from, to)), HasSubstr(refusal));
}

TEST(ConfigFile, APortTakesTenThousandRulesAndNoMore) {
  const File file = parse_file("f.yaml", valid);
  Network network = file.network.value();
  network.vpcs[0].interfaces[0].policies = {"a", "b"};
  network.policies = {{"a", "a", {std::vector<Rule>(9999)}}, {"b", "b", {std::vector<Rule>(1)}}};
  const auto read = [&] {
    read_checked_network(Field::owning(write_network(network)), file.platform);
  };
  EXPECT_EQ(failure_of(read), "");
  network.policies[1].rules[1].emplace(1);
  EXPECT_THAT(failure_of(read), HasSubstr("10001 rules, and the limit is 10000"));
}

TEST(ConfigFile, ReadsTheSameHoweverItWasSaved) {
  const File clean = parse_file("f.yaml", valid);
  std::string utf16 = "\xff\xfe";
  for (const char c : valid) utf16 += {c, '\0'};
  const Json platform{{"uplinks", Json::array({{{"name", "p0"}}})},
                      {"hostPorts", Json::array({{{"name", "eth0"}}, {{"name", "eth1"}}})}};
  const Json json{{"platform", platform}, {"network", write_network(*clean.network)}};
  for (const std::string& saved :
       {"\xef\xbb\xbf" + valid, replaced(valid, "\n", "\r\n"), replaced(valid, "\n", "\r"),
        replaced(valid, "vni: 100", "vni: '100'"), replaced(valid, "\n", "  \n"),
        "---\n" + valid + "---\n", valid.substr(0, valid.size() - 1), utf16, json.dump(1, '\t')}) {
    EXPECT_EQ(parse_file("f.yaml", saved).network, clean.network) << saved;
    EXPECT_EQ(parse_file("f.yaml", saved).platform, clean.platform) << saved;
  }
}

TEST(ConfigFile, AnAliasThatHoldsItselfIsRefused) {
  EXPECT_THAT(refusal_of("platform: &loop [*loop]"), HasSubstr("the limit is"));
}

TEST(ConfigFile, TheExampleIsValid) {
  EXPECT_EQ(refusal_of(read_file(NIMBUS_SOURCE_DIR "/examples/dataplane.yaml")), "");
}

struct Checks : testing::Test {
  File file = parse_file("f.yaml", valid);
  Network network = file.network.value();

  std::string refusal() const {
    return failure_of(
        [&] { read_checked_network(Field::owning(write_network(network)), file.platform); });
  }
};

TEST_F(Checks, AVpcWithNoInterfacesIsRefused) {
  network.vpcs[0].interfaces.clear();
  EXPECT_THAT(refusal(), HasSubstr("vpcs[0].interfaces: VPC 'blue' has no interfaces"));
}

TEST_F(Checks, TwoVpcsShareNeitherAPortNorAVni) {
  network.vpcs.push_back(network.vpcs[0]);
  network.vpcs[1].name = "red";
  EXPECT_THAT(refusal(), HasSubstr("another VPC has VNI 100"));
  network.vpcs[1].vni = Vni{200};
  EXPECT_THAT(refusal(), HasSubstr("eth0 is used twice"));
  network.vpcs[1].interfaces[0].port = "eth1";
  EXPECT_EQ(refusal(), "");
}

TEST_F(Checks, ASearchDomainStaysADomain) {
  network.vpcs[0].dns.search_domains = {"example.com\nnameserver 192.0.2.66"};
  EXPECT_THAT(refusal(), HasSubstr("is not a domain name"));
}

TEST(Fields, ARefusalNamesItsPlaceWhetherOrNotItIsThere) {
  const Field root = Field::parse_json(R"({"a": [1, {"b": null, "c": {"d": "x"}}]})");
  const auto place = [](const Field& field) {
    try {
      field.as<bool>();
    } catch (const Failure& problem) {
      EXPECT_EQ(problem.kind, ErrorKind::bad_field);
      return problem.path;
    }
    return std::string("none");
  };
  const Field second = root["a"].items().at(1);
  EXPECT_EQ(place(root), "");
  EXPECT_EQ(place(root["x"]["y"]), "x.y");
  EXPECT_EQ(place(root["a"].items().at(0)), "a[0]");
  EXPECT_EQ(place(second["b"]["e"]), "a[1].b.e");
  EXPECT_EQ(place(second["c"]["d"]), "a[1].c.d");
}

TEST(Fields, DeepNestingIsRefusedButNotBracketsInText) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(Field::parse_json(nested(128)));
  EXPECT_THAT([&] { Field::parse_json(R"(["\\",)" + nested(128) + "]"); },
              testing::ThrowsMessage<Failure>(testing::HasSubstr("limit of 128")));
  EXPECT_TRUE(Field::parse_json(R"("\")" + nested(200) + '"'));
}

struct State : testing::Test {
  TemporaryDirectory directory;
  dataplane::SimulatedDpu dpu;

  dataplane::SavedState open() const {
    Platform platform = dpu.router.platform();
    platform.state_directory = directory.path();
    return dataplane::SavedState(platform);
  }
};

TEST_F(State, ComesBackWhole) {
  open().save_network(serialise({{"network", write_network(dpu.router.network())}}));
  open().save(dpu.router.learnt_routes(dataplane::blue));
  EXPECT_EQ(open().network(), dpu.router.network());
  EXPECT_EQ(open().routes(), dpu.router.learnt_routes(dataplane::blue));
  EXPECT_EQ(open().routes().size(), 2);
}

TEST_F(State, FromALaterReleaseIsLeftAlone) {
  const std::string later = R"({"format": 2, "network": {"vtep": "192.0.2.1"}})";
  write_file(directory / "network.json", later);
  EXPECT_EQ(open().network(), std::nullopt);
  EXPECT_EQ(read_file(directory / "network.json"), later);
}

}  // namespace
}  // namespace nimbus::config
