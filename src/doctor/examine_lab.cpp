// Gathers the facts of a lab machine. Kernel features are tried, in namespaces that end at once.
#include <unistd.h>

#include "base/files.h"
#include "doctor/ask.h"
#include "doctor/lab_machine.h"
#include "lab/lab.h"
#include "lab/place.h"
#include "lab/size.h"

namespace nimbus::doctor {
namespace {

// clang-format off
constexpr std::array lab_programs{
    "nimbus-boot", "nimbus-controller", "nimbus-dataplane", "nimbus-emulator", "nimbus-operator",
    "nimbus-speaker",
    "etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubectl",
    "kubelet", "bfdd", "bgpd", "zebra", "frr-reload.py", "vtysh",
    "dhcpcd", "dnsmasq", "sbverify", "swtpm", "ethtool", "ip", "nft", "openssl", "tar", "unshare"};
// clang-format on
constexpr std::array node_files{"bin/busybox", "usr/bin/containerd", "usr/lib/cni",
                                "usr/sbin/runc"};

std::map<std::string, Command> trials(const TemporaryDirectory& scratch) {
  for (const char* name : {"lower", "upper", "merged"}) make_directories(scratch / name);
  const std::string layers = fmt::format("lowerdir={}:{}", scratch / "upper", scratch / "lower");
  return {
      {namespaces_feature, {"true"}},
      {"veth", {"ip", "link", "add", "type", "veth"}},
      {"bridge", {"ip", "link", "add", "type", "bridge"}},
      {"tun", {"ip", "tuntap", "add", "mode", "tun"}},
      {"overlay", {"mount", "-t", "overlay", "-o", layers, "overlay", scratch / "merged"}},
      {"nf_tables",
       {"nft",
        "add table netdev t; add chain netdev t c { type filter hook ingress device lo priority 0; "
        "}"}},
      {"nft_masq",
       {"nft",
        "add table ip t; add chain ip t c { type nat hook postrouting priority 0; masquerade; }"}}};
}

std::map<std::string, std::string> try_kernel() {
  std::map<std::string, std::string> refused;
  if (!find_program("unshare")) return refused;
  const TemporaryDirectory scratch;
  for (const auto& [feature, trial] : trials(scratch)) {
    const auto program = find_program(trial.front());
    if (!program) continue;  // Which is a finding of its own.
    Command apart{"unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", *program};
    apart.insert(apart.end(), trial.begin() + 1, trial.end());
    if (const auto outcome = ask(apart); !outcome)
      refused[feature] = excerpt(outcome.error().what(), 100);
  }
  return refused;
}

}  // namespace

LabFacts examine_lab() {
  LabFacts facts{.is_root = geteuid() == 0,
                 .lab_is_up = outcome_of([] { return lab::kubeconfig("mgmt"); }).has_value(),
                 .available_mebibytes = lab::available_mebibytes()};
  for (const char* name : lab_programs)
    if (!outcome_of([&] { return lab::program(name); })) facts.missing_programs.emplace_back(name);
  for (const char* path : node_files)
    if (!outcome_of([&] { return lab::node_tool(path); }))
      facts.missing_programs.push_back(split(path, '/').back());
  if (facts.is_root) facts.refused_features = try_kernel();
  return facts;
}

}  // namespace nimbus::doctor
