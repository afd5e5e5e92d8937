// NAT for a host with more connections than ports. Host a's block has 1,000.
#include <random>
#include <set>

#include "dataplane/control/flow_reports.h"
#include "dpu_operator/nat_demand.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

const config::NatBlock second_block{"203.0.113.129"_ip4, {5000, 5999}};

Connection connection_from(SimulatedZone& zone, size_t port, const IpAndPort& to = {far4, 443}) {
  return {zone, Host::a, {a4, static_cast<uint16_t>(port)}, Host::internet, to};
}

FlowUsage usage_of_a(SimulatedZone& zone) {
  SimulatedDpu& dpu = zone[Box::a];
  return flow_usage(dpu.router.platform(), dpu.on_worker())[index(eth0)];
}

TEST(BusyNat, N1ClosedConnectionsGiveTheirPortsToNewOnesAtOnce) {
  SimulatedZone zone;
  Connection lasting = connection_from(zone, 9);
  ASSERT_TRUE(lasting.open());
  for (size_t n = 0; n < 2200; ++n) {
    Connection connection = connection_from(zone, 32'768 + 2 * n);
    ASSERT_TRUE(connection.open() && connection.close()) << n;
  }
  EXPECT_TRUE(lasting.carries());
  zone.advance(6s);
  EXPECT_EQ(zone.flows(Host::a).size(), 1);
  EXPECT_EQ(usage_of_a(zone).nat_ports[0][0], 1);
}

TEST(BusyNat, N1APortServesSeveralDestinationsOnlyOnceNoneIsFree) {
  SimulatedZone zone(65'536, 1);
  std::vector<Connection> open;
  std::set<uint16_t> ports;
  for (size_t n = 0; n < 2400; ++n) {
    open.push_back(connection_from(zone, 10'000 + n, {"198.18.0.1"_ip + n % 3, 443}));
    ASSERT_TRUE(open.back().open()) << n;
    ports.insert(open.back().seen_source.port);
    ASSERT_EQ(ports.size(), std::min<size_t>(n + 1, 1000));
  }
  zone[Box::a].restart_workers();
  for (Connection& connection : open) ASSERT_TRUE(connection.carries());
  const Bytes sent = open.back().forth({ack, 101, 5001}).only().packet;
  const Arrival error = zone.send(Host::internet, error_about(sent, far4, {3, 4})).only();
  EXPECT_EQ(Reader(error.quote().subspan(sizeof(Ip4Header))).u16(), open.back().source.port);
}

TEST(BusyNat, AnExtraBlockIsUsedOnceTheFirstIsFullAndNotWhileItDrains) {
  SimulatedZone zone(65'536, 1);
  size_t next = 10'000;
  const auto outer_of_next = [&] {
    const IpAndPort from{a4, static_cast<uint16_t>(next++)};
    return zone.send(Host::a, udp_between(from, {far4, 53}));
  };
  zone.change(Host::a, [](auto&, auto& interface) { interface.extra_nat = {second_block}; });
  for (int n = 0; n < 1000; ++n) ASSERT_EQ(outer_of_next().only().source().address, nat_address);
  const IpAndPort extra = outer_of_next().only().source();
  EXPECT_TRUE(second_block.contains(extra.address.v4(), extra.port));
  EXPECT_FALSE(usage_of_a(zone).lacks_nat_ports);

  zone.change(Host::a, [](auto&, auto& interface) { interface.is_nat_draining = true; });
  EXPECT_EQ(outer_of_next().drop, Drop::nat_ports_exhausted);
  EXPECT_TRUE(usage_of_a(zone).lacks_nat_ports);
  EXPECT_TRUE(zone.send(Host::internet, udp_between({far4, 53}, extra)).reached(Host::a));
  zone.advance(11s);
  EXPECT_FALSE(usage_of_a(zone).lacks_nat_ports);
}

std::vector<size_t> flows_by_worker(SimulatedDpu& dpu) {
  std::vector<size_t> counts;
  for (unsigned worker = 0; worker < dpu.router.platform().workers; ++worker)
    dpu.on_worker()(worker, [&](const Context& context) {
      counts.push_back(context.flows.table().count(eth0));
    });
  return counts;
}

TEST(BusyNat, ConnectionsToOneServerAreSpreadOverTheWorkers) {
  SimulatedZone zone(65'536, 4);
  for (size_t n = 0; n < 400; ++n) ASSERT_TRUE(connection_from(zone, 32'768 + 2 * n).open());
  for (const size_t count : flows_by_worker(zone[Box::a])) EXPECT_NEAR(double(count), 100, 20);
}

// The release left an attachment's flows with one worker too, so this is its case as well.
TEST(BusyNat, FlowsThatWereOpenedByOneWorkerGoOnAmongFourAndKeepTheirPorts) {
  SimulatedZone zone(65'536, 1);
  std::vector<Connection> open;
  std::set<uint16_t> ports;
  const auto open_more = [&](size_t count) {
    for (; count > 0; --count) {
      open.push_back(connection_from(zone, 10'000 + open.size()));
      ASSERT_TRUE(open.back().open());
      ASSERT_TRUE(ports.insert(open.back().seen_source.port).second);
    }
  };
  open_more(400);
  zone.set_workers(Box::a, 4);
  open_more(400);
  Connection again = connection_from(zone, 10'000, {far4, 80});
  ASSERT_TRUE(again.open());
  EXPECT_EQ(again.seen_source, open.front().seen_source);
  ASSERT_TRUE(again.close());
  zone[Box::a].restart_workers();
  for (Connection& connection : open) ASSERT_TRUE(connection.carries() && connection.close());

  zone.advance(6s);
  open.clear();
  ports.clear();
  open_more(400);
  for (const size_t count : flows_by_worker(zone[Box::a])) EXPECT_NEAR(double(count), 100, 20);
}

TEST(BusyNat, EveryReplyFindsItsConnectionThroughRandomHistories) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 random(seed);
    SimulatedZone zone(65'536, 1 + seed);
    zone.change(Host::a, [](auto&, auto& interface) { interface.nat->ports = {1024, 1087}; });
    std::map<std::pair<size_t, size_t>, Connection> open;
    for (int step = 0; step < 700; ++step) {
      const std::pair ends(10'000 + random() % 150, random() % 3);
      if (const auto found = open.find(ends); found != open.end()) {
        ASSERT_TRUE(found->second.carries() && found->second.close()) << seed << " " << step;
        open.erase(found);
      } else if (Connection one = connection_from(zone, ends.first, {far4 + 4 + ends.second, 80});
                 one.open()) {
        open.emplace(ends, one);
      }
      if (random() % 50 == 0) zone.advance(3s);
      if (random() % 200 == 0) zone.set_workers(Box::a, 1 + unsigned(random() % 4));
    }
    EXPECT_GT(open.size(), 64);
    for (auto& [ends, connection] : open) ASSERT_TRUE(connection.carries() && connection.close());
    zone.advance(6s);
    EXPECT_EQ(usage_of_a(zone).nat_ports[0][0], 0);
  }
}

TEST(NatDemand, MoreIsAskedForEarlyAndFewerOnlyAfterAQuietPeriod) {
  dpu_operator::NatDemand demand;
  Instant now;
  const auto observe = [&](size_t used, size_t in_last, bool is_draining = false) {
    const Json nat{{"size", 2000},
                   {"draining", is_draining},
                   {"inUse", {{"TCP", 3}, {"UDP", used}}},
                   {"extra", Json::array({{{"size", 1000}, {"inUse", in_last}}})}};
    return demand.observe(
        Field::owning({{"ports", Json::array({{{"name", "eth0"}, {"nat", nat}}})}}), now);
  };
  EXPECT_THAT(observe(1499, 499), IsEmpty());
  EXPECT_THAT(observe(1500, 500), ElementsAre(Pair("eth0", "More")));
  EXPECT_THAT(observe(750, 0, true), ElementsAre(Pair("eth0", "More")));
  EXPECT_THAT(observe(500, 0), IsEmpty());
  now += dpu_operator::NatDemand::quiet_period;
  EXPECT_THAT(observe(500, 0), ElementsAre(Pair("eth0", "Fewer")));
  EXPECT_THAT(observe(500, 1), IsEmpty());
  EXPECT_THAT(observe(500, 0), IsEmpty());
}

}  // namespace
}  // namespace nimbus::dataplane
