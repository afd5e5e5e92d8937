#include "evpn/attributes.h"

namespace nimbus::evpn {
namespace {

bool is_as_path(ByteView value) {
  Reader in(value);
  while (!in.done()) {
    const uint8_t segment_type = in.u8();
    const size_t count = in.u8();
    if (segment_type < 1 || segment_type > 4 || count == 0) return false;
    in.take(count * 4);
  }
  return in.ok();
}

// RFC 7606 §3(c) and §7. Attributes for which it says "discard" are simply never read.
bool is_well_formed(uint8_t type, const Attribute& attribute) {
  const int kind = attribute.flags & (optional | transitive);
  const size_t size = attribute.value.size();
  const auto is_list_of = [&](size_t item) { return size > 0 && size % item == 0; };
  switch (type) {
    case origin:
      return kind == transitive && size == 1 && attribute.value[0] <= 2;
    case as_path:
      return kind == transitive && is_as_path(attribute.value);
    case local_preference:
      return kind == transitive && size == 4;
    case multi_exit_discriminator:
    case originator_id:
      return kind == optional && size == 4;
    case cluster_list:
      return kind == optional && is_list_of(4);
    case communities:
      return kind == (optional | transitive) && is_list_of(4);
    case extended_communities:
      return kind == (optional | transitive) && is_list_of(8);
    case mp_reach:
    case mp_unreach:
      return kind == optional;
    default:
      return true;
  }
}

}  // namespace

std::string find_error(const Attributes& attributes, bool announces) {
  for (const auto& [type, attribute] : attributes)
    if (!is_well_formed(type, attribute)) return fmt::format("attribute {} is malformed", type);
  if (announces && !(attributes.contains(origin) && attributes.contains(as_path)))
    return "ORIGIN or AS_PATH is missing";
  return {};
}

Parsed<Attributes> split_attributes(Reader in, std::string& error) {
  Attributes attributes;
  while (!in.done()) {
    const uint8_t flags = in.u8();
    const uint8_t type = in.u8();
    const ByteView value = in.take((flags & long_length) != 0 ? in.u16() : in.u8());
    const bool carries_routes = type == mp_reach || type == mp_unreach;
    if (!in.ok()) {
      // Withdrawing needs the routes, and they may be in the part that cannot be read (§3(j)).
      if (carries_routes || !(attributes.contains(mp_reach) || attributes.contains(mp_unreach)))
        return notify(Notification::update, 1, "an attribute overruns the UPDATE");
      error = "an attribute overruns the UPDATE";
    } else if (!attributes.try_emplace(type, flags, value).second && carries_routes) {
      return notify(Notification::update, 1, "an UPDATE has two lists of routes");  // §3(g)
    }
  }
  return attributes;
}

Bytes attribute(uint8_t flags, AttributeType type, ByteView value) {
  return Writer().u8(flags | long_length).u8(type).u16(value.size()).bytes(value).take();
}

Bytes update_with(ByteView attributes, ByteView routes) {
  return encode(MessageType::update,
                Writer().u16(0).u16(attributes.size()).bytes(attributes).bytes(routes));
}

}  // namespace nimbus::evpn
