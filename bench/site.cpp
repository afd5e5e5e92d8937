#include "site.h"

#include "api/machine.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "kube/workloads.h"
#include "lab_support.h"

namespace nimbus::bench {
namespace {

constexpr std::string_view site_zone = R"(
apiVersion: nimbus.dev/v1alpha1
kind: Zone
metadata: {name: bench}
spec:
  dpuAsns: {first: 4200000001, last: 4200065534}
  routeTargetAsn: 65000
  vnis: {first: 100100, last: 199999}
  vtepPrefix: 100.64.0.0/16
  internet:
    vni: 100000
    natPool: [198.18.0.0/20]
    publicPool: [198.19.0.0/20]
    ipv6Pool: ["2001:db8::/32"]
    borders: [{name: border, vtep: 100.65.0.1}]
)";

}  // namespace

std::unique_ptr<Child> start_zone(const ManagementCluster& cluster) {
  cluster.apply(site_zone);
  auto controller = cluster.start_controller();
  await_ready(cluster.admin(), api::Zone::kind, {.name = "bench"});
  return controller;
}

// The API server gives up with a conflict if others keep writing the quota while it does.
void create_counted(const kube::Client& client, const kube::Kind& kind, const kube::Name& id,
                    const Json& spec) {
  await("room for " + id.text(), [&] {
    try {
      client.create(kind, id, {{"spec", spec}});
      return true;
    } catch (const Failure& refusal) {
      if (!refusal.is(ErrorKind::conflict)) throw;
      return false;
    }
  });
}

void create_tenant(const kube::Client& client, const std::string& name) {
  client.create(kube::Namespace::kind, {.name = name}, Json::object());
}

Json machine_spec(int number, const std::string& tenant, int ports) {
  Json dpu{{"name", dpu_name(number)}};
  for (int port = 0; port < ports; ++port)
    dpu["interfaces"].push_back(
        {{"name", fmt::format("eth{}", port)},
         {"mac", fmt::format("02:00:00:{:02x}:{:02x}:{:02x}", number >> 8, number & 0xff, port)}});
  return {{"zone", "bench"}, {"tenant", tenant}, {"dpus", Json::array({dpu})}};
}

void create_machine(const kube::Client& client, int number, const std::string& tenant, int ports) {
  client.create(api::Machine::kind, {.name = machine_name(number)},
                {{"spec", machine_spec(number, tenant, ports)}});
}

Json vpc_spec(const std::vector<std::string>& primary) {
  const Json hosts{{"name", "nodes"}, {"type", "PRIMARY"}, {"prefixes", primary}};
  return {{"zone", "bench"}, {"hostPrefixes", Json::array({hosts})}};
}

Json attachment_spec(const std::string& vpc, int machine) {
  return {{"vpc", vpc}, {"machine", machine_name(machine)}};
}

kube::Name attach(const kube::Client& client, int machine, const kube::Name& vpc) {
  kube::Name id{vpc.namespace_name, fmt::format("{}-{}", vpc.name, machine)};
  create_counted(client, api::VpcAttachment::kind, id, attachment_spec(vpc.name, machine));
  return id;
}

double peak_resident_bytes(pid_t process) {
  const std::string status = read_file(fmt::format("/proc/{}/status", process));
  constexpr std::string_view key = "VmHWM:";
  if (status.find(key) == std::string::npos) fail("a controller has ended by itself");
  return std::stod(status.substr(status.find(key) + key.size())) * 1024;
}

void add_round(std::vector<Measurement>& all, const Figure& figure, const char* contender) {
  auto found = std::ranges::find_if(all, [&](const Measurement& one) {
    return one.name == figure.name && one.contender == contender;
  });
  if (found == all.end()) found = all.insert(all.end(), {figure.name, contender, figure.unit});
  found->rounds.push_back(figure.value);
}

void add_rounds(std::vector<Measurement>& all, const std::vector<Figure>& whole,
                const std::vector<Figure>& tenth) {
  for (size_t i = 0; i < whole.size(); ++i) {
    add_round(all, whole[i], "nimbus");
    add_round(all, tenth.at(i), "tenth");
  }
}

}  // namespace nimbus::bench
