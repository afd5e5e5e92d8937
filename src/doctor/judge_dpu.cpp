#include "base/text.h"
#include "dataplane/flows/flow.h"
#include "doctor/dpu.h"

namespace nimbus::doctor {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

Finding judge_config(const std::string& path, const config::File& file) {
  if (file.network) return {"config", path + ", with a network of its own"};
  const config::Platform& platform = file.platform;
  std::vector<std::string> missing;
  if (platform.state_directory.empty()) missing.emplace_back("stateDirectory");
  if (platform.flow_file.empty()) missing.emplace_back("flowFile");
  if (platform.tuning_file.empty()) missing.emplace_back("tuningFile");
  if (missing.empty()) return {"config", path};
  return {"config", fmt::format("{} has no {}", path, join(missing)),
          "Restarts, upgrades and a Zone's settings need all of stateDirectory, flowFile and "
          "tuningFile. Set them as in the example bluefield.yaml"};
}

unsigned uplink_mtu_for(const config::Network& network) {
  size_t maximum = 0;
  for (const config::Vpc* vpc : network.routed())
    maximum = std::max(maximum, vpc->mtu + sizeof(TunnelHeaders) +
                                    (vpc->encryption.is_on() ? config::esp_overhead : 0));
  return static_cast<unsigned>(maximum);
}

Finding judge_cpus(const std::vector<unsigned>& wanted, unsigned cpus) {
  if (const unsigned last = std::ranges::max(wanted); last >= cpus)
    return {"cpus", fmt::format("there is no CPU {}", last),
            fmt::format("List CPUs below {}, in the config or the Zone's settings", cpus)};
  return {"cpus", join(wanted)};
}

// In an upgrade two data planes have their buffers at once.
Finding judge_hugepages(const HugepageFacts& pages, bool is_running) {
  const size_t needed = pages.needed_mebibytes * (is_running ? 1 : 2);
  if (pages.free_mebibytes >= needed)
    return {"hugepages", fmt::format("{} MiB are free", pages.free_mebibytes)};
  const size_t count = pages.small_pages + (needed - pages.free_mebibytes + 1) / 2;
  return {"hugepages",
          fmt::format("{} MiB are free, and {} {}", pages.free_mebibytes,
                      is_running ? "an upgrade needs" : "a start and an upgrade need", needed),
          fmt::format("Run `echo {0} >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages`, and "
                      "boot with hugepagesz=2M hugepages={0}",
                      count)};
}

// The file is sparse, so a lack of room would show only as a crash under load.
Finding judge_flow_file(const config::Platform& platform, const FlowFileFacts& file) {
  const size_t needed = platform.flows * (sizeof(dataplane::Flow) + 1) / mebibyte + 1;
  if (!file.is_on_tmpfs)
    return {"flow file", platform.flow_file + " is not on a tmpfs, so each flow costs disk writes",
            "Set flowFile to a path on a tmpfs, as /run is under systemd"};
  if (file.room / mebibyte < needed)
    return {"flow file",
            fmt::format("{} has room for {} MiB, and {} flows need {}", platform.flow_file,
                        file.room / mebibyte, platform.flows, needed),
            "Enlarge its tmpfs, or lower flows"};
  return {"flow file", platform.flow_file + ", on a tmpfs with room"};
}

Finding judge_dataplane(const config::Platform& platform, const Result<RunningDataplane>& running) {
  if (!running)
    return {"data plane", running.error().what(),
            "Run `systemctl start nimbus-dataplane`; if it ends, `journalctl -u nimbus-dataplane` "
            "says why"};
  if (!std::ranges::equal(running->ports, platform.ports, {}, {}, &config::Port::name))
    return {"data plane", fmt::format("it runs with other ports: {}", join(running->ports)),
            "Run `systemctl restart nimbus-dataplane`"};
  if (running->evpn_problem)
    return {"data plane", "its EVPN session is down: " + *running->evpn_problem,
            "Mend FRR and the operator first; `vtysh -c 'show bgp summary'` has FRR's side"};
  return {"data plane", fmt::format("release {} is running", running->release)};
}

Finding judge_frr(const FrrFacts& frr) {
  std::vector<std::string> silent;
  for (const char* daemon : frr_daemons)
    if (!frr.answering.contains(daemon)) silent.emplace_back(daemon);
  if (!silent.empty())
    return {"FRR", "no answer from " + join(silent),
            "Set bgpd=yes and bfdd=yes in /etc/frr/daemons, and run `systemctl restart frr`"};
  if (!frr.has_reload_tool)
    return {"FRR", "frr-reload.py is missing", "Run `apt-get install frr-pythontools`"};
  return {"FRR", join(frr_daemons) + " and frr-reload.py"};
}

Finding judge_identity(const DpuFacts& facts, WallTime now) {
  const IdentityFacts& identity = facts.identity;
  const std::string& place = facts.places.identity;
  const std::string reinstall =
      "It comes with the bundle, which `nimbus machine triage` and then `nimbus machine onboard` "
      "install again";
  if (!identity.exists && facts.operator_problem)
    return {"identity", fmt::format("the operator does without {}", place)};
  if (!identity.exists)
    return {"identity", "there is no " + place,
            reinstall + ". With no BMC, give the operator --dpu and --kubeconfig"};
  if (!identity.missing_files.empty())
    return {"identity", fmt::format("{} lacks {}", place, join(identity.missing_files)), reinstall};
  if (!identity.certificate_end)
    return {"identity", "it has no certificate yet",
            "The operator must reach the management cluster, and a controller must lead; "
            "`journalctl -u nimbus-operator` says what it waits for"};
  const Result<WallTime>& end = *identity.certificate_end;
  if (!end) return {"identity", end.error().what(), reinstall};
  if (*end <= now)
    return {"identity", "its certificate lapsed at " + timestamp(*end),
            "Check the clock. " + reinstall};
  return {"identity", "its certificate lasts until " + timestamp(*end)};
}

Finding judge_operator(const Result<std::string>& problem) {
  if (!problem)
    return {"operator", problem.error().what(),
            "Run `systemctl start nimbus-operator`, or give --operator if its --metrics is set"};
  if (!problem->empty())
    return {"operator", "it is not ready: " + *problem,
            "Mend the other problems first; `journalctl -u nimbus-operator` has more"};
  return {"operator", "ready"};
}

}  // namespace

Findings judge(const DpuFacts& facts, WallTime now) {
  if (!facts.file)
    return {{"config", facts.file.error().what(),
             "Correct it, or start from /usr/share/nimbus/examples/bluefield.yaml"}};
  const config::Platform& platform = facts.file->platform;
  const bool is_operated = !facts.file->network;
  const auto& network = is_operated ? facts.saved_network : facts.file->network;
  const FabricNeeds needs{network ? uplink_mtu_for(*network) : 0, is_operated};

  Findings findings{judge_config(facts.places.config, *facts.file)};
  std::ranges::move(judge_card(facts.ports), std::back_inserter(findings));
  std::ranges::move(judge_ports(platform, facts.ports, needs), std::back_inserter(findings));
  if (!platform.cpus.empty()) findings.push_back(judge_cpus(platform.cpus, facts.cpus));
  if (platform.hugepages)
    findings.push_back(judge_hugepages(facts.hugepages, facts.dataplane.has_value()));
  if (!platform.flow_file.empty()) findings.push_back(judge_flow_file(platform, facts.flow_file));
  findings.push_back(judge_dataplane(platform, facts.dataplane));
  if (is_operated)
    findings.insert(findings.end(), {judge_frr(facts.frr), judge_identity(facts, now),
                                     judge_operator(facts.operator_problem)});
  return findings;
}

}  // namespace nimbus::doctor
