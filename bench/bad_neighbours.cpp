#include "bad_neighbours.h"

#include "api/cluster.h"
#include "api/firewall.h"
#include "api/machine.h"
#include "api/vpc.h"
#include "base/x509.h"
#include "kube/secret.h"
#include "lab_support.h"

namespace nimbus::bench {
namespace {

constexpr const char* hung_tenant = "hooli";
constexpr int edited_policies = 10;  // Each has a thread, so that a slow answer lowers no rate.
const IpAndPort silent_address{loopback, 9442};
const IpAndPort hung_address{loopback, 9443};

kube::Name edited_policy(int number) { return {busy_tenant, fmt::format("policy-{}", number)}; }

Json allowing(int port) {
  return Json::array({{{"action", "Allow"}, {"protocol", "TCP"}, {"ports", Json::array({port})}}});
}

}  // namespace

BadNeighbours::BadNeighbours(const ManagementCluster& cluster, int first_machine, int hung_bmcs)
    : client_(cluster.admin()),
      key_(x509::new_key()),
      certificate_(x509::self_signed(key_, "hung", hung_address.address.text())),
      silent_socket_(listen_tcp(silent_address)),
      hung_server_(hung_address, silent_address, {certificate_, key_}) {
  add_hung_cluster();
  add_hung_bmcs(hung_bmcs);
  add_busy_tenant(first_machine);
  busy_client_ = cluster.sign_in(busy_tenant);
  await("the hung cluster to be noticed", [&] {
    const auto hung = client_.get(api::Cluster::kind, {hung_tenant, "hung"});
    return kube::Ready::read(hung.value()["status"]).reason == "Unreachable";
  });
  editing_since_ = Clock::now();
  for (int editor = 0; editor < edited_policies; ++editor)
    editors_.emplace_back([=, this](const std::stop_token& stop) { edit_policies(editor, stop); });
  await("the first edits", [&] { return edits_ > 2 * edits_a_second; });
}

void BadNeighbours::add_hung_cluster() const {
  create_tenant(client_, hung_tenant);
  const kube::Credentials credentials{"https://" + hung_address.text(), certificate_};
  kube::write_secret(client_, {api::system_namespace, "hung-cluster"},
                     {{"kubeconfig", kube::write_kubeconfig(credentials, "admin")}});
  create_counted(client_, api::Vpc::kind, {hung_tenant, "kubernetes"}, Json::parse(R"({
    "zone": "bench",
    "hostPrefixes": [{"name": "nodes", "type": "PRIMARY", "prefixes": ["10.32.0.0/24"]}],
    "vpcPrefixes": [{"name": "pods", "type": "POD", "value": "10.0.0.0/13"},
                    {"name": "services", "type": "SERVICE", "value": "10.16.0.0/22"},
                    {"name": "balancers", "type": "LOAD_BALANCER", "value": "10.16.4.0/22"}]})"));
  create_counted(client_, api::Cluster::kind, {hung_tenant, "hung"}, Json::parse(R"({
    "kubeconfigSecret": "hung-cluster", "endpoint": "100.127.0.1:6443", "vpc": "kubernetes",
    "podCidrName": "pods", "serviceCidrName": "services", "internalLbCidrNames": ["balancers"]})"));
}

void BadNeighbours::add_hung_bmcs(int count) const {
  kube::write_secret(client_, {api::system_namespace, "hung-bmcs"},
                     {{"username", "root"}, {"password", "none"}, {"pinned.crt", certificate_}});
  const Json bmc{{"address", hung_address.text()}, {"secret", "hung-bmcs"}};
  for (int number = 0; number < count; ++number) {
    const std::string name = fmt::format("hung-{}", number);
    const Json interface{{"name", "eth0"},
                         {"mac", fmt::format("02:00:01:00:00:{:02x}", number % 256)}};
    const Json dpu{{"name", name + "-dpu"}, {"bmc", bmc}, {"interfaces", Json::array({interface})}};
    client_.create(api::Machine::kind, {.name = name},
                   {{"spec", {{"zone", "bench"}, {"bmc", bmc}, {"dpus", Json::array({dpu})}}}});
  }
}

void BadNeighbours::add_busy_tenant(int first_machine) const {
  create_tenant(client_, busy_tenant);
  const kube::Name vpc{busy_tenant, "busy"};
  create_counted(client_, api::Vpc::kind, vpc, vpc_spec({"10.2.0.0/24"}));
  for (int number = 0; number < edited_policies; ++number)
    create_counted(client_, api::FirewallPolicy::kind, edited_policy(number),
                   {{"vpc", vpc.name}, {"ingress", allowing(1)}});
  std::vector<kube::Name> attachments;
  for (int number = first_machine; number < first_machine + machines_of_busy_tenant; ++number) {
    create_machine(client_, number, busy_tenant);
    attachments.push_back(attach(client_, number, vpc));
  }
  for (const kube::Name& id : attachments) await_ready(client_, api::VpcAttachment::kind, id);
}

// Each edit gives rules that the policy has not had before, which every DPU of the tenant must get.
void BadNeighbours::edit_policies(int editor, const std::stop_token& stop) {
  constexpr Duration period = Duration(1s) / edits_a_second;
  for (int edit = editor; threads().sleep(stop, editing_since_ + edit * period - Clock::now());
       edit += edited_policies) {
    busy_client_->merge(api::FirewallPolicy::kind, edited_policy(editor),
                        {{"spec", {{"ingress", allowing(2 + edit % 60'000)}}}});
    ++edits_;
  }
}

}  // namespace nimbus::bench
