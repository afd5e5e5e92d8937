// TFTP requests. Each message is a byte that picks the client and the delay, and then the packet.
#include "boot/tftp.h"

#include "target.h"

namespace nimbus::fuzz {
namespace {

void check_tftp_reply(const Bytes& reply, const std::string& file) {
  constexpr uint16_t data = 3;
  constexpr size_t largest_payload = 1232;
  require(reply.size() <= largest_payload, "a reply fits any link");
  Reader in(reply);
  if (Reader(in.take(4)).u16() == data)
    require(file.find(as_text(in.rest())) != std::string::npos, "only the file is served");
}

void run_tftp(ByteView input) {
  static const std::string file = source_file("tests/fuzz/seeds/dpu.yaml").substr(0, 1536);
  static const auto read = [](size_t offset, size_t count) {
    const std::string part = file.substr(offset, count);
    return Bytes(part.begin(), part.end());
  };
  boot::Tftp tftp([](const Ip&, const std::string& name) {
    return name == "loader" ? std::optional(boot::Tftp::File{file.size(), read}) : std::nullopt;
  });
  Instant now;
  for (const Bytes& message : messages_in(input)) {
    const unsigned how = message[0];
    const IpAndPort client{Ip4::from_number(how & 1), static_cast<uint16_t>(how & 2)};
    check_tftp_reply(tftp.answer(client, ByteView(message).subspan(1), now), file);
    now += (how >> 2) * 100ms;
    for (const auto& [late, reply] : tftp.overdue(now)) check_tftp_reply(reply, file);
  }
  for (int repeat = 0; repeat < 5; ++repeat) tftp.overdue(now += 1s);
  require(tftp.overdue(now + 1s).empty(), "a silent client is forgotten");
}

std::vector<Bytes> tftp_seeds() {
  const auto ask = [](std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return Writer().u8(0).u16(1).bytes(as_bytes(words)).take();
  };
  const auto acknowledge = [](size_t block) { return Writer().u8(0).u16(4).u16(block).take(); };
  return {joined({ask("loader octet "), acknowledge(1), acknowledge(2), acknowledge(3)}),
          joined({ask("loader octet tsize 0 blksize 1400 "), acknowledge(0), acknowledge(1)})};
}

}  // namespace

Target tftp_target() { return {{run_tftp, tftp_seeds}}; }

}  // namespace nimbus::fuzz
