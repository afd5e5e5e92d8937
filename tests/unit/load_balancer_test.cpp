// From a tenant's Services and EndpointSlices to what DPUs and the Services are told.
#include "base/yaml.h"
#include "controller/machines/programs.h"
#include "controller/networks/balancer_holders.h"
#include "controller/networks/service_status.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct LoadBalancers : SimulatedFleet {
  static constexpr const char* is_public =
      "annotations: {service.beta.kubernetes.io/coreweave-load-balancer-type: public}";
  static constexpr const char* is_local = "externalTrafficPolicy: Local";
  static constexpr const char* terminating = "ready: false, serving: true, terminating: true";
  static constexpr const char* unready = "ready: false, serving: false";
  const Name acme{"acme", "acme"};
  Balancing balancing;

  void SetUp() override {
    SimulatedFleet::SetUp();
    edit(world.zones, {.name = "z"}, [](auto& spec) {
      spec.internet = {.vni = Vni{9}, .public_pool = {"203.0.113.2/31"_net}};
    });
    edit(world.vpcs, acme,
         [](auto& spec) { spec.vpc_prefixes.push_back({"lb", "10.246.0.0/22"_net}); });
    edit(world.clusters, acme, [](auto& spec) { spec.v4.load_balancers = {"lb"}; });
    add_nodes({"a", "b"});
  }

  void add_nodes(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      register_machine(name);
      give(name, "acme", "acme");
    }
    for (const std::string& name : names) run_until(name, api::State::production);
  }

  ClusterView& view() { return observed.clusters[acme]; }

  static Json flow_map(const std::string& members) {
    Json json;
    read_yaml("test", "{" + members + "}", [&](const Field& field) { json = field.json(); });
    return json;
  }

  Json object_named(const std::string& name, const std::string& metadata) {
    const kube::Service* before = view().services.find(Name{"default", name});
    const api::Meta its = before != nullptr ? before->meta : meta({"default", name});
    Json object{{"metadata", flow_map(metadata)}};
    object["metadata"].update({{"namespace", "default"},
                               {"name", name},
                               {"uid", its.uid},
                               {"creationTimestamp", its.created},
                               {"resourceVersion", "1"}});
    return object;
  }

  void put_service(const std::string& name, const std::string& spec = "",
                   const std::string& metadata = "") {
    Json object = object_named(name, metadata);
    object["spec"] = flow_map("type: LoadBalancer, ipFamilies: [IPv4], ports: [{port: 80}]");
    object["spec"].update(flow_map(spec));
    view().services.put(kube::Service::read(Field(object)));
  }

  // Of the Service "web": each endpoint's Node and conditions.
  void put_slice(const std::vector<std::pair<std::string, std::string>>& endpoints,
                 const std::string& rest = "", const std::string& name = "web-1") {
    Json object = object_named(name, "labels: {kubernetes.io/service-name: web}");
    object.update(flow_map("addressType: IPv4, ports: [{port: 8080}]"));
    object.update(flow_map(rest));
    for (const auto& [node, conditions] : endpoints)
      object["endpoints"].push_back({{"nodeName", node}, {"conditions", flow_map(conditions)}});
    view().endpoint_slices.put(kube::EndpointSlice::read(Field(object)));
  }

  template <class T, class Change>
  static void change_one(Objects<T>& all, const Name& id, Change change) {
    T object = *all.find(id);
    change(object);
    all.put(object);
  }

  void set_faults(const std::string& node, const std::vector<std::string>& faults) {
    change_one(world.machines, {.name = node},
               [&](auto& it) { it.status.disruption.faults = faults; });
  }

  void store_status(const Json& status) {
    const Json object{
        {"metadata", {{"name", "acme"}, {"resourceVersion", "1"}}},
        {"spec", flow_map("kubeconfigSecret: s, endpoint: '192.0.2.1:1', vpc: v, "
                          "podCidrName: p, serviceCidrName: s, internalLbCidrNames: [l]")},
        {"status", status}};
    const api::Cluster::Status read = api::Cluster::read(Field(object)).status;
    change_one(world.clusters, acme, [&](api::Cluster& cluster) {
      cluster.status.load_balancers = read.load_balancers;
      cluster.status.backend_ports = read.backend_ports;
    });
  }

  std::vector<std::string> allocate() {
    balancing = LoadBalancerPlanner(world, now).plan(*world.clusters.find(acme), view());
    store_status(api::Cluster::Status{.load_balancers = balancing.records,
                                      .backend_ports = balancing.backend_ports}
                     .to_json());
    EXPECT_TRUE(world.clusters.find(acme)->status.load_balancers == balancing.records);
    std::vector<std::string> given;
    for (const auto& record : balancing.records) given.push_back(record.shared.address.text());
    return given;
  }

  const config::Interface& interface_of(const std::string& node) const {
    return world.dpus.find(node + "-dpu0")->spec.bindings.at(0).interface();
  }

  // Of the first address, as DPUs are told. A Node that drains is in brackets.
  std::string stored_holders() const {
    const Ip address = world.clusters.find(acme)->status.load_balancers.at(0).shared.address;
    std::vector<std::string> names;
    for (const auto& [dpu, binding] : world.live_bindings())
      if (const config::SharedAddress* shared = binding.interface().find_shared(address))
        names.push_back(shared->is_draining ? "(" + dpu.spec.machine + ")" : dpu.spec.machine);
    return join(names, " ");
  }

  std::string holders() {
    allocate();
    pass();
    return stored_holders();
  }

  std::vector<ServiceChange> service_changes() {
    allocate();
    return plan_services(*world.clusters.find(acme), view(), balancing, now);
  }

  ServiceChange told(const std::string& name = "web") {
    for (const ServiceChange& change : service_changes())
      if (change.service.id.name == name) return change;
    return {};
  }

  kube::Condition configured(const std::string& name = "web") {
    return told(name).conditions[configured_condition];
  }

  template <class T>
  static std::string listed(const std::vector<T>& items) {
    std::vector<std::string> texts;
    for (const T& item : items) texts.push_back(item.text());
    return join(texts, " ");
  }

  static std::string many_ports(size_t count) {
    std::vector<std::string> ports;
    for (size_t n = 1; n <= count; ++n) ports.push_back(fmt::format("{{port: {}}}", n));
    return fmt::format("ports: [{}]", join(ports));
  }
};

TEST_F(LoadBalancers, T5PublicOnesCountAgainstTheQuotaOfPublicIps) {
  put_service("a", "", is_public);
  put_service("b", "", is_public);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.2"));
  EXPECT_THAT(balancing.refusals.begin()->second.message,
              HasSubstr("count/publicips.nimbus.dev is 1"));
}

TEST_F(LoadBalancers, APublicAddressIsFreeOnlyOnceItsDpusHaveLetGo) {
  raise_quota("acme", quota::public_ips, 3);
  for (const char* name : {"a", "b", "c"}) put_service(name, "", is_public);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.2", "203.0.113.3"));
  tick();
  view().services.erase({"default", "a"});
  for (int round = 0; round < 3; ++round, pass())
    EXPECT_THAT(allocate(), ElementsAre("203.0.113.3"));
  tick(2);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.3", "203.0.113.2"));
}

TEST_F(LoadBalancers, AClusterHasALimitOfPublicAddresses) {
  edit(world.clusters, acme, [](auto& spec) { spec.max_public_addresses = 0; });
  put_service("public", "", is_public);
  put_service("private");
  EXPECT_THAT(allocate(), ElementsAre("10.246.0.1"));
  EXPECT_THAT(balancing.refusals.begin()->second.message, HasSubstr("may have 0 public"));
}

TEST_F(LoadBalancers, LB2ANewNodeRewritesNoOtherDpu) {
  put_service("web");
  put_slice({{"a", ""}});
  EXPECT_EQ(holders(), "a b");
  tick();
  const auto before = std::pair(generation("a-dpu0"), generation("b-dpu0"));
  add_nodes({"c"});
  EXPECT_EQ(holders(), "a b c");
  EXPECT_EQ(std::pair(generation("a-dpu0"), generation("b-dpu0")), before);
}

TEST_F(LoadBalancers, LB3ACordonedNodeDrainsForAsLongAsItIsUp) {
  put_service("web", is_local);
  put_slice({{"a", ""}, {"b", ""}});
  EXPECT_EQ(holders(), "a b");
  set_faults("a", {"NeedsTriage"});
  pass();
  EXPECT_EQ(stored_holders(), "(a) b") << "even while its cluster cannot be seen";
  EXPECT_EQ(holders(), "(a) b");
  now += 2 * drain_timeout;
  EXPECT_EQ(holders(), "(a) b");
  set_faults("b", {"NeedsTriage"});
  EXPECT_EQ(holders(), "a b") << "a cordoned Node is better than none";
}

TEST_F(LoadBalancers, LB3ANodeThatNeverHadConnectionsDoesNotDrain) {
  set_faults("a", {"NeedsTriage"});
  put_service("web");
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, LB3ANodeThatIsRemovedDrainsUntilItHasBeenSwitchedOff) {
  put_service("web");
  EXPECT_EQ(holders(), "a b");
  give("a", "");
  tick();
  const WallTime began = now;
  for (; !status_of("a").is_at(api::Action::delete_pods); tick()) {
    ASSERT_EQ(holders(), "(a) b") << status_of("a").ready.message;
    ASSERT_LT(now, began + 1min);
  }
  EXPECT_GE(now, began + 5s) << "its last requests have time to end";
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, LB3ANodeThatRebootsHoldsNothingUntilItIsBack) {
  put_service("web");
  std::vector<std::string> seen{holders()};
  change_one(world.machines, {.name = "a"}, [](api::Machine& machine) {
    machine.status.state = api::State::reboot;
    machine.status.steps = Steps{{api::Action::drain}} + reboot();
  });
  for (int second = 0; second < 40; ++second, tick())
    if (std::string next = holders(); next != seen.back()) seen.push_back(std::move(next));
  EXPECT_THAT(seen, ElementsAre("a b", "(a) b", "b", "a b"));
}

TEST_F(LoadBalancers, LB3ANodeThatIsNotReadyDrainsAndOneThatIsDeadIsTakenOff) {
  put_service("web");
  EXPECT_EQ(holders(), "a b");
  set_node_ready("a", false);
  tick();
  EXPECT_EQ(holders(), "(a) b");
  const World up = world;
  for (const auto& [check, reason] : {std::pair(api::Check::hardware, "PoweredOff"),
                                      std::pair(api::Check::network, "DpuSilent")}) {
    const auto set_sign = [kind = check, why = reason](api::Machine& machine) {
      machine.status.checks[kind] = {std::nullopt, why};
    };
    change_one(world.machines, {.name = "a"}, set_sign);
    change_one(world.machines, {.name = "b"}, set_sign);
    pass();
    EXPECT_EQ(stored_holders(), "b") << reason;
    world = up;
  }
  now += 5min;
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, LB4ANodeDrainsWhileItsPodEnds) {
  put_service("web", is_local);
  put_slice({{"a", ""}, {"b", unready}});
  EXPECT_EQ(holders(), "a");
  put_slice({{"a", terminating}, {"b", unready}});
  EXPECT_EQ(holders(), "a") << "one that still serves is better than none";
  put_slice({{"a", terminating}, {"b", ""}});
  EXPECT_EQ(holders(), "(a) b");
  put_slice({{"a", unready}, {"b", ""}, {"b", terminating}});
  EXPECT_EQ(holders(), "(a) b");
  put_slice({{"b", ""}});
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, LB5ClientAffinityReachesTheDpu) {
  for (const std::string affinity : {"ClientIP", "None"}) {
    put_service("web", "sessionAffinity: " + affinity);
    EXPECT_EQ(holders(), "a b");
    EXPECT_EQ(interface_of("a").shared[0].has_client_affinity, affinity == "ClientIP");
  }
}

TEST_F(LoadBalancers, LB6OnlyTheSlicesThatKubeProxyWouldUseCount) {
  put_service("web", is_local);
  EXPECT_EQ(holders(), "");
  EXPECT_EQ(configured().reason, "NoNodes");
  put_slice({{"b", ""}, {"not-a-machine", ""}});
  put_slice({{"a", ""}}, "addressType: IPv6", "other-family");
  put_slice({{"a", ""}}, "ports: [{name: other, port: 1}, {protocol: UDP, port: 1}]", "other-port");
  EXPECT_EQ(holders(), "b");
  EXPECT_TRUE(configured().holds);
}

TEST_F(LoadBalancers, LB6NodesThatServeEveryPortArePreferred) {
  put_service("web",
              "externalTrafficPolicy: Local, ports: [{name: x, port: 1}, {name: y, port: 2}]");
  put_slice({{"a", ""}}, "ports: [{name: x, port: 1}]", "x");
  put_slice({{"b", ""}}, "ports: [{name: y, port: 1}]", "y");
  EXPECT_EQ(holders(), "a b");
  EXPECT_EQ(configured().reason, "PortsOnDifferentNodes");
  put_slice({{"a", ""}, {"b", ""}}, "ports: [{name: y, port: 1}]", "y");
  EXPECT_EQ(holders(), "a (b)");
}

TEST_F(LoadBalancers, LB7OnlyItsPortsAreOpenAndItsStatusListsThem) {
  put_service("web",
              "ports: [{port: 443}, {port: 53, protocol: UDP}, {port: 53}, "
              "{port: 9, protocol: SCTP}, {port: 7, protocol: QUIC}]");
  EXPECT_EQ(holders(), "a b");
  EXPECT_EQ(listed(interface_of("a").shared[0].ports), "TCP/53 TCP/443 UDP/53 SCTP/9");
  EXPECT_EQ(configured().reason, "UnsupportedPort");
  const Json ingress = told().ingress->at(0).to_json();
  EXPECT_EQ(ingress["ipMode"], "VIP");
  EXPECT_EQ(ingress["ports"][1], flow_map("port: 53, protocol: UDP"));
  EXPECT_EQ(ingress["ports"][4]["error"], "nimbus.dev/Closed");
  put_service("web", "ports: []");
  EXPECT_EQ(holders(), "");
}

TEST_F(LoadBalancers, LB8SourceRangesAreReadAsKubernetesAllowsThem) {
  const auto sources = [&](const std::string& field, const std::string& annotation = "") {
    put_service(
        "web", fmt::format("loadBalancerSourceRanges: [{}]", field),
        fmt::format("annotations: {{service.beta.kubernetes.io/load-balancer-source-ranges: '{}'}}",
                    annotation));
    const std::string admitted =
        holders().empty() ? "closed" : listed(interface_of("a").shared[0].sources);
    return configured().reason + ": " + admitted;
  };
  EXPECT_EQ(sources("", " "), "Configured: ");
  EXPECT_EQ(sources("' 192.0.2.7/24 ', 192.0.2.128/25, 'fd00::/8', 10.0.0.0/8"),
            "Configured: 10.0.0.0/8 192.0.2.0/24");
  EXPECT_EQ(sources("", "192.0.2.0/24, 10.0.0.0/8 "), "Configured: 10.0.0.0/8 192.0.2.0/24");
  EXPECT_EQ(sources("10.0.0.0/8", "0.0.0.0/0"), "Configured: 10.0.0.0/8");
  EXPECT_EQ(sources("10.0.0.0/8, 0.0.0.0/0"), "Configured: ");
  EXPECT_EQ(sources("10.0.0.0/8, 192.0.2.1"), "InvalidSourceRange: 10.0.0.0/8");
  EXPECT_EQ(sources("", "office"), "InvalidSourceRange: closed");
  EXPECT_EQ(sources("'::/0'"), "NoSourceRange: closed");
}

TEST_F(LoadBalancers, LB8AServiceThatIsPastALimitIsClosedAndKeepsItsAddress) {
  std::vector<std::string> ranges;
  for (size_t n = 0; n < limits::max_balancer_sources; ++n)
    ranges.push_back(Prefix::host("10.0.0.0"_ip + n).text());
  for (const std::string& all : {many_ports(limits::max_balancer_ports),
                                 fmt::format("loadBalancerSourceRanges: [{}]", join(ranges))}) {
    put_service("older", all);
    put_service("web", "loadBalancerSourceRanges: [192.0.2.0/24]");
    EXPECT_EQ(holders(), "a b");
    EXPECT_EQ(interface_of("a").shared.size(), 1);
    EXPECT_TRUE(configured("older").holds);
    EXPECT_EQ(configured().reason, "LimitExceeded");
    EXPECT_EQ(told().ingress->at(0).address, "10.246.0.2");
  }
}

TEST_F(LoadBalancers, LB9EveryNodeKnowsTheTargetPortsUnderThePolicyCluster) {
  change_one(view().nodes, {.name = "b"}, [](kube::Node& node) {
    node.meta.labels["node.kubernetes.io/exclude-from-external-load-balancers"];
  });
  put_service("web");
  put_slice({{"a", ""}});
  put_slice({{"b", terminating}}, "ports: [{port: 8000}, {name: unused, port: 22}]", "web-2");
  EXPECT_EQ(holders(), "a");
  EXPECT_EQ(listed(interface_of("b").backends.ports), "TCP/8000 TCP/8080");
  EXPECT_EQ(listed(interface_of("b").backends.pods), "10.244.0.0/16");
  put_slice({}, many_ports(limits::max_balancer_ports + 1));
  EXPECT_EQ(configured().reason, "LimitExceeded");
  EXPECT_THAT(balancing.backend_ports, IsEmpty());
  put_slice({{"a", ""}});
  put_service("web", is_local);
  holders();
  EXPECT_TRUE(interface_of("b").backends == config::Backends());
}

TEST_F(LoadBalancers, AnExcludedNodeDrainsForATime) {
  put_service("web");
  EXPECT_EQ(holders(), "a b");
  change_one(view().nodes, {.name = "a"}, [](kube::Node& node) {
    node.meta.labels["node.kubernetes.io/exclude-from-external-load-balancers"];
  });
  EXPECT_EQ(holders(), "(a) b");
  now += drain_timeout - 1s;
  EXPECT_EQ(holders(), "(a) b");
  now += 1s;
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, AfterAChangeToLocalNodesWithoutPodsDrainForATime) {
  put_service("web");
  put_slice({{"b", ""}});
  EXPECT_EQ(holders(), "a b");
  put_service("web", is_local);
  for (int round = 0; round < 2; ++round) EXPECT_EQ(holders(), "(a) b");
  now += drain_timeout;
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, TheAutoscalersTaintDrainsANodeAndAUsersCordonDoesNot) {
  put_service("web");
  change_one(view().nodes, {.name = "a"}, [](kube::Node& node) { node.unschedulable = true; });
  EXPECT_EQ(holders(), "a b");
  change_one(view().nodes, {.name = "a"}, [](kube::Node& node) {
    node.taints.push_back({"ToBeDeletedByClusterAutoscaler", "1", "NoSchedule"});
  });
  EXPECT_EQ(holders(), "(a) b");
}

TEST_F(LoadBalancers, ANodeWaitsForItsKubeProxy) {
  put_service("web");
  kube::Pod proxy{.meta = {.id = {"kube-system", "p"}, .labels = {{"k8s-app", "kube-proxy"}}},
                  .node = "a",
                  .of_daemon_set = true};
  view().pods.put(proxy);
  EXPECT_EQ(holders(), "b");
  proxy.is_ready = true;
  view().pods.put(proxy);
  EXPECT_EQ(holders(), "a b");
}

TEST_F(LoadBalancers, AtTheCapANewNodeTakesNoPlaceAndOneThatLosesItsPlaceDrains) {
  const auto add_healthy_nodes = [&](size_t count) {
    while (view().nodes.size() < count) {
      api::Machine machine = *world.machines.find("a");
      machine.meta = meta({.name = fmt::format("n{}", view().nodes.size())});
      world.machines.put(machine);
      view().nodes.put({machine.meta});
    }
  };
  const auto add_services = [&](size_t count) {
    while (view().services.size() < count) put_service(fmt::format("s{}", view().services.size()));
    allocate();
    return balancing.records.front();
  };
  add_healthy_nodes(30);
  const api::LoadBalancer before = add_services(256);
  EXPECT_EQ(before.nodes->size(), 24);
  add_healthy_nodes(60);
  EXPECT_TRUE(add_services(256) == before);
  const api::LoadBalancer fewer = add_services(320);
  EXPECT_EQ(fewer.nodes->size(), 19);
  std::vector<std::string> all;
  std::ranges::merge(*fewer.nodes, fewer.leaving, std::back_inserter(all));
  EXPECT_EQ(all, *before.nodes);
  add_services(limits::max_shared_addresses);
  size_t announcements = 0;
  for (const api::LoadBalancer& record : balancing.records)
    announcements += record.nodes->size() + record.draining.size() + record.leaving.size();
  EXPECT_GT(announcements, max_announcements * 3 / 4);
  EXPECT_LE(announcements, max_announcements);
}

TEST_F(LoadBalancers, AnOldDpuGetsOnlyTheAddressAndTheServiceSaysSo) {
  put_service("web", "sessionAffinity: ClientIP, loadBalancerSourceRanges: [192.0.2.0/24]");
  put_slice({{"a", ""}});
  config_level = 1;
  tick();
  EXPECT_EQ(holders(), "a b");
  EXPECT_TRUE(interface_of("a").shared[0] == config::SharedAddress{"10.246.0.1"_ip});
  EXPECT_TRUE(interface_of("a").backends == config::Backends());
  EXPECT_EQ(configured().reason, "NotEnforced");
  set_faults("a", {"NeedsTriage"});
  EXPECT_EQ(holders(), "b");
}

TEST_F(LoadBalancers, ARecordOfTheReleaseKeepsItsAddressAndItsHolders) {
  put_service("web");
  store_status(flow_map(fmt::format(
      "loadBalancers: [{{address: 10.246.0.9, public: false, service: default/web, uid: {}}}]",
      view().services.find(Name{"default", "web"})->meta.uid)));
  pass();
  EXPECT_EQ(stored_holders(), "a b");
  EXPECT_EQ(holders(), "a b");
  EXPECT_THAT(allocate(), ElementsAre("10.246.0.9"));
}

TEST_F(LoadBalancers, FamiliesAndAskedAddressesThatCannotBeHadAreReported) {
  const auto address_of = [&](const std::string& spec) {
    put_service("web", spec);
    return told().conditions[address_condition];
  };
  EXPECT_THAT(address_of("ipFamilies: [IPv6, IPv4], ipFamilyPolicy: RequireDualStack").message,
              HasSubstr("no private IPv6 pool"));
  EXPECT_TRUE(address_of("ipFamilies: [IPv6, IPv4], ipFamilyPolicy: PreferDualStack").holds);
  EXPECT_EQ(configured().reason, "SingleStack");
  EXPECT_THAT(address_of("loadBalancerIP: 'fd00::1'").message,
              HasSubstr("spec.loadBalancerIP: fd00::1 is not of a family"));
  EXPECT_EQ(address_of("loadBalancerIP: 10.246.1.7").message, "it has 10.246.1.7");
  EXPECT_TRUE(address_of("allocateLoadBalancerNodePorts: false, externalIPs: [192.0.2.1]").holds);
  EXPECT_EQ(configured().reason, "Unsupported");
}

TEST_F(LoadBalancers, AServiceIsToldOnceAndLosesOurConditionsWithItsType) {
  put_service("web");
  const ServiceChange first = told();
  const auto store = [&] {
    change_one(view().services, {"default", "web"}, [&](kube::Service& service) {
      service.conditions = first.conditions;
      service.ingress = {kube::Ingress::read(Field::owning(first.ingress->at(0).to_json()))};
    });
  };
  store();
  EXPECT_TRUE(service_changes().empty());
  for (const char* spec : {"type: ClusterIP", "loadBalancerClass: example.com/other"}) {
    put_service("web", spec);
    EXPECT_TRUE(service_changes().empty());
    store();
    EXPECT_THAT(allocate(), IsEmpty());
    EXPECT_THAT(told().stale_conditions, ElementsAre(address_condition, configured_condition));
    EXPECT_FALSE(told().ingress);
  }
}

TEST_F(LoadBalancers, AForgedServiceWithALongNameGetsNoRecord) {
  put_service(std::string(64, 'a'));
  EXPECT_THAT(allocate(), IsEmpty());
}

}  // namespace
}  // namespace nimbus::controller
