#include "server.h"

#include "api/node_marks.h"
#include "dpu_operator/plan.h"
#include "kube/status.h"

namespace nimbus::simulation {

Server::Server(const Surroundings& around, const std::string& machine, bool has_bmcs)
    : name(machine),
      dpu(machine + "-dpu"),
      around_(around),
      is_dpu_on_(!has_bmcs),
      user_(has_bmcs ? "" : api::operator_user(dpu)),
      has_news_(around.time),
      task_(around.time.start([this](const std::stop_token& stop) { run(stop); })) {}

void Server::run(const std::stop_token& stop) {
  SimulatedTime& time = around_.time;
  for (; time.sleep(stop, time.up_to(100ms)); has_news_.wait(stop, time.now() + 5s)) {
    const Objects<api::Dpu> dpus = around_.management.stored().world.dpus;
    const api::Dpu* object = dpus.find(dpu);
    if (object != nullptr && is_dpu_on_ && !is_operator_down && may_read(*object))
      operate(*object);
    else
      heartbeat_.reset();
    if (is_host_on && booted_for.empty() && !has_given_up_) boot_host();
    if (booted_for == api::system_namespace) play_agent();
  }
  heartbeat_.reset();
}

bool Server::may_read(const api::Dpu& object) const {
  const OperatorRole* role =
      around_.management.stored().roles.find(api::operator_user(object.meta.id.name));
  return role != nullptr && role->user == user_;
}

void Server::operate(const api::Dpu& object) {
  const kube::Client& client = around_.management.admin;
  const Stored& stored = around_.management.stored();
  if (!heartbeat_) heartbeat_.emplace(client, Name{api::heartbeat_namespace, dpu}, 40s);

  const auto opened = stored.roles.find(api::operator_user(dpu))->groups.value();
  dpu_operator::Groups groups;
  bool is_whole = true;
  for (const std::string& group : api::Membership::groups_of(object.spec, false)) {
    is_whole &= std::ranges::count(opened, group) > 0;
    if (const auto* shard = stored.memberships.find(api::Membership::name_of(group, 0)))
      groups[group] = shard->spec;
  }
  for (const api::Binding& binding : object.spec.bindings)
    for (const std::string& rules : binding.interface().policies)
      is_whole &= binding.releasing || stored.world.rule_sets.find(rules) != nullptr;
  if (is_whole) in_force = object;
  if (!in_force) return;
  around_.on_change();

  dpu_operator::DataplaneState dataplane{
      .version = fmt::format("{}/{}/0", in_force->meta.uid, in_force->meta.generation),
      .evpn_established = true,
      .run = fmt::format("run-{}", dpu_starts_)};
  for (const api::Binding& binding : in_force->spec.bindings)
    if (!binding.releasing) dataplane.port_vpcs[binding.interface().port] = binding.vpc.name;
  if (is_whole)
    dataplane.nat_holders = dpu_operator::nat_digests(dpu_operator::network_for(object, groups));
  api::Dpu::Status status =
      status_for(object, dataplane, {true, dpu_operator::identity_for(object), {{"p0", true}}});
  status.enrolment = enrolment_;
  status.roll_call = object.recovery;
  if (in_force->spec.boot) status.boot = {.id = in_force->spec.boot->id()};
  kube::update_status(client, object, status);
}

void Server::switch_power(bool on) {
  if (std::exchange(is_host_on, on) == on) return;
  stop_host();
  is_dpu_on_ = on;
  has_given_up_ = true;
  ++dpu_starts_;
}

void Server::play_agent() {
  ApiServer& cluster = around_.clusters.at(booted_for);
  const kube::Node* node = cluster.stored().nodes.find(name);
  if (node == nullptr || !node->annotations.contains(api::AgentRequest::annotation)) return;
  const auto request = Field::parse_json(node->annotations.at(api::AgentRequest::annotation))
                           .as<api::AgentRequest>();
  if (value_in(node->annotations, api::AgentReply::annotation).find(request.nonce) !=
      std::string::npos)
    return;
  if (request.task == api::AgentRequest::Task::erase) data_of.clear();
  cluster.admin.annotate(kube::Node::kind, {.name = name}, api::AgentReply::annotation,
                         serialise(agent_.answer(request).to_json()));
}

void Server::stop_host() {
  if (booted_for.empty()) return;
  ApiServer& cluster = around_.clusters.at(std::exchange(booted_for, ""));
  if (cluster.stored().nodes.find(name) != nullptr)
    cluster.admin.set_condition(kube::Node::kind, {.name = name},
                                {{"type", "Ready"}, {"status", "Unknown"}});
}

// It joins the cluster of the VPC that its first port is in, once its DPU serves it a seed.
void Server::boot_host() {
  if (!in_force || !in_force->spec.boot || in_force->spec.boot->data.empty()) return;
  for (const api::Binding& binding : in_force->spec.bindings) {
    if (binding.releasing || !binding.interface().primary) continue;
    booted_for = binding.attachment.namespace_name;
    if (booted_for != api::system_namespace) data_of.insert(booted_for);
    around_.on_change();
    ApiServer& cluster = around_.clusters.at(booted_for);
    if (cluster.stored().nodes.find(name) == nullptr) {
      const Json taint{{"key", api::node::unverified_taint}, {"effect", "NoSchedule"}};
      cluster.admin.create(kube::Node::kind, {.name = name},
                           {{"metadata", {{"labels", {{api::Cluster::machine_label, name}}}}},
                            {"spec", {{"taints", Json::array({taint})}}}});
    }
    const Json address{{"type", "InternalIP"},
                       {"address", binding.interface().addresses.front().address.text()}};
    cluster.admin.merge_status(
        kube::Node::kind, {.name = name},
        {{"status",
          {{"addresses", Json::array({address})},
           {"nodeInfo", {{"bootID", std::to_string(++host_starts_)}}},
           {"conditions", Json::array({{{"type", "Ready"}, {"status", "True"}}})}}}});
  }
}

}  // namespace nimbus::simulation
