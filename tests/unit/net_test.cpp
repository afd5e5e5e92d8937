#include <random>

#include "literals.h"
#include "net/checksum.h"
#include "net/frames.h"
#include "net/prefix_table.h"

namespace nimbus {
namespace {

using testing::HasSubstr;

TEST(Addresses, PrintAsTheyParse) {
  for (const char* text :
       {"0.0.0.0/0", "10.10.0.0/31", "255.255.255.255/32", "::/0", "fd00:10::1/128"})
    EXPECT_EQ(must(Prefix::parse(text)).text(), text);
  EXPECT_EQ("02-AB-00-00-00-01"_mac.text(), "02:ab:00:00:00:01");
}

TEST(Addresses, RefuseWhatIsNotOne) {
  for (const char* text : {"", "10.0.0.0", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/-1", "10.0.0.0/8/8",
                           "::/129", " 10.0.0.0/8", "010.0.0.0/8", "fe80::%eth0/64"})
    EXPECT_FALSE(Prefix::parse(text)) << text;
  for (const char* text : {"", "02:00:00:00:00", "02:00:00:00:00:1", "02:00:00:00:00:0g"})
    EXPECT_FALSE(Mac::parse(text)) << text;
  EXPECT_FALSE(Ip::parse(std::string_view("10.0.0.1\0x", 10)));
}

TEST(Addresses, HostBitsAreRefusedWithTheRemedy) {
  EXPECT_THAT(Prefix::parse("10.0.0.1/24").error().what(), HasSubstr("write 10.0.0.0/24"));
}

TEST(Addresses, FamiliesNeverOverlap) {
  EXPECT_FALSE("0.0.0.0/0"_net.overlaps("::/0"_net));
  EXPECT_TRUE("0.0.0.0/0"_net.overlaps("10.0.0.0/8"_net));
  EXPECT_FALSE("10.0.0.0/31"_net.overlaps("10.0.0.2/31"_net));
}

TEST(Addresses, Eui64FlipsTheUniversalBit) {
  EXPECT_EQ(eui64_address("fd00::/64"_net, "34:56:78:9a:bc:de"_mac),
            "fd00::3656:78ff:fe9a:bcde"_ip);
}

TEST(PrefixTable, AgreesWithALinearScanAsItIsEdited) {
  std::mt19937_64 random(1);
  // Few bits are set, so that prefixes nest and addresses hit them.
  const auto address = [&] {
    const auto sparse = [&] { return random() & 0x8100030180000183; };
    return random() % 2 == 0 ? Ip(Family::v4, sparse() & 0xffffffff)
                             : Ip(Family::v6, Uint128{sparse()} << 64 | sparse());
  };
  std::map<Prefix, Prefix> routes;
  PrefixTable<Prefix>::Editor editor;
  for (int round = 0; round < 40; ++round) {
    for (int i = 0; i < 20; ++i) {
      const Ip first = address();
      const Prefix prefix(first, static_cast<unsigned>(random() % (bits_in(first.family()) + 1)));
      editor.set(prefix, routes[prefix] = prefix);
    }
    std::erase_if(routes, [&](const auto& route) {
      const bool goes = random() % 10 == 0;
      if (goes) editor.erase(route.first);
      return goes;
    });
    const PrefixTable table = round % 4 == 0 ? PrefixTable(routes) : editor.table();
    for (int i = 0; i < 500; ++i) {
      const Ip wanted = address();
      std::optional<Prefix> longest;
      for (const auto& [prefix, value] : routes)
        if (prefix.contains(wanted) && (!longest || prefix.length() > longest->length()))
          longest = prefix;
      const Prefix* found = table.find(wanted);
      ASSERT_EQ(found ? std::optional(*found) : std::nullopt, longest) << wanted;
    }
  }
}

TEST(Checksum, MatchesTheExampleOfRfc1071) {
  EXPECT_EQ(Checksum().add(Bytes{0, 1, 0xf2, 3, 0xf4, 0xf5, 0xf6, 0xf7}).value().value(), 0x220d);
  EXPECT_EQ(Checksum().add(Bytes{0, 1, 0xf2}).value().value(), 0x0dfe);
}

TEST(Checksum, LoweringTheTtlAgreesWithSummingAgain) {
  for (size_t id = 0; id <= 0xffff; ++id) {
    Ip4Header header{.id = be16(id)};
    set_checksum(header);
    decrement_ttl(header);
    Ip4Header summed = header;
    set_checksum(summed);
    ASSERT_EQ(header.checksum.value(), summed.checksum.value()) << id;
  }
}

TEST(Checksum, ChangingAFieldAgreesWithSummingAgain) {
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    Ip4Header header{.id = be16(random()),
                     .source = std::bit_cast<Ip4>(static_cast<uint32_t>(random() >> round % 32))};
    set_checksum(header);
    const Ip4Header before = header;
    header.source = std::bit_cast<Ip4>(static_cast<uint32_t>(~(random() >> round % 32)));
    header.total_length = be16(random());
    set_checksum(header);
    ASSERT_EQ(adjusted(adjusted(before.checksum, before.source, header.source), before.total_length,
                       header.total_length)
                  .value(),
              header.checksum.value());
  }
}

TEST(Fragments, FitTheMtuAndJoinUpAgain) {
  const Bytes record_route{7, 3, 4, 1};
  const Bytes router_alert{0x94, 4, 0, 0};
  Bytes payload(3001);
  std::ranges::generate(payload, [next = uint8_t{}]() mutable { return next += 7; });
  const Ip4Header header{.version_and_length = 0x47, .total_length = be16(28 + payload.size())};

  const auto pieces =
      fragment(Writer().put(header).bytes(record_route).bytes(router_alert).bytes(payload), 1280);

  ASSERT_EQ(pieces.size(), 3);
  Writer joined;
  for (const Bytes& piece : pieces) {
    const auto own = Reader(piece).read<Ip4Header>();
    EXPECT_LE(piece.size(), 1280);
    EXPECT_TRUE(Checksum().add(ByteView(piece).first(own.length())).verifies());
    EXPECT_EQ(own.length(), &piece == &pieces.front() ? 28 : 24) << "only one option is copied";
    EXPECT_EQ(own.fragment.value(),
              joined.size() / 8 | (&piece == &pieces.back() ? 0 : Ip4Header::more_fragments));
    joined.bytes(Datagram::parse(piece)->payload);
  }
  EXPECT_EQ(joined.take(), payload);
}

}  // namespace
}  // namespace nimbus
