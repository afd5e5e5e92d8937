#include "evpn/session.h"
#include "literals.h"

namespace nimbus::evpn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const RouteTarget target = route_target(65000, Vni{100100});
const Route example{{distinguisher("192.0.2.2"_ip4, 1), 0, "10.10.0.2/31"_net},
                    {"192.0.2.2"_ip, Vni{100100}, "02:00:00:00:00:02"_mac, {target}}};

// Written out from RFC 9136 §3.1, apart from the encoder.
const Bytes type_5{5,  34, 0,  1, 192,  0,    2,   2, 0, 1,  // type, length, distinguisher
                   0,  0,  0,  0, 0,    0,    0,   0, 0, 0,  // ESI
                   0,  0,  0,  0,                            // Ethernet tag
                   31, 10, 10, 0, 2,                         // prefix
                   0,  0,  0,  0, 0x01, 0x87, 0x04};         // gateway, VNI
const Bytes origin{0x40, 1, 1, 0};
const Bytes as_path{0x40, 2, 6, 2, 1, 0, 0, 0xfd, 0xe8};
const Bytes communities{0xc0, 16, 16, 0, 2, 0xfd, 0xe8, 0, 1, 0x87, 4, 6, 3, 2, 0, 0, 0, 0, 2};

Bytes reach(ByteView routes) {
  const Bytes start{0, 25, 70, 4, 192, 0, 2, 2, 0};
  return Writer()
      .u8(0x80)
      .u8(14)
      .u8(start.size() + routes.size())
      .bytes(start)
      .bytes(routes)
      .take();
}

Bytes update_of(const std::vector<Bytes>& attributes) {
  Writer all;
  for (const Bytes& attribute : attributes) all.bytes(attribute);
  return encode(MessageType::update, Writer().u16(0).u16(all.size()).bytes(all));
}

struct Bgp : testing::Test {
  Rib rib;
  Counters counters;
  Instant now;
  std::optional<Session> session;

  void connect(const Open& peer = {4200000001, 9, "100.64.0.1"_ip4}) {
    session.emplace(4200000001, "127.0.0.2"_ip4, rib, counters, now);
    session->receive(encode(peer), now);
    session->receive(encode(MessageType::keepalive), now);
  }

  void SetUp() override {
    connect();
    session->take_output();
    session->receive(update_of({origin, as_path, communities, reach(type_5)}), now);
    ASSERT_THAT(rib.routes_for(target), ElementsAre(example));
  }

  std::vector<Bytes> sent(MessageType type) {
    const Bytes output = session->take_output();
    std::vector<Bytes> bodies;
    for (ByteView stream = output; const auto message = take_message(stream).value();)
      if (message->type == type) bodies.push_back(copy_of(message->body));
    return bodies;
  }

  std::pair<int, int> notification() {
    const Bytes body = sent(MessageType::notification).at(0);
    return {body[0], body[1]};
  }
};

TEST_F(Bgp, AnnouncesChangesAndWithdraws) {
  session->announce({example});
  const Bytes body = sent(MessageType::update).at(0);
  EXPECT_FALSE(std::ranges::search(body, type_5).empty());
  EXPECT_THAT(parse_update(body)->announced, ElementsAre(example));

  session->announce({example});
  EXPECT_THAT(sent(MessageType::update), IsEmpty());
  session->receive(encode(MessageType::route_refresh, Bytes{0, 25, 0, 70}), now);
  EXPECT_THAT(sent(MessageType::update), ElementsAre(body));
  session->announce({});
  EXPECT_THAT(parse_update(sent(MessageType::update).at(0))->withdrawn, ElementsAre(example.key));
}

TEST_F(Bgp, TakesMessagesInAnyPieces) {
  for (const uint8_t byte : encode_withdrawal(example.key)) session->receive(Bytes{byte}, now);
  EXPECT_THAT(rib.entries(), IsEmpty());
  EXPECT_TRUE(session->established());
}

TEST_F(Bgp, AMalformedAttributeWithdrawsItsRoutesAndKeepsTheSession) {
  Bytes too_long_a_prefix = type_5;
  too_long_a_prefix[24] = 33;
  const std::vector<std::vector<Bytes>> malformed{
      {{0x40, 1, 1, 3}, as_path, communities, reach(type_5)},
      {{0xc0, 1, 1, 0}, as_path, communities, reach(type_5)},
      {origin, {0x40, 2, 2, 2, 0}, communities, reach(type_5)},
      {origin, as_path, {0xc0, 16, 3, 0, 0, 0}, reach(type_5)},
      {origin, as_path, {0x40, 5, 2, 0, 0}, communities, reach(type_5)},
      {as_path, communities, reach(type_5)},
      {reach(type_5), origin, as_path, {0xc0, 16, 200, 0}},
      {origin, as_path, communities, reach(Writer().bytes(too_long_a_prefix).bytes(type_5))},
  };
  for (uint64_t seen = 0; const auto& attributes : malformed) {
    session->receive(encode_announcement(example), now);
    session->receive(update_of(attributes), now);
    EXPECT_THAT(rib.entries(), IsEmpty()) << seen;
    EXPECT_EQ(counters.malformed_messages, ++seen);
    ASSERT_TRUE(session->established());
  }
}

TEST_F(Bgp, UnknownAndRepeatedAttributesAndOtherRouteTypesArePassedOver) {
  session->receive(encode_withdrawal(example.key), now);
  session->receive(update_of({origin,
                              {0x40, 1, 1, 9},
                              as_path,
                              {0xc0, 99, 1, 0},
                              communities,
                              reach(Writer().bytes(Bytes{42, 2, 0, 0}).bytes(type_5))}),
                   now);
  EXPECT_THAT(rib.routes_for(target), ElementsAre(example));
  EXPECT_EQ(counters.other_routes, 1);
  EXPECT_EQ(counters.malformed_messages, 0);
}

TEST_F(Bgp, WhatCannotBeReadEndsTheSessionButNotTheForwarding) {
  Bytes no_marker = encode(MessageType::keepalive);
  no_marker[3] = 0;
  const std::vector<std::pair<Bytes, std::pair<int, int>>> unreadable{
      {no_marker, {1, 1}},
      {encode(MessageType::keepalive, Bytes{0}), {1, 2}},
      {encode(MessageType::update, Bytes(5000)), {1, 2}},
      {encode(MessageType{9}), {1, 3}},
      {encode(MessageType::update, Bytes{0, 0, 0, 9}), {3, 1}},
      {update_of({origin, as_path, reach(type_5), reach(type_5)}), {3, 1}},
      {update_of({origin, as_path, reach(ByteView(type_5).first(20))}), {3, 9}},
      {encode(Open{1, 9}), {5, 0}},
  };
  for (uint64_t seen = 0; const auto& [message, code] : unreadable) {
    connect();
    session->receive(message, now);
    EXPECT_TRUE(session->ended());
    EXPECT_EQ(notification(), code);
    EXPECT_EQ(counters.malformed_messages, ++seen);
    EXPECT_THAT(rib.routes_for(target), ElementsAre(example));
  }
}

TEST_F(Bgp, AnUnsuitablePeerIsToldWhy) {
  connect({65000, 9, "100.64.0.1"_ip4});
  EXPECT_EQ(notification(), std::pair(2, 2));
  EXPECT_THAT(session->cause_of_end(), HasSubstr("65000, not 4200000001"));
  connect({4200000001, 2, "100.64.0.1"_ip4});
  EXPECT_EQ(notification(), std::pair(2, 6));
  connect({4200000001, 9, "100.64.0.1"_ip4, false});
  EXPECT_EQ(notification(), std::pair(2, 7));
}

TEST_F(Bgp, KeepsAliveAndNoticesSilence) {
  session->tick(now + 2s);
  EXPECT_THAT(sent(MessageType::keepalive), IsEmpty());
  session->tick(now + 3s);
  EXPECT_EQ(sent(MessageType::keepalive).size(), 1);
  session->tick(now + 9s);
  EXPECT_EQ(notification(), std::pair(4, 0));
}

TEST_F(Bgp, StaleRoutesStayUntilThePeerHasHadItsChance) {
  Route repeated = example;
  repeated.key.prefix = "10.10.0.4/31"_net;
  rib.restore({repeated});
  session->end("lost");
  rib.tick(now += 1h);
  EXPECT_EQ(rib.entries().size(), 2);

  connect();
  session->receive(encode_end_of_rib(), now);
  session->receive(encode_announcement(repeated), now);
  rib.tick(now + Rib::grace_after_end_of_rib - 1s);
  EXPECT_EQ(rib.entries().size(), 2);
  rib.take_changes();
  rib.tick(now + Rib::grace_after_end_of_rib);
  EXPECT_THAT(rib.routes_for(target), ElementsAre(repeated));
  EXPECT_THAT(rib.take_changes(), ElementsAre(testing::Key(target)));
}

}  // namespace
}  // namespace nimbus::evpn
