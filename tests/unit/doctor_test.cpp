// Each case starts from a sound machine, and changes one thing.
#include <gmock/gmock.h>

#include "base/files.h"
#include "doctor/dpu.h"
#include "doctor/lab_machine.h"
#include "doctor/offload.h"

namespace nimbus::doctor {
namespace {

using testing::HasSubstr;

// As "CHECK: FOUND: REMEDY".
std::vector<std::string> problems_in(const Findings& findings) {
  std::vector<std::string> problems;
  for (const Finding& finding : findings)
    if (finding.is_problem())
      problems.push_back(fmt::format("{}: {}: {}", finding.check, finding.found, finding.remedy));
  return problems;
}

auto is_only(const std::string& start, const std::string& remedy) {
  return testing::ElementsAre(testing::AllOf(testing::StartsWith(start), HasSubstr(remedy)));
}

config::File example_file(const std::string& name) {
  return config::parse_file(name, read_file(NIMBUS_SOURCE_DIR "/examples/" + name));
}

struct DpuDoctor : testing::Test {
  const WallTime now = WallTime() + 1000h;
  const std::string card = "0000:03:00.0";
  DpuFacts facts{.file = example_file("bluefield.yaml"),
                 .saved_network = example_file("dataplane.yaml").network,
                 .cpus = 8,
                 .hugepages = {400, 400, 400},
                 .flow_file = {true, size_t{130} << 20},
                 .frr = {{"zebra", "bfdd", "bgpd"}, true},
                 .identity = {.exists = true, .certificate_end = now + 1s},
                 .dataplane = RunningDataplane{"1.0", {"p0", "p1", "eth0", "eth1"}}};

  DpuDoctor() {
    for (const std::string port : {"0", "1"}) {
      const std::string address = "0000:03:00." + port;
      link("p" + port) = {1500, true, true, true, "", "", address, "p" + port};
      link("pf" + port + "hpf") = {.pci_address = address, .switch_port = "c1pf" + port};
      facts.ports.functions[address] = {true, true, "mlx5_core", true, "switchdev"};
    }
    report_privileges("RESTRICTED", "TRUE");
  }

  Link& link(const std::string& name) { return facts.ports.links[name]; }
  PciFunction& function() { return facts.ports.functions[card]; }
  config::Platform& platform() { return facts.file->platform; }
  void report_privileges(const char* level, const char* no_rshim) {
    facts.ports.privileges[card] = fmt::format(
        "Host configurations\n---\nlevel   : {}\n\nPort functions status:\n"
        "disable_rshim   : {}\n",
        level, no_rshim);
  }
  std::vector<std::string> problems() const { return problems_in(judge(facts, now)); }
};

TEST_F(DpuDoctor, ASoundCardHasNoProblem) { EXPECT_THAT(problems(), testing::IsEmpty()); }

TEST_F(DpuDoctor, InMultiportModeEachPortNamesItsFunction) {
  facts.file = example_file("bluefield-multiport.yaml");
  EXPECT_THAT(problems(), testing::IsEmpty());
  platform().ports[3].device = card + ",representor=pf0vf65535";
  EXPECT_THAT(problems(), is_only("port eth1: pf1hpf is at 0000:03:00.1", "Begin its device"));
}

TEST(OffloadDoctor, SeparateSwitchesAndARefusedShapeAreProblems) {
  const Field report = Field::parse_json(R"({"wanted": true, "ports": [
    {"name": "p0", "role": "uplink", "obstacle": "", "reaches": ["eth0"],
     "trials": [{"shape": "IPv4 TCP", "refusal": "no decap"}]},
    {"name": "p1", "role": "uplink", "obstacle": "", "reaches": ["eth0"], "trials": []},
    {"name": "eth0", "role": "host", "obstacle": "", "reaches": ["p0"], "trials": []}]})");
  EXPECT_THAT(problems_in(judge_offload(report)),
              testing::ElementsAre(HasSubstr("rule p0: IPv4 TCP: refused (no decap)"),
                                   HasSubstr("multiport mode")));
}

TEST_F(DpuDoctor, AConfigMustBeReadAndKeepState) {
  platform().tuning_file.clear();
  EXPECT_THAT(problems(), is_only("config: /etc/nimbus/dataplane.yaml has no tuningFile", "Set"));
  facts = {.file = error("f.yaml:3: no good")};
  EXPECT_THAT(problems(), is_only("config: f.yaml:3: no good", "bluefield.yaml"));
}

TEST_F(DpuDoctor, AnUplinkIsMendedFromTheBottomUp) {
  link("p1").has_link_local = false;
  EXPECT_THAT(problems(), is_only("port p1: p1 has no IPv6", "conf/p1/disable_ipv6=0"));
  link("p1").mtu = 1499;
  EXPECT_THAT(problems(), is_only("port p1: p1 has MTU 1499", "`ip link set p1 mtu 1500`"));
  link("p1").has_carrier = false;
  EXPECT_THAT(problems(), is_only("port p1: p1 has no carrier", "cable"));
  link("p1").is_up = false;
  EXPECT_THAT(problems(), is_only("port p1: p1 is down", "`ip link set p1 up`"));
  facts.ports.links.erase("p1");
  EXPECT_THAT(problems(), is_only("port p1: there is no interface p1", "DPU mode"));
}

TEST_F(DpuDoctor, EncryptionNeedsALargerMtu) {
  facts.saved_network.value().vpcs[0].encryption.mode = config::EncryptionMode::required;
  link("p0").mtu = 1545;
  EXPECT_THAT(problems(), is_only("port p1", "mtu 1545"));
}

TEST_F(DpuDoctor, NothingElseMayHoldAPort) {
  link("pf0hpf").master = "br0";
  EXPECT_THAT(problems(), is_only("port eth0", "`ip link set pf0hpf nomaster`"));
  link("pf0hpf").master = "ovs-system";
  EXPECT_THAT(problems(), is_only("port eth0", "`ovs-dpctl del-if ovs-system pf0hpf`"));
  link("pf0hpf").ovs_bridge = "ovsbr1";
  EXPECT_THAT(problems(), is_only("port eth0", "`ovs-vsctl del-br ovsbr1`"));
}

TEST_F(DpuDoctor, ADeviceAndItsInterfaceMustBeOnePort) {
  std::string& device = platform().ports[2].device;
  device = card;
  EXPECT_THAT(problems(), is_only("port eth0: pf0hpf is switch port", "representor=vf65535"));
  link("pf0hpf").switch_port = "c1pf0vf2";
  for (const char* spelling : {"vf2", "2", "pf0vf2"}) {
    device = card + ",representor=" + spelling;
    EXPECT_THAT(problems(), testing::IsEmpty()) << spelling;
  }
  device = card + ",representor=sf2";
  EXPECT_THAT(problems(), is_only("port eth0", "representor=vf2"));
  device = "0000:03:00.1,representor=vf2";
  EXPECT_THAT(problems(), is_only("port eth0: pf0hpf is at 0000:03:00.0", "Begin"));
  device = "0000:04:00.0,representor=vf2";
  EXPECT_THAT(problems(), is_only("port eth0: there is no PCI device 0000:04:00.0", "lspci"));
}

TEST_F(DpuDoctor, TheKernelKeepsItsDriver) {
  function().has_verbs = false;
  EXPECT_THAT(problems(), is_only("driver " + card, "mlx5_ib"));
  function().driver = "vfio-pci";
  EXPECT_THAT(problems(), is_only("driver " + card + ": it is bound to vfio-pci", "--bind"));
  function().needs_mlx5 = false;
  EXPECT_THAT(problems(), testing::IsEmpty());
}

TEST_F(DpuDoctor, TheSwitchMustBeOurs) {
  function().switch_mode = "legacy";
  EXPECT_THAT(problems(), is_only("switch " + card, "pci/0000:03:00.0 mode switchdev"));
  function().switch_mode = error("Operation not permitted");
  EXPECT_THAT(problems(), is_only("switch " + card, "INTERNAL_CPU_MODEL=1"));
}

TEST_F(DpuDoctor, AHostCountsAsPrivilegedUnlessItIsSeenNotToBe) {
  report_privileges("RESTRICTED", "FALSE");
  EXPECT_THAT(problems(), is_only("host " + card + ": the host has RShim", "--disable_rshim"));
  for (const char* level : {"PRIVILEGED", ""}) {
    report_privileges(level, "TRUE");
    EXPECT_THAT(problems(), is_only("host " + card + ": the host is not", "mlxprivhost -d"));
  }
  facts.ports.privileges[card] = error("mlxprivhost is not installed");
  EXPECT_THAT(problems(), is_only("host " + card, "mft"));
}

TEST_F(DpuDoctor, HugepagesMustLastThroughAnUpgrade) {
  facts.hugepages.free_mebibytes = 399;
  EXPECT_THAT(problems(), is_only("hugepages: 399 MiB are free, and an upgrade needs 400", "=401"));
  facts.hugepages = {400, 0, 0};
  facts.dataplane = error("no socket");
  EXPECT_THAT(problems(), testing::ElementsAre(HasSubstr("echo 400 >"),
                                               HasSubstr("systemctl start nimbus-dataplane")));
}

TEST_F(DpuDoctor, CpusMustExist) {
  facts.cpus = 7;
  EXPECT_THAT(problems(), is_only("cpus: there is no CPU 7", "below 7"));
}

TEST_F(DpuDoctor, FlowsNeedRoomInMemory) {
  facts.flow_file.room -= 1;
  EXPECT_THAT(problems(), is_only("flow file: /run/nimbus/flows has room for 129 MiB", "Enlarge"));
  facts.flow_file = {false, size_t{1} << 40};
  EXPECT_THAT(problems(), is_only("flow file: /run/nimbus/flows is not on a tmpfs", "flowFile"));
}

TEST_F(DpuDoctor, TheDataPlaneMustRunThisConfigAndHaveItsSession) {
  facts.dataplane->evpn_problem = "refused";
  EXPECT_THAT(problems(), is_only("data plane: its EVPN session is down: refused", "FRR"));
  facts.dataplane->ports.pop_back();
  EXPECT_THAT(problems(), is_only("data plane: it runs with other ports", "restart"));
}

TEST_F(DpuDoctor, FrrNeedsItsDaemonsAndItsReloadTool) {
  facts.frr.has_reload_tool = false;
  EXPECT_THAT(problems(), is_only("FRR", "frr-pythontools"));
  facts.frr.answering.erase("bfdd");
  EXPECT_THAT(problems(), is_only("FRR: no answer from bfdd:", "bfdd=yes"));
}

TEST_F(DpuDoctor, AnIdentityMustBeWholeAndCurrent) {
  facts.identity.certificate_end = now;
  EXPECT_THAT(problems(), is_only("identity: its certificate lapsed", "nimbus machine onboard"));
  facts.identity.certificate_end = error("not PEM");
  EXPECT_THAT(problems(), is_only("identity: not PEM", "nimbus machine onboard"));
  facts.identity.certificate_end.reset();
  EXPECT_THAT(problems(), is_only("identity: it has no certificate yet", "management cluster"));
  facts.identity.missing_files = {"dpu"};
  EXPECT_THAT(problems(), is_only("identity: /etc/nimbus/identity lacks dpu", "bundle"));
}

TEST_F(DpuDoctor, OnlyAnOperatorThatRunsMayDoWithoutAnIdentity) {
  facts.identity = {};
  facts.operator_problem = "no uplink is up";
  EXPECT_THAT(problems(), is_only("operator: it is not ready: no uplink is up", "journalctl"));
  facts.operator_problem = error("no answer");
  EXPECT_THAT(problems(), testing::ElementsAre(HasSubstr("--kubeconfig"),
                                               HasSubstr("systemctl start nimbus-operator")));
}

TEST_F(DpuDoctor, ADataPlaneOnItsOwnNeedsNoOperatorAndNoFrr) {
  facts.file->network = facts.saved_network;
  facts.frr = {};
  facts.identity = {};
  facts.operator_problem = error("no answer");
  link("p0").has_link_local = false;
  EXPECT_THAT(problems(), testing::IsEmpty());
}

struct LabDoctor : testing::Test {
  LabFacts facts{.is_root = true, .available_mebibytes = 3400};

  std::vector<std::string> problems() const { return problems_in(judge(facts)); }
};

TEST_F(LabDoctor, MemoryDecidesHowManyMachines) {
  EXPECT_THAT(problems(), testing::IsEmpty());
  facts.available_mebibytes = 3399;
  EXPECT_THAT(problems(), is_only("memory", "`nimbus lab up --machines 3`"));
  facts.available_mebibytes = 2199;
  EXPECT_THAT(problems(), is_only("memory", "Free some memory"));
  facts.lab_is_up = true;
  EXPECT_THAT(problems(), testing::IsEmpty());
}

TEST_F(LabDoctor, EveryMissingProgramIsNamed) {
  facts.missing_programs = {"etcd", "runc"};
  EXPECT_THAT(problems(), is_only("programs: it lacks etcd, runc", "`make`"));
}

TEST_F(LabDoctor, OnlyTheFirstCauseOfARefusalIsGiven) {
  facts.refused_features["veth"] = "Unknown device type";
  EXPECT_THAT(problems(), is_only("kernel: no veth", "`modprobe veth`"));
  facts.refused_features[namespaces_feature] = "Operation not permitted";
  EXPECT_THAT(problems(), is_only("kernel: no namespaces", "privileged container"));
  facts.is_root = false;
  EXPECT_THAT(problems(), is_only("root", "as root"));
}

}  // namespace
}  // namespace nimbus::doctor
