// Seeded properties: the classifier, the flow table and the trace, each against something plainer.
#include <random>
#include <set>

#include "base/json.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using config::Policy;
using config::Rule;

bool matches(const Rule& rule, const Ip& peer, Protocol protocol, uint16_t port) {
  bool has_peer = rule.peers.empty();
  for (const Prefix& prefix : rule.peers) has_peer |= prefix.contains(peer);
  bool has_port = rule.ports.empty();
  for (const config::PortRange& range : rule.ports)
    has_port |= range.first <= port && port <= range.last;
  return has_peer && has_port && (!rule.protocol || rule.protocol == protocol);
}

struct Dice {
  std::mt19937 random;

  size_t below(size_t count) { return random() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Rule rule(const std::function<Ip()>& address, const std::function<uint16_t()>& port) {
    Rule rule{.allows = !one_in(3)};
    for (size_t peers = below(3); peers > 0; --peers) {
      const Ip around = address();
      const unsigned bits = bits_in(around.family());
      rule.peers.emplace_back(around,
                              static_cast<unsigned>(one_in(4) ? below(bits + 1) : bits - below(4)));
    }
    if (!one_in(4)) rule.protocol = pick({Protocol::tcp, Protocol::udp, Protocol::icmp});
    for (size_t ports = rule.protocol && has_ports(*rule.protocol) ? below(3) : 0; ports > 0;
         --ports) {
      const auto [first, last] = std::minmax({port(), port()});
      rule.ports.push_back({first, one_in(2) ? first : last});
    }
    return rule;
  }
};

TEST(Model, TheClassifierFindsWhatAScanOfTheRulesFinds) {
  Dice dice{std::mt19937(1)};
  const auto address = [&] {
    return dice.pick({"10.0.0.0"_ip, "255.255.0.0"_ip, "::"_ip, "fd00::"_ip}) + dice.below(65'536);
  };
  const auto port = [&] {
    return static_cast<uint16_t>(dice.one_in(9) ? 65'535 : 1 + dice.below(300));
  };
  std::set<size_t> winners;
  for (const size_t count : {0U, 1U, 10U, 100U, 1000U, 10'000U}) {
    std::vector<Rule> rules;
    while (rules.size() < count) {
      // Broad rules come last, or the rest would never be reached.
      Rule rule = dice.rule(address, port);
      const auto is_broad = [](const Prefix& prefix) { return prefix.host_bits() > 10; };
      if (rules.size() + 8 > count ||
          (!rule.peers.empty() && std::ranges::none_of(rule.peers, is_broad)))
        rules.push_back(std::move(rule));
    }
    std::vector<const Rule*> pointers;
    for (const Rule& rule : rules) pointers.push_back(&rule);
    const Classifier classifier(pointers);
    for (int probe = 0; probe < 500; ++probe) {
      const Rule near = count > 0 && !dice.one_in(4) ? rules[dice.below(count)] : Rule();
      const Ip peer =
          near.peers.empty() ? address() : dice.pick({near.peers[0].first(), near.peers[0].last()});
      const Protocol protocol =
          dice.pick({Protocol::tcp, Protocol::udp, Protocol::icmp, Protocol{255}});
      const uint16_t to = port();
      const auto first = std::ranges::find_if(
          rules, [&](const Rule& rule) { return matches(rule, peer, protocol, to); });
      const auto expected =
          first == rules.end() ? std::nullopt : std::optional<size_t>(first - rules.begin());
      ASSERT_EQ(classifier.find(peer, protocol, to), expected) << peer << " of " << count;
      winners.insert(expected.value_or(0));
    }
  }
  EXPECT_GT(winners.size(), 300);
}

// One host's firewall, with no cache: it keeps who opened each connection, and reads every rule
// again for every packet.
struct PlainFirewall {
  using Key = std::tuple<Protocol, IpAndPort, IpAndPort>;  // Its own end first.

  std::vector<Policy> policies;
  bool public_access = true;
  std::map<Key, Direction> opened;

  bool allows(Direction direction, const Key& key) const {
    const auto& [protocol, local, remote] = key;
    const bool is_internet = remote.address == far4 || remote.address == far6;
    if (is_internet && direction == Direction::egress && !public_access) return false;
    bool is_listed = false;
    for (const Policy& policy : policies) {
      is_listed |= policy.rules[index(direction)].has_value();
      for (const Rule& rule : policy.rules[index(direction)].value_or(std::vector<Rule>()))
        if (matches(rule, remote.address, protocol,
                    direction == Direction::egress ? remote.port : local.port))
          return rule.allows;
    }
    return !is_listed && !(is_internet && direction == Direction::ingress);
  }

  bool passes(Direction direction, const Key& key, bool can_open) {
    if (opened.contains(key)) return allows(opened[key], key);
    if (!can_open || !allows(direction, key)) return false;
    opened[key] = direction;
    return true;
  }
};

struct ModelRun : testing::TestWithParam<unsigned> {
  Dice dice{std::mt19937(GetParam())};
  SimulatedZone zone;
  std::map<Host, PlainFirewall> model{{Host::a, {}}, {Host::b, {}}};
  std::map<std::pair<Protocol, uint16_t>, uint16_t>
      nat_ports;  // Host a's, as the Internet has seen them.
  std::list<Connection> connections;
  uint16_t next_port = 1000;

  uint16_t port() { return static_cast<uint16_t>(1 + dice.below(4)); }

  static Ip address_of(Host host, bool is_v4) {
    if (host == Host::internet) return is_v4 ? far4 : far6;
    return host == Host::a ? (is_v4 ? a4 : a6) : (is_v4 ? b4 : b6);
  }

  void change_policies(Host host) {
    std::vector<Policy> policies(dice.below(3));
    const auto address = [&] { return dice.pick({a4, b4, far4, a6, b6, far6}); };
    for (Policy& policy : policies) {
      for (auto& rules : policy.rules) {
        if (dice.one_in(3)) continue;
        rules.emplace(dice.below(6));
        for (Rule& rule : *rules) rule = dice.rule(address, [&] { return port(); });
      }
    }
    zone.set_policies_to(host, model[host].policies = policies);
  }

  void change_something() {
    const Host host = dice.pick({Host::a, Host::b});
    const size_t change = dice.below(12);
    if (change == 0) {
      model[host].public_access = !dice.one_in(3);
      zone.change(host,
                  [&](config::Vpc& vpc, auto&) { vpc.public_access = model[host].public_access; });
    } else if (change == 1) {
      zone.change(Host::a, [](auto&, config::Interface& own) {
        own.nat->ports = own.nat->ports.first == 1024 ? config::PortRange{6000, 6999}
                                                      : config::PortRange{1024, 2023};
      });
      std::erase_if(model[Host::a].opened,
                    [](const auto& item) { return std::get<2>(item.first).address == far4; });
      nat_ports.clear();
    } else if (change == 2) {
      zone.advance(6 * 24h);
      for (auto& [owner, firewall] : model) firewall.opened.clear();
      nat_ports.clear();
    } else if (change == 3) {
      zone[host == Host::a ? Box::a : Box::b].restart_workers();
    } else {
      change_policies(host);
    }
  }

  // The ends are as their own hosts know them.
  bool should_pass(Protocol protocol, Host from, const IpAndPort& source, Host to,
                   const IpAndPort& destination, bool can_open) {
    return (from == Host::internet ||
            model[from].passes(Direction::egress, {protocol, source, destination}, can_open)) &&
           (to == Host::internet ||
            model[to].passes(Direction::ingress, {protocol, destination, source}, can_open));
  }

  // Where the Internet must send, to reach `end`.
  std::optional<IpAndPort> outside_of(Protocol protocol, Host host, const IpAndPort& end) {
    if (!end.address.is_v4()) return end;
    if (host == Host::b) return IpAndPort{public_address, end.port};
    if (!nat_ports.contains({protocol, end.port})) return std::nullopt;
    return IpAndPort{nat_address, nat_ports[{protocol, end.port}]};
  }

  struct Opener {
    Protocol protocol;
    Host from;
    Host to;
    IpAndPort source;
    IpAndPort destination;
    IpAndPort dialled = destination;

    Bytes packet() const {
      if (protocol == Protocol::icmp) return echo(source.address, dialled.address, source.port);
      return protocol == Protocol::udp ? udp_between(source, dialled)
                                       : tcp_between(source, dialled, {syn, 100});
    }
  };

  // UDP meets its own earlier flows, from either end. The others come from ports of their own.
  Opener opener() {
    for (;;) {
      const bool is_v4 = !dice.one_in(3);
      const Protocol protocol =
          dice.pick({Protocol::udp, Protocol::udp, Protocol::tcp, Protocol::icmp});
      const Host from = dice.pick({Host::a, Host::b, Host::internet});
      const Host to = dice.pick({Host::a, Host::b, Host::internet});
      Opener made{protocol,
                  from,
                  to,
                  {address_of(from, is_v4), protocol == Protocol::udp ? port() : ++next_port},
                  {address_of(to, is_v4), protocol == Protocol::icmp ? uint16_t{0} : port()}};
      const auto dialled =
          from == Host::internet ? outside_of(protocol, to, made.destination) : made.destination;
      if (from == to || !dialled) continue;
      made.dialled = *dialled;
      zone.landing = dice.pick({Box::a, Box::b, Box::c});
      return made;
    }
  }

  void check_arrival(const Opener& sent, const Arrival& arrival) {
    if (sent.to == Host::internet && sent.from == Host::a)
      if (sent.source.address.is_v4())
        nat_ports.try_emplace({sent.protocol, sent.source.port}, arrival.source().port);
    EXPECT_EQ(arrival.source(), sent.to == Host::internet
                                    ? outside_of(sent.protocol, sent.from, sent.source)
                                    : sent.source);
    EXPECT_EQ(arrival.destination().address, sent.destination.address);
    if (sent.protocol != Protocol::icmp) {
      EXPECT_EQ(arrival.destination().port, sent.destination.port);
    }
  }

  bool send_opener() {
    const Opener sent = opener();
    const auto& [protocol, from, to, source, destination, dialled] = sent;
    const Journey journey = zone.send(from, sent.packet());
    const bool passes = should_pass(protocol, from, source, to, destination, true);
    EXPECT_EQ(journey.reached(to), passes) << source.text() << " to " << dialled.text();
    if (!passes || HasFailure()) return false;
    const Arrival arrival = journey.only();
    check_arrival(sent, arrival);
    const IcmpHeader unreachable{source.address.is_v4() ? uint8_t{3} : uint8_t{1}, 3};
    EXPECT_TRUE(
        zone.send(to, error_about(arrival.packet, destination.address, unreachable)).reached(from));
    if (protocol == Protocol::icmp) {
      const Journey reply = zone.send(
          to, echo(destination.address, arrival.source().address, arrival.source().port, true));
      EXPECT_EQ(reply.only().destination(), source);
    } else if (protocol == Protocol::tcp) {
      connections.push_front({zone, from, source, to, dialled});
      EXPECT_TRUE(connections.front().open());
      if (connections.size() > 12) connections.pop_back();
    }
    return true;
  }

  void send_on_a_connection() {
    if (connections.empty()) return;
    Connection& one =
        *std::next(connections.begin(), static_cast<ptrdiff_t>(dice.below(connections.size())));
    if (dice.one_in(2))
      EXPECT_EQ(one.forth({ack, 101, 5001, 9}).reached(one.server),
                should_pass(Protocol::tcp, one.client, one.source, one.server, one.seen_destination,
                            false));
    else
      EXPECT_EQ(one.back({ack, 5001, 101, 9}).reached(one.client),
                should_pass(Protocol::tcp, one.server, one.seen_destination, one.client, one.source,
                            false));
  }

  std::string state() {
    std::string text;
    for (const Host host : {Host::a, Host::b}) {
      for (const Field& flow : zone.flows(host)) text += serialise(flow.json());
      text += join(zone.hits(host));
    }
    return text;
  }
};

TEST_P(ModelRun, ForwardingAgreesWithAPlainFirewall) {
  int passed = 0;
  for (int step = 0; step < 2500 && !HasFailure(); ++step) {
    if (dice.one_in(25)) change_something();
    passed += send_opener() ? 1 : 0;
    send_on_a_connection();
  }
  EXPECT_GT(passed, 400);
  EXPECT_LT(passed, 2000);
}

TEST_P(ModelRun, ATraceChangesNothingAndForetellsWhatForwardingDoes) {
  std::set<std::string> verdicts;
  for (int step = 0; step < 400 && !HasFailure(); ++step) {
    if (dice.one_in(10)) change_something();
    const Opener sent = opener();
    const std::string before = step % 8 == 0 ? state() : "";
    const Json trace = zone.trace(sent.from, {{"from", sent.source.address},
                                              {"to", sent.dialled.address},
                                              {"protocol", config::protocol_name(sent.protocol)},
                                              {"sourcePort", sent.source.port},
                                              {"destinationPort", sent.dialled.port}});
    ASSERT_EQ(step % 8 == 0 ? state() : "", before);

    const Journey journey = zone.send(sent.from, sent.packet());
    ASSERT_EQ(trace["verdict"], journey.drop ? name(*journey.drop) : "delivered") << trace;
    verdicts.insert(trace["verdict"]);
    if (journey.drop) continue;
    const Arrival arrival = journey.only();
    check_arrival(sent, arrival);
    std::string translated;
    for (const Json& stage : trace["steps"])
      if (stage["stage"] == "translation") translated = stage["to"];
    const IpAndPort end = sent.to == Host::internet ? arrival.source() : sent.destination;
    const bool is_translated =
        sent.source.address.is_v4() && (sent.to == Host::internet || sent.from == Host::internet);
    EXPECT_EQ(translated, !is_translated ? "" : end.port == 0 ? end.address.text() : end.text());
  }
  EXPECT_THAT(verdicts, testing::IsSupersetOf({"delivered", "firewall_denied"}));
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelRun, testing::Values(1, 2, 3, 4));

}  // namespace
}  // namespace nimbus::dataplane
