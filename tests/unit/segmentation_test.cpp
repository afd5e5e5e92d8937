#include "net/segmentation.h"

#include <random>

#include "literals.h"
#include "net/frames.h"

namespace nimbus {
namespace {

constexpr uint8_t ack_and_push = TcpHeader::ack | 0x08;

// Each is built by itself, with ids that count up.
std::vector<Bytes> stream_of(Family family, size_t total, size_t each) {
  const Addressing ends = family == Family::v4 ? Addressing{"10.0.0.1"_ip, "10.0.0.2"_ip}
                                               : Addressing{"fd00::1"_ip, "fd00::2"_ip};
  std::vector<Bytes> frames;
  for (size_t sent = 0; sent < total; sent += each) {
    Writer rest;
    rest.u32(0x01010101);  // Options.
    for (size_t at = sent; at < std::min(sent + each, total); ++at) rest.u8(at * 7);
    Bytes packet = tcp_packet(ends,
                              {Be16(1), Be16(2), Be32(static_cast<uint32_t>(0xfffffff0 + sent)),
                               Be32(9), 0x60, sent + each < total ? TcpHeader::ack : ack_and_push},
                              rest);
    if (auto& ip = *reinterpret_cast<Ip4Header*>(packet.data()); family == Family::v4) {
      ip.id = be16(65'534 + frames.size());
      set_checksum(ip);
    }
    frames.push_back(ip_frame({}, {}, packet));
  }
  return frames;
}

std::vector<ByteView> views_of(const std::vector<Bytes>& frames) {
  return {frames.begin(), frames.end()};
}

Bytes large_frame(const Coalesced& joined, const std::vector<Bytes>& frames) {
  Writer large;
  large.bytes(std::span(joined.headers).first(joined.offload.header_size));
  for (const Bytes& frame : std::span(frames).first(joined.count))
    large.bytes(std::span(frame).subspan(joined.offload.header_size));
  return large.take();
}

std::vector<Bytes> segments_of(const OffloadHeader& header, ByteView frame,
                               bool is_tunnel = false) {
  std::vector<Bytes> frames;
  for (Segmenter segmenter(header, frame, is_tunnel); !segmenter.is_done();) {
    Bytes& room = frames.emplace_back(2000);
    room.resize(segmenter.write_next(room));
  }
  return frames;
}

TEST(Segmentation, JoiningAndCuttingGiveBackTheSameFrames) {
  for (const Family family : {Family::v4, Family::v6}) {
    for (const size_t total : {1449U, 2896U, 20'001U}) {
      const std::vector<Bytes> frames = stream_of(family, total, 1448);
      const Coalesced joined = Coalesced::of_tcp(views_of(frames));
      ASSERT_EQ(joined.count, frames.size());
      EXPECT_EQ(segments_of(joined.offload, large_frame(joined, frames)), frames);
    }
  }
}

TEST(Segmentation, ALargeFrameKeepsToWhatIpAndLinuxAllow) {
  EXPECT_EQ(Coalesced::of_tcp(views_of(stream_of(Family::v4, 80'000, 1448))).count, 45U);
  EXPECT_EQ(Coalesced::of_tcp(views_of(stream_of(Family::v4, 1000, 10))).count, 64U);
}

TEST(Segmentation, ASegmentThatDiffersInAnyBitIsNotJoined) {
  for (const Family family : {Family::v4, Family::v6}) {
    const std::vector<Bytes> frames = stream_of(family, 40, 10);
    for (size_t at = 0; at < frames[2].size(); ++at) {
      if (family == Family::v4 &&
          (at - sizeof(EthernetHeader)) / 2 == offsetof(Ip4Header, checksum) / 2)
        continue;  // The pipeline has just made it.
      std::vector<Bytes> changed = frames;
      changed[2][at] ^= 4;
      EXPECT_EQ(Coalesced::of_tcp(views_of(changed)).count, 2U) << at;
    }
  }
}

TEST(Segmentation, ATunnelsDatagramsKeepTheirBounds) {
  std::vector<Bytes> frames;
  for (const size_t size : {100U, 100U, 60U, 60U})
    frames.push_back(ip_frame({}, {},
                              udp_packet({"10.0.0.1"_ip, "10.0.0.2"_ip}, Be16(1), udp_port::vxlan,
                                         Bytes(size, static_cast<uint8_t>(frames.size())))));
  const Coalesced joined = Coalesced::of_tunnel(views_of(frames));
  ASSERT_EQ(joined.count, 3U);
  for (const bool is_tunnel : {false, true}) {
    const auto cut = segments_of(joined.offload, large_frame(joined, frames), is_tunnel);
    ASSERT_EQ(cut.size(), 3U);
    for (size_t nth = 0; nth < cut.size(); ++nth) {
      const auto datagram = Datagram::parse(std::span(cut[nth]).subspan(sizeof(EthernetHeader)));
      EXPECT_TRUE(datagram->is_intact());
      EXPECT_TRUE(
          std::ranges::equal(std::span(cut[nth]).subspan(42), std::span(frames[nth]).subspan(42)));
    }
  }
}

TEST(Segmentation, AHostileHeaderCannotMakeItReadOrWriteOutOfBounds) {
  std::mt19937 dice(1);
  const std::vector<Bytes> frames = stream_of(Family::v4, 3000, 1000);
  const Coalesced joined = Coalesced::of_tcp(views_of(frames));
  for (int round = 0; round < 3000; ++round) {
    Bytes frame = large_frame(joined, frames);
    frame[dice() % 60] = static_cast<uint8_t>(dice());
    if (round % 3 == 0)
      frame = Bytes(frame.begin(), frame.begin() + static_cast<int>(dice() % 100));
    const auto small = [&] { return static_cast<uint16_t>(dice() >> (16 + dice() % 10)); };
    const OffloadHeader header{static_cast<uint8_t>(dice()),
                               static_cast<uint8_t>(dice() % 6),
                               small(),
                               small(),
                               small(),
                               small()};
    const auto cut = segments_of(header, frame);
    EXPECT_LE(cut.size(), frame.size() / std::max<size_t>(header.segment_size, 1) + 1);
  }
}

TEST(Segmentation, TheVectorChecksumAgreesWithThePlainOne) {
  std::mt19937 dice(2);
  for (size_t size = 0; size < 300; ++size) {
    Bytes bytes(size, UINT8_MAX);
    if (size % 3 != 0) std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(dice()); });
    EXPECT_EQ(Checksum().add_long(bytes).value(), Checksum().add(bytes).value());
  }
}

}  // namespace
}  // namespace nimbus
