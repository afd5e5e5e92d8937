#include "speaker/unicast_session.h"

#include "config/boot.h"
#include "evpn/attributes.h"

namespace nimbus::speaker {
namespace {

using evpn::Notification;
using evpn::Parsed;

constexpr Duration time_to_send_routes = 30s;
constexpr Duration longest_restart = 5min;

struct Update {
  std::vector<Prefix> announced;
  std::vector<Prefix> withdrawn;
  std::optional<Family> end_of_rib;
};

bool read_prefixes(Reader in, Family family, std::vector<Prefix>& prefixes) {
  while (!in.done()) {
    const unsigned length = in.u8();
    if (length > bits_in(family)) return false;
    Ip6 address;
    std::ranges::copy(in.take((length + 7) / 8), address.bytes.begin());
    prefixes.emplace_back(family == Family::v4 ? Ip(Reader(address.bytes).read<Ip4>()) : address,
                          length);
  }
  return in.ok();
}

bool read_multiprotocol(uint8_t type, Reader in, Update& update) {
  const uint16_t afi = in.u16();
  const auto family = evpn::unicast_family(afi, in.u8());
  if (!family) return in.ok();
  if (type == evpn::mp_unreach) {
    if (in.done()) update.end_of_rib = family;
    return read_prefixes(in, *family, update.withdrawn);
  }
  in.take(size_t{in.u8()} + 1);  // The next hop, and a reserved byte.
  return read_prefixes(in, *family, update.announced);
}

Parsed<Update> parse_update(ByteView body) {
  Reader in(body);
  const Reader withdrawn(in.take(in.u16()));
  const Reader attribute_bytes(in.take(in.u16()));
  std::string error;
  const auto attributes = evpn::split_attributes(attribute_bytes, error);
  if (!attributes) return tl::unexpected(attributes.error());

  Update update;
  if (body.size() == 4) update.end_of_rib = Family::v4;  // RFC 4724 §2
  bool is_sound = read_prefixes(withdrawn, Family::v4, update.withdrawn) &&
                  read_prefixes(in, Family::v4, update.announced);
  for (const auto& [type, attribute] : *attributes)
    if (type == evpn::mp_reach || type == evpn::mp_unreach)
      is_sound &= read_multiprotocol(type, Reader(attribute.value), update);
  if (!is_sound) return evpn::notify(Notification::update, 10, "an UPDATE's routes are malformed");
  if (!error.empty() || !find_error(*attributes, !update.announced.empty()).empty())
    std::ranges::move(std::exchange(update.announced, {}), std::back_inserter(update.withdrawn));
  return update;
}

Bytes encode_prefix(const Prefix& prefix) {
  return Writer().u8(prefix.length()).bytes(prefix.significant_bytes()).take();
}

Bytes encode_route(const Prefix& prefix, const Ip& gateway, uint32_t asn) {
  using namespace evpn;
  constexpr uint8_t as_sequence = 2;
  Writer attributes;
  attributes.bytes(attribute(transitive, origin, Writer().u8(0)));
  attributes.bytes(attribute(transitive, as_path, Writer().u8(as_sequence).u8(1).u32(asn)));
  if (prefix.is_v4())
    return update_with(attributes.bytes(attribute(transitive, next_hop, gateway.bytes())),
                       encode_prefix(prefix));
  Writer reach;
  reach.u16(afi_of(Family::v6)).u8(safi_unicast).u8(sizeof(Ip6)).put(gateway.v6()).u8(0);
  return update_with(
      attributes.bytes(attribute(optional, mp_reach, reach.bytes(encode_prefix(prefix)))));
}

// With no routes, it marks the end of that family's.
Bytes encode_withdrawals(Family family, ByteView routes) {
  using namespace evpn;
  if (family == Family::v4)
    return encode(MessageType::update, Writer().u16(routes.size()).bytes(routes).u16(0));
  return update_with(
      attribute(optional, mp_unreach, Writer().u16(afi_of(family)).u8(safi_unicast).bytes(routes)));
}

const Ip* gateway_for(Family family, const config::speaker::Link& link) {
  const auto found = std::ranges::find(link.gateways, family, &Ip::family);
  return found == link.gateways.end() ? nullptr : &*found;
}

evpn::Open open_for(const config::speaker::Link& link) {
  const Ip* v4 = gateway_for(Family::v4, link);
  return {.asn = link.bgp.asn,
          .router_id = v4 != nullptr ? v4->v4() : config::boot::server,
          .speaks_evpn = false,
          .unicast = {Family::v4, Family::v6}};
}

}  // namespace

UnicastSession::UnicastSession(const config::speaker::Link& link, Instant now)
    : StateMachine(open_for(link), now), link_(link) {}

Parsed<void> UnicastSession::accept(const evpn::Open& open) {
  const config::Bgp& bgp = link_.bgp;
  if (open.asn == bgp.asn || open.asn == 0)
    return evpn::notify(Notification::open, 2,
                        fmt::format("the peer's AS must be neither 0 nor {}", bgp.asn));
  if (open.asn != bgp.peer_asn.value_or(open.asn))
    return evpn::notify(Notification::open, 2,
                        fmt::format("the peer's AS is {}, not {}", open.asn, *bgp.peer_asn));
  if (open.router_id == Ip4{})
    return evpn::notify(Notification::open, 3, "the peer's router id is zero");
  if (!open.four_byte_asns)
    return evpn::notify(Notification::open, 7, "the peer lacks four-byte AS numbers");
  families_ = open.unicast.empty() ? std::set{Family::v4} : open.unicast;
  restart_time_ = std::min<Duration>(std::chrono::seconds(open.restart_seconds), longest_restart);
  return {};
}

void UnicastSession::begin(Instant now) {
  established_at_ = now;
  follow_link();
  for (const Family family : families_) send(encode_withdrawals(family, {}));
}

void UnicastSession::send_all_routes() {
  sent_.clear();
  follow_link();
}

void UnicastSession::follow_link() {
  if (!established()) return;
  std::set<Prefix> before = std::exchange(sent_, {});
  for (const Prefix& prefix : link_.bgp.exports) {
    const Ip* gateway = gateway_for(prefix.family(), link_);
    if (!link_.is_usable || gateway == nullptr || !families_.contains(prefix.family())) continue;
    if (sent_.insert(prefix).second && before.erase(prefix) == 0)
      send(encode_route(prefix, *gateway, link_.bgp.asn));
  }
  for (const Prefix& prefix : before)
    send(encode_withdrawals(prefix.family(), encode_prefix(prefix)));
}

Parsed<void> UnicastSession::take_update(ByteView body, Instant /*now*/) {
  const auto update = parse_update(body);
  if (!update) return tl::unexpected(update.error());
  if (update->end_of_rib) ended_families_.insert(*update->end_of_rib);
  for (const Prefix& prefix : update->withdrawn) routes_.erase(prefix);
  for (const Prefix& prefix : update->announced) {
    if (any_contains(link_.bgp.imports, prefix))
      routes_.insert(prefix);
    else
      ++refused_;
  }
  has_exceeded_limit_ = routes_.size() > link_.bgp.max_routes;
  if (!has_exceeded_limit_) return {};
  return evpn::notify(Notification::cease, 1,  // RFC 4486 §4
                      fmt::format("the peer announced more than {} routes", link_.bgp.max_routes));
}

bool UnicastSession::is_complete(Instant now) const {
  return established_at_ && (std::ranges::includes(ended_families_, families_) ||
                             now >= *established_at_ + time_to_send_routes);
}

}  // namespace nimbus::speaker
