// The controller's loops in a simulated cloud, with one thing wrong at a time. Durations here are
// of simulated time, and so are the same on any machine.
#include "literals.h"
#include "simulation/cloud.h"

namespace nimbus::simulation {
namespace {

bool mentions(const kube::Request& request, const char* text) {
  return request.path.find(text) != std::string::npos;
}

struct Loops : testing::Test {
  SimulatedTime time{1};
  Cloud* cloud = nullptr;

  // Each tenant has a Machine, and a VPC to attach that to.
  void in_a_cloud(const std::function<void()>& test) {
    time.run([&] {
      Cloud own(time);
      cloud = &own;
      for (const char* tenant : Cloud::tenants) own.add_machine(tenant, tenant);
      for (const char* tenant : {"acme", "globex"}) add_vpc(tenant);
      own.start_controller();
      ASSERT_TRUE(converges());
      test();
      EXPECT_EQ(own.rules.broken(), "");
    });
  }

  void add_vpc(const std::string& tenant) const {
    cloud->create(api::Vpc::kind, {tenant, "blue"}, "zone: z");
  }
  void attach(const std::string& tenant) const {
    cloud->create(api::VpcAttachment::kind, {tenant, "a"}, "{vpc: blue, machine: " + tenant + "}");
  }
  bool is_attached_within(const std::string& tenant, Duration timeout) {
    const auto is_ready = [&] {
      return cloud->world().attachments.find(Name{tenant, "a"})->status.ready.ok;
    };
    return time.await(is_ready, timeout, 10ms);
  }
  bool converges() {
    return time.await([&] { return cloud->rules.unconverged().empty(); }, 5min, 1s);
  }
  double metric(const std::string& name, const char* loop) const {
    return cloud->leaders_metrics()
        .metrics.at("nimbus_controller_loop_" + name)
        .values.at({{"loop", loop}});
  }
  auto writes_to(const char* plural) const {
    return std::ranges::count_if(cloud->management.journal, [&](const std::string& line) {
      return line.find(fmt::format(" {} ", plural)) != std::string::npos;
    });
  }
};

TEST_F(Loops, ATenantWhoseWritesHangDelaysNoOther) {
  in_a_cloud([&] {
    cloud->trouble.stalls = [](auto&, auto& request) {
      return mentions(request, "/namespaces/acme/");
    };
    attach("acme");
    time.sleep({}, 100ms);
    attach("globex");
    EXPECT_TRUE(is_attached_within("globex", 1s));
    EXPECT_FALSE(is_attached_within("acme", 1min));
    EXPECT_EQ(metric("failing_keys", "networks"), 1);
    EXPECT_EQ(metric("failing_keys", "machines"), 0);

    cloud->trouble = {};
    EXPECT_TRUE(is_attached_within("acme", 1min));
  });
}

TEST_F(Loops, AServerErrorCostsNoList) {
  in_a_cloud([&] {
    int lists = 0;
    int refusals = 0;
    cloud->trouble.is_refused = [&](const kube::Request& request) {
      lists += mentions(request, "limit=500") ? 1 : 0;
      return mentions(request, "/dpus/") && ++refusals <= 4;
    };
    attach("acme");
    EXPECT_TRUE(is_attached_within("acme", 10s));
    EXPECT_GT(refusals, 4);
    EXPECT_EQ(lists, 0);
    cloud->trouble = {};
  });
}

TEST_F(Loops, AKindThatCannotBeListedPausesOnlyTheLoopsThatReadIt) {
  in_a_cloud([&] {
    cloud->trouble.is_refused = [](auto& request) { return mentions(request, "/traces"); };
    cloud->management.break_watches();
    time.sleep({}, 30s);
    attach("acme");
    EXPECT_TRUE(is_attached_within("acme", 1s));
    EXPECT_EQ(metric("up", "networks"), 1);
    EXPECT_EQ(metric("up", "traces"), 0);
    EXPECT_EQ(cloud->leaders_metrics().unready, "it cannot yet watch every kind of object");
  });
}

TEST_F(Loops, HungBmcsAndAHungClusterDelayNoOtherMachine) {
  in_a_cloud([&] {
    cloud->trouble.stalls = [&](auto& server, auto&) {
      return &server == &cloud->clusters.at("acme");
    };
    for (int n = 0; n < 20; ++n) {
      cloud->add_machine(fmt::format("hung-{}", n));
      cloud->servers.at(fmt::format("hung-{}", n)).are_bmcs_hung = true;
    }
    cloud->add_machine("well");
    const auto is_a_spare = [&] {
      return cloud->world().machines.find("well")->status.state == api::State::ready;
    };
    // One request that waited for another Machine's would take longer than this.
    EXPECT_TRUE(time.await(is_a_spare, 29s));
  });
}

TEST_F(Loops, AnAddressIsNotGivenAgainWhileItsWriteIsUnderWay) {
  in_a_cloud([&] {
    for (const char* tenant : Cloud::tenants)
      cloud->create(api::PublicIp::kind, {tenant, "ip"}, "{}");
    for (const char* tenant : {"initech", "umbrella"}) add_vpc(tenant);
    ASSERT_TRUE(converges());
    std::set<Ip4> addresses;
    for (const api::PublicIp& ip : cloud->world().public_ips)
      addresses.insert(ip.status.address.value());
    EXPECT_EQ(addresses.size(), Cloud::tenants.size());
  });
}

TEST_F(Loops, ATenantThatKeepsEditingHasItsChangesBatched) {
  in_a_cloud([&] {
    attach("acme");
    cloud->create(api::FirewallPolicy::kind, {"acme", "p"}, "vpc: blue");
    ASSERT_TRUE(converges());
    const auto before = writes_to("rulesets");
    for (int port = 1; port <= 1000; ++port) {
      const Json rule{{"action", "Allow"}, {"protocol", "TCP"}, {"ports", Json::array({port})}};
      cloud->management.admin.merge(api::FirewallPolicy::kind, {"acme", "p"},
                                    {{"spec", {{"ingress", Json::array({rule})}}}});
      time.sleep({}, 10ms);
    }
    EXPECT_TRUE(converges());
    EXPECT_LT(writes_to("rulesets") - before, 200) << "each version takes two writes or three";
  });
}

}  // namespace
}  // namespace nimbus::simulation
