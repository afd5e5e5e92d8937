#include "dataplane/gateway/dhcp4.h"

#include "dataplane/gateway/boot.h"

namespace nimbus::dataplane::dhcp4 {
namespace {

using Options = std::map<uint8_t, Bytes>;

// The parts of a repeated option are joined (RFC 3396).
bool read_options(ByteView bytes, Options& options) {
  Reader in(bytes);
  while (!in.done()) {
    const uint8_t code = in.u8();
    if (code == end) break;
    if (code == pad) continue;
    for (const uint8_t byte : in.take(in.u8())) options[code].push_back(byte);
  }
  return in.ok();
}

// dhcpcd takes a route that starts at its own gateway for a host route. That is the case for a
// prefix's first host, which therefore gets the prefix as the blocks around its subnet.
std::vector<Prefix> destinations(const Link& link, const config::HostAddress& host) {
  std::vector<Prefix> all;
  for (const Prefix& prefix : link.destinations(Family::v4)) {
    if (host.subnet.contains(prefix)) continue;
    if (prefix.first() != host.gateway) {
      all.push_back(prefix);
      continue;
    }
    for (unsigned length = host.subnet.length(); length > prefix.length(); --length)
      all.emplace_back(Prefix(host.gateway, length).last() + 1, length);
  }
  return all;
}

void add_settings(Options& options, const Link& link, const config::HostAddress& host) {
  const auto add = [&](Option option, Bytes value) {
    if (!value.empty()) options[option] = std::move(value);
  };
  add(subnet_mask, Prefix(broadcast_ip4, host.subnet.length()).first().bytes());
  add(interface_mtu, Writer().u16(link.vpc.mtu).take());
  add(dns_servers, link.dns_servers(Family::v4));
  add(domain_search, link.search_list());
  if (link.interface.primary) {
    add(router, host.gateway.bytes());
    return;
  }
  Writer routes;
  for (const Prefix& prefix : destinations(link, host))
    routes.u8(prefix.length()).bytes(prefix.significant_bytes()).put(host.gateway.v4());
  add(classless_routes, routes.take());
}

void add_lease(Message& reply, uint32_t seconds, Ip4 address) {
  reply.header.your_address = address;
  reply.options[lease_time] = Writer().u32(seconds).take();
  reply.options[renewal_time] = Writer().u32(seconds / 2).take();
  reply.options[rebinding_time] = Writer().u32(seconds - seconds / 8).take();
}

// Naming itself a PXEClient would send the firmware on to port 4011, but UEFI's HTTP boot takes
// only an offer that says HTTPClient.
void add_boot_file(Message& reply, Options asked) {
  constexpr std::string_view http_client = "HTTPClient";
  const BootFirmware firmware{asked[architecture], asked[user_class], asked[vendor_class]};
  const std::string file = firmware.boot_file(config::boot::server);
  if (file.empty()) return;
  std::ranges::copy(file, reply.header.boot_file.begin());
  reply.header.next_server = config::boot::server;
  if (firmware.uses_http()) reply.options[vendor_class] = {http_client.begin(), http_client.end()};
}

// RFC 2131 §4.3.1 to §4.3.5.
Message reply_to(const Message& request, const Link& link, const config::HostAddress& host) {
  const Header& asked = request.header;
  Message reply{.header = {.operation = Header::from_server,
                           .transaction = asked.transaction,
                           .flags = asked.flags,
                           .client_mac = asked.client_mac}};
  reply.options[server_id] = host.gateway.bytes();
  if (request.options.contains(client_id))  // RFC 6842
    reply.options[client_id] = request.options.at(client_id);

  const Ip4 wanted = request.address_in(requested_address).value_or(asked.client_address);
  if (request.type == Type::request && wanted != host.address.v4()) {
    reply.type = Type::nak;
    return reply;
  }
  reply.type = request.type == Type::discover ? Type::offer : Type::ack;
  if (reply.type == Type::ack) reply.header.client_address = asked.client_address;
  if (request.type != Type::inform) add_lease(reply, link.vpc.lease_seconds, host.address.v4());
  add_settings(reply.options, link, host);
  if (link.interface.boots) add_boot_file(reply, request.options);
  return reply;
}

// RFC 2131 §4.1.
Bytes frame_for(const Message& reply, const config::HostAddress& host) {
  const Header& header = reply.header;
  const bool has_address = header.client_address != Ip4{};
  const bool broadcast = reply.type == Type::nak ||
                         (!has_address && (header.flags.value() & Header::wants_broadcast) != 0);
  const Ip4 unicast = has_address ? header.client_address : host.address.v4();
  return ip_frame(broadcast ? broadcast_mac : header.client_mac, config::gateway_mac,
                  udp_packet({host.gateway, broadcast ? broadcast_ip4 : unicast},
                             udp_port::dhcp_server, udp_port::dhcp_client, reply.encode()));
}

}  // namespace

std::optional<Message> Message::parse(ByteView bytes) {
  Reader in(bytes);
  Message message{.header = in.read<Header>()};
  const Header& header = message.header;
  Options& options = message.options;
  if (!in.ok() || header.cookie != Header().cookie || !read_options(in.rest(), options))
    return std::nullopt;
  const uint8_t overloaded = options.contains(overload) ? options[overload].front() : 0;
  if ((overloaded & 1) != 0 && !read_options(header.boot_file, options)) return std::nullopt;
  if ((overloaded & 2) != 0 && !read_options(header.server_name, options)) return std::nullopt;
  const auto type = options.extract(message_type);
  if (!type || type.mapped().size() != 1) return std::nullopt;
  message.type = Type{type.mapped().front()};
  return message;
}

Bytes Message::encode() const {
  constexpr size_t smallest_bootp_message = 300;  // RFC 1542 §2.1
  Writer out;
  out.put(header).u8(message_type).u8(1).put(type);
  for (const auto& [code, value] : options) {
    for (Reader parts(value); !parts.done();) {
      const ByteView part = parts.take(std::min<size_t>(parts.rest().size(), 255));
      out.u8(code).u8(part.size()).bytes(part);
    }
  }
  out.u8(end);
  return out.zeros(smallest_bootp_message - std::min(out.size(), smallest_bootp_message)).take();
}

std::optional<Ip4> Message::address_in(Option option) const {
  const auto found = options.find(option);
  if (found == options.end() || found->second.size() != sizeof(Ip4)) return std::nullopt;
  return Reader(found->second).read<Ip4>();
}

Answer answer(const Link& link, ByteView request_bytes) {
  const auto request = Message::parse(request_bytes);
  if (!request || request->header.operation != Header::from_client) return drop(Drop::malformed);
  if (request->header.client_mac != link.interface.mac) return drop(Drop::wrong_source_mac);
  const config::HostAddress* host = link.interface.address(Family::v4);
  if (host == nullptr || request->header.relay != Ip4{} ||
      request->address_in(server_id).value_or(host->gateway.v4()) != host->gateway.v4())
    return drop(Drop::not_for_gateway);

  switch (request->type) {
    case Type::discover:
    case Type::request:
    case Type::inform:
      return frame_for(reply_to(*request, link, *host), *host);
    case Type::release:
    case Type::decline:
      return Bytes();  // The address stays the host's for as long as it is attached.
    default:
      return drop(Drop::not_for_gateway);
  }
}

}  // namespace nimbus::dataplane::dhcp4
