// `lab`: how long people wait for the lab and the control plane, and what they cost when idle.
#include "lab/lab.h"

#include <thread>

#include "api/dpu.h"
#include "api/machine.h"
#include "api/vpc.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "enforcement.h"
#include "kube/workloads.h"
#include "lab_support.h"
#include "scenario.h"
#include "usage.h"

namespace nimbus::bench {
namespace {

kube::Client client_of(const std::string& cluster) {
  return {kube::https_transport(kube::find_credentials(lab::kubeconfig(cluster))), "nimbus-bench"};
}

// From giving a ready spare to a cluster until that may schedule Pods on it.
double deliver_a_node(const kube::Client& client) {
  const kube::Name machine{.name = "machine-3"};
  const kube::Client cluster = client_of("globex");
  return seconds_for([&] {
    client.merge(api::Machine::kind, machine,
                 {{"spec", {{"tenant", "globex"}, {"cluster", "globex"}}}});
    await("a schedulable Node", [&] {
      const auto nodes = cluster.list_all<kube::Node>();
      const kube::Node* node = nodes.find(machine);
      return node != nullptr && node->ready.ok && node->taints.empty() && !node->unschedulable;
    });
  });
}

// Returns the slower of two attachments.
double attach_two_hosts(const kube::Client& client) {
  const kube::Name vpc{"acme", "bench"};
  const Json hosts{
      {"name", "nodes"}, {"type", "PRIMARY"}, {"prefixes", Json::array({"10.10.0.0/24"})}};
  client.create(api::Vpc::kind, vpc,
                {{"spec", {{"zone", "LAB-01A"}, {"hostPrefixes", Json::array({hosts})}}}});
  double slowest = 0;
  for (const char* machine : {"machine-1", "machine-2"}) {
    client.merge(api::Machine::kind, {.name = machine},
                 {{"spec", {{"tenant", vpc.namespace_name}}}});
    await(machine, [&] {
      return client.list_all<api::Machine>().find(machine)->status.state == api::State::production;
    });
    const auto attach = [&] {
      client.create(api::VpcAttachment::kind, {vpc.namespace_name, machine},
                    {{"spec", {{"vpc", vpc.name}, {"machine", machine}}}});
      await_ready(client, api::VpcAttachment::kind, {vpc.namespace_name, machine});
    };
    slowest = std::max(slowest, seconds_for(attach));
  }
  return slowest;
}

std::vector<Usage> usage_of_lab() {
  const std::string lines =
      run(nimbus_lab({"exec", "mgmt", "--", "sh", "-c", "cat /proc/[0-9]*/stat 2>/dev/null"}))
          .output;
  std::vector<Usage> all;
  for (const std::string& line : split(trim(lines), '\n')) all.push_back(Usage::parse(line));
  return all;
}

// From applying a Cluster until its API server first answers a tenant's kubectl.
double host_a_cluster(const kube::Client& client, const kube::Name& id) {
  return seconds_for([&] {
    client.create(api::Cluster::kind, id,
                  {{"spec", {{"zone", "LAB-01A"}, {"kubernetesVersion", "1.34"}}}});
    const auto answers = [&] {
      const api::Cluster cluster = api::Cluster::read(client.get(api::Cluster::kind, id).value());
      const api::ControlPlaneStatus& status = cluster.status.control_plane;
      try {
        return status.ready.ok &&
               kube::https_transport({.server = "https://" + cluster.endpoint().text(),
                                      .authority_pem = status.authority,
                                      .proxy = status.proxy_url})({.path = "/readyz"})
                   .succeeded();
      } catch (const Failure&) {
        return false;
      }
    };
    if (!eventually(answers, 5min, 200ms)) fail("gave up waiting for a hosted cluster");
  });
}

// Of the processes that have begun since, each counted with the pages that it shares.
double megabytes_added_to(const std::vector<Usage>& before) {
  double megabytes = 0;
  for (const Usage& now : usage_of_lab())
    if (std::ranges::count(before, now.process, &Usage::process) == 0)
      megabytes += now.resident_bytes / 1e6;
  return megabytes;
}

struct IdleCost {
  double cores = 0;
  double dataplane_percent = 0;  // These are of the data plane that uses most.
  double dataplane_megabytes = 0;
};

IdleCost cost_of_idling(Duration sample) {
  const std::vector<Usage> before = usage_of_lab();
  const double elapsed = seconds_for([&] { std::this_thread::sleep_for(sample); });
  IdleCost cost;
  for (const Usage& earlier : before) cost.cores -= earlier.cpu_seconds / elapsed;
  for (const Usage& now : usage_of_lab()) {
    cost.cores += now.cpu_seconds / elapsed;
    const auto earlier = std::ranges::find(before, now.process, &Usage::process);
    if (!now.name.starts_with("nimbus-data") || earlier == before.end()) continue;
    cost.dataplane_percent =
        std::max(cost.dataplane_percent, 100 * (now.cpu_seconds - earlier->cpu_seconds) / elapsed);
    cost.dataplane_megabytes = std::max(cost.dataplane_megabytes, now.resident_bytes / 1e6);
  }
  return cost;
}

// The longest gap between the replies to a fast ping, from before `event` until after it.
double pause_in_a_ping(const std::function<void()>& event) {
  const TemporaryDirectory work;
  const auto replies = [&] {
    std::vector<double> times;
    for (const std::string& line : split(read_file(work / "log"), '\n'))
      if (line.starts_with('[') && line.find("bytes from") != std::string::npos)
        times.push_back(std::stod(line.substr(1)));
    return times;
  };
  const Child ping(nimbus_lab({"exec", "host-1", "--", "ping", "-D", "-i", "0.005", "10.10.0.3"}),
                   work / "log");
  await("replies", [&] { return replies().size() > 20; });
  event();
  const size_t before = replies().size();
  await("replies to come again", [&] { return replies().size() > before + 200; });
  const auto times = replies();
  double longest = 0;
  for (size_t i = 1; i < times.size(); ++i) longest = std::max(longest, times[i] - times[i - 1]);
  return longest;
}

// One flow uses one of a DPU's uplinks each way, so try both.
double worst_pause(const kube::Client& client) {
  double worst = 0;
  for (const char* port : {"dpu-2/p0", "dpu-2/p1"}) {
    worst = std::max(worst, pause_in_a_ping([&] { lab::tell_supervisor("down", port); }));
    const auto dpu_reports = [&](std::string_view reason) {
      return client.list_all<api::Dpu>().find("dpu-2")->status.ready.reason == reason;
    };
    await("the DPU to notice", [&] { return dpu_reports(api::dpu_reason::uplink_down); });
    lab::tell_supervisor("up", port);
    await("the uplink to return", [&] { return dpu_reports(api::dpu_reason::in_force); });
    std::this_thread::sleep_for(1s);  // For its routes to spread.
  }
  return worst;
}

}  // namespace

std::vector<Measurement> lab_timings(const Settings& settings) {
  Measurement up{"up", "nimbus", "s"};
  Measurement deliver{"node-schedulable", "nimbus", "s"};
  Measurement attach{"attachment-ready", "nimbus", "s"};
  Measurement pause{"uplink-pause", "nimbus", "s"};
  Measurement crash{"dataplane-crash-pause", "nimbus", "s"};
  Measurement bgp_crash{"bgpd-crash-pause", "nimbus", "s"};
  Measurement idle{"idle-cpu", "nimbus", "cores"};
  Measurement polling{"dataplane-idle-cpu", "nimbus", "%"};
  Measurement resident{"dataplane-resident", "nimbus", "MB"};
  Measurement rule{"rule-enforced", "nimbus", "s"};
  Measurement move{"public-ip-moved", "nimbus", "s"};
  Measurement hosted{"cluster-answers", "nimbus", "s"};
  Measurement hosted_memory{"cluster-idle-memory", "nimbus", "MB"};
  setenv("NIMBUS_LAB_DIR", "/run/nimbus-lab-bench", 1);
  for (int round = 0; round < settings.rounds; ++round) {
    lab::down();
    try {
      up.rounds.push_back(seconds_for([] { run_checked(nimbus_lab({"up"})); }));
      const kube::Client client = client_of("mgmt");
      deliver.rounds.push_back(deliver_a_node(client));
      attach.rounds.push_back(attach_two_hosts(client));
      await("the hosts' leases", [] {
        return run(nimbus_lab({"exec", "host-1", "--", "ping", "-c1", "-W1", "10.10.0.3"}))
                   .status == 0;
      });
      // Before the pings: one that is still ending would take its time out of the sum.
      const IdleCost cost = cost_of_idling(settings.sample * 5);
      idle.rounds.push_back(cost.cores);
      polling.rounds.push_back(cost.dataplane_percent);
      resident.rounds.push_back(cost.dataplane_megabytes);
      rule.rounds.push_back(seconds_to_enforce_a_rule(client));
      move.rounds.push_back(seconds_to_move_a_public_ip(client));
      pause.rounds.push_back(worst_pause(client));
      crash.rounds.push_back(
          pause_in_a_ping([] { lab::tell_supervisor("kill", "dpu-2/dataplane"); }));
      bgp_crash.rounds.push_back(
          pause_in_a_ping([] { lab::tell_supervisor("kill", "dpu-2/bgpd"); }));
      const std::vector<Usage> without = usage_of_lab();
      const kube::Name cluster{"acme", "hosted"};
      hosted.rounds.push_back(host_a_cluster(client, cluster));
      await_ready(client, api::Cluster::kind, cluster);
      std::this_thread::sleep_for(settings.sample * 5);
      hosted_memory.rounds.push_back(megabytes_added_to(without));
    } catch (const Failure&) {
      lab::down();
      throw;
    }
  }
  lab::down();
  return {up,      deliver,  attach, pause, crash,  bgp_crash,    idle,
          polling, resident, rule,   move,  hosted, hosted_memory};
}

}  // namespace nimbus::bench
