#include <random>
#include <ranges>
#include <set>

#include "base/json.h"
#include "config/check.h"
#include "dataplane/esp/replay_window.h"
#include "dataplane/stages/pipeline.h"
#include "net/checksum.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using Mode = config::EncryptionMode;
using testing::HasSubstr;

constexpr size_t esp_at = 42;

EspHeader esp_of(const Bytes& frame) {
  return Reader(ByteView(frame).subspan(esp_at)).read<EspHeader>();
}
bool is_esp(const Bytes& frame) {
  return Reader(frame).read<TunnelHeaders>().udp.destination_port == udp_port::esp;
}

TEST(Gcm, BothLibrariesSealAlikeAndRefuseAnyChange) {
  std::mt19937 random(1);
  const auto noise = [&](size_t size) {
    Bytes bytes(size);
    std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(random()); });
    return bytes;
  };
  for (size_t size = GcmKey::tag_size; size < 9200; size += 1 + size / 64) {
    const Bytes key = noise(32);
    const std::array libraries{GcmKey::of_openssl(key), GcmKey::of_ipsec_mb(key)};
    if (!libraries[1]) GTEST_SKIP() << "ipsec-mb is for x86 only";
    const GcmKey::Nonce nonce{static_cast<uint8_t>(size), 7};
    const Bytes associated = noise(size % 2 == 0 ? 8 : 12);
    const Bytes clear = noise(size);
    std::array sealed{clear, clear};
    for (size_t nth = 0; nth < 2; ++nth)
      ASSERT_TRUE(libraries[nth]->seal(nonce, associated, sealed[nth]));
    ASSERT_EQ(sealed[0], sealed[1]);
    for (const auto& library : libraries) {
      Bytes text = sealed[0];
      ASSERT_TRUE(library->open(nonce, associated, text));
      ASSERT_TRUE(std::equal(clear.begin(), clear.end() - GcmKey::tag_size, text.begin()));
      text = sealed[0];
      text[random() % size] ^= 1;
      ASSERT_FALSE(library->open(nonce, associated, text));
    }
  }
}

struct Encrypted : testing::Test {
  SimulatedZone zone;
  std::set<std::pair<uint32_t, uint64_t>> nonces;

  Encrypted() { set_mode(Mode::required); }

  void set_mode(Mode mode, std::initializer_list<Host> hosts = {Host::a, Host::b}) {
    for (const Host host : hosts)
      zone.change(host, [&](config::Vpc& vpc, auto&) { vpc.encryption = {mode, "blue"}; });
  }

  // Straight from a's DPU, so that b's has not seen it.
  Bytes sealed(uint16_t port = 9) {
    return zone[Box::a].from_host(udp_between({a4, port}, {b4, 9}, 100)).only().frame;
  }
  std::optional<Drop> fate_of(const Bytes& frame) { return zone[Box::b].receive(p0, frame).drop; }

  // Both ways and on every lane, with no clear packet and no nonce that has been seen before.
  void expect_traffic() {
    for (uint16_t port = 1; port <= 24; ++port) {
      for (const Journey& journey : {zone.send(Host::a, udp_between({a4, port}, {b4, 9}, port)),
                                     zone.send(Host::b, udp_between({b4, 9}, {a4, port}, port))}) {
        ASSERT_EQ(journey.drop, std::nullopt);
        const Bytes& frame = journey.frames.at(0);
        ASSERT_TRUE(is_esp(frame));
        ASSERT_TRUE(nonces.emplace(esp_of(frame).spi.value(), esp_of(frame).iv.value()).second);
      }
    }
  }

  void use_static_keys() {
    const config::StaticKey there{256, {1}};
    const config::StaticKey back{257, {2}};
    zone.change(Host::a, [&](config::Vpc& vpc, auto&) {
      vpc.encryption.static_peers = {{peer_vtep, there, back}};
    });
    zone.change(Host::b, [&](config::Vpc& vpc, auto&) {
      vpc.encryption.static_peers = {{own_vtep, back, there}};
    });
  }

  // Both hosts keep sending for a few seconds. Returns what the DPUs said to each other.
  std::vector<Bytes> exchange_epochs() {
    std::vector<Bytes> messages;
    for (int round = 0; round < 5; ++round) {
      zone.send(Host::a, udp_between({a4, 9}, {b4, 9}));
      zone.send(Host::b, udp_between({b4, 9}, {a4, 9}));
      std::ranges::copy(zone.advance(1s).frames, std::back_inserter(messages));
    }
    return messages;
  }

  void order(Box box, const config::KeyOrders& orders) {
    zone[box].configure([&](config::Network& network) { network.keys = orders; });
  }
  Outbound& outbound_of_a() { return *zone[Box::a].keyring.table()->to(Vni{1}, peer_vtep); }
};

TEST_F(Encrypted, ABurstTakesEachAuthenticPacketOnce) {
  zone.set_workers(Box::b, 1);
  ASSERT_EQ(fate_of(sealed()), std::nullopt);
  const Bytes first = sealed();
  const Bytes second = sealed();
  Bytes forged = second;
  forged.back() ^= 1;
  std::vector<Bytes> frames{first, first, forged, second};
  std::vector<Packet> packets;
  for (Bytes& frame : frames)
    packets.push_back({.data = frame.data(), .size = frame.size(), .in_port = p0});
  zone[Box::b].on_worker()(0,
                           [&](const Context& context) { from_fabric(Batch(packets), context); });
  const std::vector<Verdict> expected{pass, Drop::replayed, Drop::not_authentic, pass};
  EXPECT_TRUE(std::ranges::equal(packets, expected, {}, &Packet::verdict));
}

TEST_F(Encrypted, NothingOfThePacketShowsAndLanesSpreadOverTheUplinks) {
  const Bytes packet = udp_between({a4, 9}, {b4, 9}, 100);
  const Journey journey = zone.send(Host::a, packet);
  EXPECT_EQ(journey.only().packet, udp_between({a4, 9}, {b4, 9}, 100, 62));
  EXPECT_TRUE(std::ranges::search(journey.frames.at(0), ByteView(packet).last(8)).empty());
  EXPECT_LE(journey.frames[0].size(), 64 + packet.size() + config::esp_overhead);

  std::map<uint16_t, std::set<PortId>> uplinks;
  for (uint16_t port = 1; port < 200; ++port) {
    const Sent sent = zone[Box::a].from_host(udp_between({a4, port}, {b4, 9})).only();
    uplinks[sent.tunnel->udp.source_port.value()].insert(sent.port);
  }
  EXPECT_GE(uplinks.size(), 8);
  for (const PortId uplink : {p0, p1})
    EXPECT_GE(std::ranges::count(uplinks | std::views::values, std::set{uplink}), 4);
}

TEST_F(Encrypted, WhatTheGatewaySendsIsEncryptedAndTheInternetsIsNot) {
  const Journey expired = zone.send(Host::a, udp_between({a4, 9}, {b4, 9}, 8, 2));
  EXPECT_EQ(expired.only().icmp().type, 11);
  const Journey split =
      zone.send(Host::a, in_fragments(udp_between({a4, 9}, {b4, 9}, 9100), 10'000).front());
  EXPECT_EQ(split.arrivals.size(), 2);
  for (const Journey& journey : {expired, split})
    EXPECT_EQ(std::ranges::count_if(journey.frames, is_esp), 2);
  EXPECT_FALSE(is_esp(zone.send(Host::a, udp_between({a4, 9}, {far4, 9})).frames.at(0)));
}

TEST_F(Encrypted, ReplayedDamagedAndClearPacketsAreDropped) {
  const Bytes early = sealed();
  const Bytes frame = sealed();
  for (size_t at = esp_at; at < frame.size(); ++at) {
    Bytes flipped = frame;
    flipped[at] ^= 0x10;
    ASSERT_EQ(fate_of(flipped), Drop::not_authentic) << at;

    Bytes cut(frame.begin(), frame.begin() + static_cast<ptrdiff_t>(at));
    auto& ip = *reinterpret_cast<Ip4Header*>(&cut[14]);
    ip.total_length = be16(at - 14);
    set_checksum(ip);
    reinterpret_cast<UdpHeader*>(&cut[34])->length = be16(at - 34);
    ASSERT_THAT(fate_of(cut), testing::AnyOf(Drop::malformed, Drop::not_authentic));
  }
  EXPECT_EQ(fate_of(frame), std::nullopt);
  EXPECT_EQ(fate_of(early), std::nullopt);
  EXPECT_EQ(fate_of(frame), Drop::replayed);
  set_mode(Mode::none, {Host::a});
  EXPECT_EQ(fate_of(sealed()), Drop::unencrypted);
}

TEST_F(Encrypted, GuessingAtKeysIsLimited) {
  Bytes frame = sealed();
  frame.back() ^= 1;
  for (int guess = 0; guess < 2048; ++guess) ASSERT_EQ(fate_of(frame), Drop::not_authentic);
  EXPECT_EQ(fate_of(frame), Drop::rate_limited);
  zone.advance(1s);
  expect_traffic();
}

TEST_F(Encrypted, WithoutTheRightKeyNothingGoesInOrOut) {
  const auto change_b = [&](auto edit) {
    zone[Box::b].configure([&](config::Network& network) { edit(network.vpcs[0]); });
  };
  expect_traffic();
  change_b([](config::Vpc& vpc) { vpc.encryption.id = "another VPC"; });
  EXPECT_EQ(fate_of(sealed()), Drop::not_authentic);
  for (const auto& keys : {std::vector<config::PublicKey>(), {config::PublicKey{}}}) {
    change_b([&](config::Vpc& vpc) { vpc.members[0].public_keys = keys; });
    EXPECT_EQ(fate_of(sealed()), Drop::no_key);
    EXPECT_EQ(zone.send(Host::b, udp_between({b4, 9}, {a4, 9})).drop, Drop::no_key);
  }
  set_mode(Mode::required);
  expect_traffic();
  change_b([](config::Vpc& vpc) { vpc.members.clear(); });
  EXPECT_EQ(fate_of(sealed()), Drop::no_key) << "a member that has left";
}

TEST_F(Encrypted, AKeyOfOneVpcAdmitsNothingToAnother) {
  Bytes frame = sealed();
  const EspHeader header = esp_of(frame);
  Gcm cipher(outbound_of_a().channel.key_for({header.spi.value()}));
  const std::span text = std::span(frame).subspan(esp_at + sizeof header);
  ASSERT_TRUE(cipher.open(header.iv, bytes_of(header).first(8), text));
  std::ranges::copy(bytes_of(VxlanHeader::of(Vni{9})), &text[sizeof(UdpHeader)]);
  cipher.seal(header.iv, bytes_of(header).first(8), text);
  EXPECT_EQ(fate_of(frame), Drop::not_authentic);
}

TEST_F(Encrypted, NeighbouringModesUnderstandEachOther) {
  Connection web{zone, Host::a, {a4, 9}, Host::b, {b4, 80}};
  ASSERT_TRUE(web.open());
  for (const Mode mode :
       {Mode::prefer, Mode::accept, Mode::none, Mode::accept, Mode::prefer, Mode::required}) {
    for (const Host host : {Host::a, Host::b}) {
      set_mode(mode, {host});
      ASSERT_TRUE(web.carries()) << name(mode);
    }
  }
}

TEST_F(Encrypted, TrafficKeysRotateByTimeAndAnOldEpochCannotBeReplayed) {
  const Bytes old = sealed();
  ASSERT_EQ(fate_of(old), std::nullopt);
  std::set<uint32_t> spis;
  for (int hour = 0; hour < 6; ++hour) {
    const Bytes in_flight = sealed();
    zone.advance(1h);
    spis.insert(esp_of(sealed()).spi.value());
    ASSERT_EQ(fate_of(sealed()), std::nullopt);
    EXPECT_EQ(fate_of(in_flight), std::nullopt);
    EXPECT_EQ(fate_of(old), Drop::replayed);
  }
  EXPECT_EQ(spis.size(), 6);
}

TEST_F(Encrypted, S5WhatWasRecordedIsRefusedAfterTheReceiverRestarts) {
  const Bytes recorded = sealed();
  ASSERT_EQ(fate_of(recorded), std::nullopt);
  for (int restart = 0; restart < 2; ++restart) {
    zone[Box::b].restart();
    EXPECT_EQ(fate_of(recorded), Drop::replayed);
    expect_traffic();
  }
}

TEST_F(Encrypted, S5AfterARebootTheReceiverRefusesEarlierEpochsAndAsksForANewOne) {
  const Bytes recorded = sealed();
  ASSERT_EQ(fate_of(recorded), std::nullopt);
  const Bytes held_back = sealed();
  zone[Box::b].reboot();
  EXPECT_EQ(fate_of(recorded), Drop::replayed);
  exchange_epochs();
  expect_traffic();
  for (const Bytes& old : {recorded, held_back}) EXPECT_EQ(fate_of(old), Drop::replayed);
}

TEST_F(Encrypted, S5ARecordedRequestOrAnswerOpensNothingAtTheNextReboot) {
  expect_traffic();
  zone[Box::b].reboot();
  const std::vector<Bytes> messages = exchange_epochs();
  ASSERT_FALSE(messages.empty());
  const Bytes recorded = sealed();
  ASSERT_EQ(fate_of(recorded), std::nullopt);
  zone[Box::b].reboot();
  zone[Box::b].advance(1s);
  for (const Bytes& message : messages) fate_of(message);
  EXPECT_EQ(fate_of(recorded), Drop::replayed);
}

TEST_F(Encrypted, S6AnOlderKeyFileRepeatsNoNonceAndTrafficResumes) {
  const std::string path = zone[Box::a].router.platform().state_directory + "/keys.json";
  for (const bool is_static : {false, true}) {
    if (is_static) use_static_keys();
    expect_traffic();
    const std::string backup = read_file(path);
    for (int restart = 0; restart < 3; ++restart) {
      zone[Box::a].restart();
      expect_traffic();
    }
    write_file(path, backup);
    zone[Box::a].reboot();
    exchange_epochs();
    expect_traffic();
  }
}

TEST_F(Encrypted, S4APublicAddressOfTheVpcThatNoOneHasIsNotSentOutInClear) {
  const Bytes packet = udp_between({a4, 9}, {"203.0.113.2"_ip, 9});
  ASSERT_FALSE(is_esp(zone[Box::a].from_host(packet).only().frame));
  zone[Box::a].configure([](config::Network& network) {
    network.vpcs[0].members.push_back(
        {config::no_vtep, {"203.0.113.2/32"_net, Prefix::host(public_address)}});
  });
  const Fate fate = zone[Box::a].from_host(packet);
  EXPECT_EQ(fate.drop, Drop::no_route);
  EXPECT_FALSE(fate.only().tunnel) << "only its host is told";
  EXPECT_TRUE(
      is_esp(zone[Box::a].from_host(udp_between({a4, 9}, {public_address, 9})).only().frame));
}

TEST_F(Encrypted, NoEpochComesAgainAfterARestart) {
  std::set<uint32_t> epochs;
  for (int restart = 0; restart < 5; ++restart) {
    expect_traffic();
    ASSERT_TRUE(epochs.insert(outbound_of_a().epoch).second);
    zone[Box::a].restart();
  }
}

TEST_F(Encrypted, FieldCaseE1AKeyPairRotatesWithNoLossPastASlowPeer) {
  for (const bool restarts : {false, true}) {
    const std::string token = restarts ? "second" : "first";
    order(Box::a, {token});
    const auto keys = zone[Box::a].keyring.public_keys();
    ASSERT_EQ(keys.size(), 2);
    for (int second = 0; second < 30; ++second) {  // Until b hears of it.
      if (restarts && second % 10 == 5) zone[second == 15 ? Box::a : Box::b].restart();
      zone.advance(1s);
      expect_traffic();
    }
    zone.converge();
    expect_traffic();
    const Bytes in_flight = sealed();
    order(Box::a, {token, keys[1]});
    EXPECT_EQ(fate_of(in_flight), std::nullopt);
    expect_traffic();
    zone.advance(3s);
    EXPECT_EQ(zone[Box::a].keyring.public_keys(), std::vector{keys[1]});
    expect_traffic();
    zone.converge();
    expect_traffic();
  }
}

TEST_F(Encrypted, AKeyPairIsReplacedByAge) {
  zone.advance(29 * 24h);
  EXPECT_EQ(zone[Box::a].keyring.public_keys().size(), 1);
  zone.advance(2 * 24h);
  EXPECT_EQ(zone[Box::a].keyring.public_keys().size(), 2);
  expect_traffic();
}

TEST_F(Encrypted, FieldCaseE2ADerivedKeyIsReplacedBeforeItsNumbersRunOut) {
  const uint32_t epoch = outbound_of_a().epoch;
  for (auto& used : outbound_of_a().last_used) used = UINT32_MAX - 100;
  for (int round = 0; round < 42; ++round) expect_traffic();
  EXPECT_NE(outbound_of_a().epoch, epoch);
}

TEST(Associations, SendNothingPastTheirLastNumber) {
  Outbound outbound{.last_allowed = 1};
  Bytes packet(64);
  EXPECT_TRUE(begin_sealing(outbound, 0, 0, packet));
  EXPECT_FALSE(begin_sealing(outbound, 0, 0, packet));
}

TEST_F(Encrypted, FieldCaseE2AStaticKeyCountsPast32Bits) {
  use_static_keys();
  expect_traffic();
  outbound_of_a().last_used[0] = (uint64_t{1} << 32) - 100;
  for (int round = 0; round < 42; ++round) expect_traffic();
  EXPECT_EQ(esp_of(sealed()).sequence.value(), 42 * 24 - 100 + 1);
  for (const Box box : {Box::b, Box::a}) {
    zone[box].restart();
    expect_traffic();
  }
  const auto outer = Reader(sealed()).read<TunnelHeaders>();
  EXPECT_EQ(outer.udp.source_port, udp_port::esp);
}

TEST_F(Encrypted, NoKeyIsUsedThatCouldNotBeSaved) {
  SimulatedDpu& dpu = zone[Box::a];
  const auto before = dpu.keyring.table();
  make_directories(dpu.router.platform().state_directory + "/keys.json.new");
  EXPECT_THAT(failure_of([&] { dpu.keyring.follow(dpu.router.network(), dpu.now + 2h, {}); }),
              HasSubstr("keys.json"));
  EXPECT_EQ(dpu.keyring.table(), before);
}

TEST_F(Encrypted, ADamagedKeyFileGivesANewPairAndIsKept) {
  const auto before = zone[Box::a].keyring.public_keys();
  const std::string path = zone[Box::a].router.platform().state_directory + "/keys.json";
  write_file(path, "{\"format\": 1, \"pairs\": [");
  zone[Box::a].restart();
  zone.converge();
  EXPECT_NE(zone[Box::a].keyring.public_keys(), before);
  EXPECT_TRUE(file_exists(path + ".unread"));
  expect_traffic();
}

TEST_F(Encrypted, ATraceShowsItAndUsesNoNonce) {
  const Json request{{"to", b4}};
  const Json trace = zone.trace(Host::a, request);
  EXPECT_EQ(trace["verdict"], "delivered");
  EXPECT_EQ(std::ranges::count_if(trace["steps"],
                                  [](const Json& step) { return step["stage"] == "encryption"; }),
            2);
  EXPECT_TRUE(
      std::ranges::all_of(outbound_of_a().last_used, [](const auto& used) { return used == 0; }));
  set_mode(Mode::accept, {Host::a});
  EXPECT_EQ(zone.trace(Host::a, request)["verdict"], "unencrypted");
}

TEST_F(Encrypted, ABadStaticKeyIsRefusedWithoutBeingQuoted) {
  const Router& router = zone[Box::a].router;
  const auto refusal = [&](const std::string& send, const std::string& receive) {
    Json network = config::write_network(router.network());
    network["vpcs"][0]["encryption"]["staticPeers"] =
        Json::array({{{"vtep", "192.0.2.9"},
                      {"send", {{"spi", 256}, {"key", send}}},
                      {"receive", {{"spi", 256}, {"key", receive}}}}});
    return failure_of([&] { config::read_checked_network(Field(network), router.platform()); });
  };
  const std::string key(72, 'a');
  EXPECT_EQ(refusal(key, std::string(72, 'b')), "");
  EXPECT_THAT(refusal(key, key), HasSubstr("used twice"));
  EXPECT_THAT(refusal(key.substr(8), key),
              testing::AllOf(HasSubstr("72 hexadecimal"), testing::Not(HasSubstr("aaaa"))));
}

TEST(Model, TheReplayWindowAgreesWithASet) {
  std::mt19937 random(1);
  ReplayWindow window;
  std::set<uint64_t> seen{UINT32_MAX - 50'000};
  window.note(*seen.begin());
  for (int step = 0; step < 100'000; ++step) {
    const uint64_t highest = *seen.rbegin();
    const uint64_t number = random() % 50 == 0
                                ? highest + random() % (random() % 9 == 0 ? 9000 : 70)
                                : highest - random() % 4100;
    const bool is_in_window = number + ReplayWindow::size > highest;
    ASSERT_EQ(window.is_new(number), is_in_window && !seen.contains(number));
    if (!window.is_new(number)) continue;
    ASSERT_EQ(window.extend(static_cast<uint32_t>(number)), number);
    window.note(number);
    seen.insert(number);
  }
}

}  // namespace
}  // namespace nimbus::dataplane
