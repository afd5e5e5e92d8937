#include "net/dns.h"

#include "base/text.h"

namespace nimbus::dns {
namespace {

constexpr size_t longest_label = 63;
constexpr size_t longest_name = 253;
constexpr uint16_t internet_class = 1;
constexpr uint32_t time_to_live = 30;

struct Header {
  static constexpr uint16_t is_reply = 0x8000;
  static constexpr uint16_t opcode = 0x7800;
  static constexpr uint16_t authoritative = 0x0400;
  static constexpr uint16_t recursion_desired = 0x0100;
  static constexpr uint16_t recursion_available = 0x0080;

  Be16 id;
  Be16 flags;
  Be16 questions;
  Be16 answers;
  Be16 authorities;
  Be16 additions;
};
static_assert(sizeof(Header) == 12);

// The parts come lowest first.
std::optional<Ip> read_reversed(std::string_view parts, Family family, unsigned bits_in_a_part) {
  Uint128 number = 0;
  for (unsigned shift = 0; shift < bits_in(family); shift += bits_in_a_part) {
    const size_t dot = parts.find('.');
    const auto part = parse_number<unsigned>(parts.substr(0, dot), family == Family::v4 ? 10 : 16);
    if (dot == std::string_view::npos || !part || *part >> bits_in_a_part != 0) return std::nullopt;
    number |= Uint128{*part} << shift;
    parts.remove_prefix(dot + 1);
  }
  const std::string_view zone = family == Family::v4 ? "in-addr.arpa" : "ip6.arpa";
  return parts == zone ? std::optional(Ip(family, number)) : std::nullopt;
}

}  // namespace

std::optional<Query> Query::parse(ByteView message) {
  Reader in(message);
  const auto header = in.read<Header>();
  if ((header.flags.value() & (Header::is_reply | Header::opcode)) != 0 ||
      header.questions != Be16(1))
    return std::nullopt;
  Query query;
  for (size_t size = in.u8(); size > 0; size = in.u8()) {
    if (size > longest_label || query.name_size_ + size > longest_name) return std::nullopt;
    if (query.name_size_ > 0) query.name_[query.name_size_++] = '.';
    for (const uint8_t byte : in.take(size)) {
      if (byte == '.') return std::nullopt;
      query.name_[query.name_size_++] = char(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
  }
  query.type_ = Type{in.u16()};
  if (in.u16() != internet_class || !in.ok()) return std::nullopt;
  query.asked_ = message.first(message.size() - in.rest().size());
  return query;
}

Bytes Query::reply(Code code, const std::vector<std::pair<Type, Bytes>>& records) const {
  constexpr uint16_t name_in_the_question = 0xc000 | sizeof(Header);
  const auto asked = Reader(asked_).read<Header>();
  const unsigned flags = Header::is_reply | (code != Code::refused ? Header::authoritative : 0) |
                         (asked.flags.value() & Header::recursion_desired) |
                         Header::recursion_available | static_cast<unsigned>(code);
  Writer out;
  out.put(Header{asked.id, be16(flags), Be16(1), be16(records.size())});
  out.bytes(asked_.subspan(sizeof(Header)));
  for (const auto& [type, data] : records) {
    out.u16(name_in_the_question).u16(static_cast<size_t>(type)).u16(internet_class);
    out.u32(time_to_live).u16(data.size()).bytes(data);
  }
  return out.take();
}

bool is_name(std::string_view name) {
  return name.size() <= longest_name &&
         std::ranges::all_of(split(name, '.'), [](const auto& label) {
           return is_word(label, "-_") && label.size() <= longest_label;
         });
}

Bytes encode_name(std::string_view name) {
  Writer out;
  for (const std::string& label : split(name, '.'))
    out.u8(label.size()).bytes(Bytes(label.begin(), label.end()));
  return out.u8(0).take();
}

std::optional<Ip> address_named(std::string_view name) {
  if (name.ends_with(".in-addr.arpa")) return read_reversed(name, Family::v4, 8);
  return name.ends_with(".ip6.arpa") ? read_reversed(name, Family::v6, 4) : std::nullopt;
}

}  // namespace nimbus::dns
