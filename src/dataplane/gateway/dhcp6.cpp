#include "dataplane/gateway/dhcp6.h"

#include "dataplane/gateway/boot.h"

namespace nimbus::dataplane::dhcp6 {
namespace {

// These bound a reply, which repeats the client's id and each of its associations.
constexpr size_t longest_id = 130;  // RFC 8415 §11.1
constexpr size_t max_associations = 4;
constexpr size_t max_addresses = 4;

std::optional<std::vector<Option>> read_options(Reader in) {
  std::vector<Option> options;
  while (!in.done()) {
    const uint16_t code = in.u16();
    options.push_back({code, Writer().bytes(in.take(in.u16())).take()});
  }
  if (!in.ok()) return std::nullopt;
  return options;
}

Bytes encode_option(uint16_t code, ByteView value) {
  return Writer().u16(code).u16(value.size()).bytes(value).take();
}

Option status(Status code) { return {status_code, Writer().u16(code).take()}; }

// DUID-LL (RFC 8415 §11.4).
Bytes own_id() { return Writer().u16(3).u16(1).put(config::gateway_mac).take(); }

Option refusal(const Association& asked) {
  const Option why = status(asked.kind == ia_pd ? no_prefixes : no_addresses);
  return {asked.kind,
          Writer().u32(asked.id).u32(0).u32(0).bytes(encode_option(why.code, why.value)).take()};
}

// Any other address that the client holds comes back with no lifetime left (§18.3.4).
Option grant(const Association& asked, const Ip& address, uint32_t seconds, bool revoke_others) {
  const auto lease = [](const Ip& leased, uint32_t lifetime) {
    return encode_option(ia_address, Writer().put(leased.v6()).u32(lifetime).u32(lifetime));
  };
  Writer value;
  value.u32(asked.id).u32(seconds / 2).u32(seconds - seconds / 5).bytes(lease(address, seconds));
  for (const Ip& held : asked.addresses)
    if (revoke_others && held != address) value.bytes(lease(held, 0));
  return {ia_na, value.take()};
}

void add_leases(Message& reply, const Link& link, Type asked_by,
                const std::vector<Association>& associations) {
  const config::HostAddress* host = link.interface.address(Family::v6);
  const bool extending = asked_by == Type::renew || asked_by == Type::rebind;
  for (const Association& asked : associations) {
    if (asked.kind == ia_na && host != nullptr)
      reply.options.push_back(
          grant(asked, std::exchange(host, nullptr)->address, link.vpc.lease_seconds, extending));
    else
      reply.options.push_back(refusal(asked));
  }
}

void add_settings(Message& reply, const Link& link) {
  for (Option option :
       {Option{dns_servers, link.dns_servers(Family::v6)}, Option{domain_list, link.search_list()}})
    if (!option.value.empty()) reply.options.push_back(std::move(option));
}

// GRUB takes over the firmware's lease, and then has a route to nothing but that address's /64.
Ip boot_server_for(const Link& link, const Message& request) {
  const config::HostAddress* host = link.interface.address(Family::v6);
  const bool is_leased = host != nullptr && request.find(ia_na) != nullptr;
  return is_leased ? host->gateway : Ip(config::gateway_link_local);
}

void add_boot_file(Message& reply, const Link& link, const Message& request) {
  constexpr uint32_t intel = 343;  // The enterprise number that UEFI uses.
  constexpr std::string_view http_client = "HTTPClient";
  const auto asked = [&](Code code) {
    return request.find(code) != nullptr ? ByteView(*request.find(code)) : ByteView();
  };
  const BootFirmware firmware{asked(architecture), asked(user_class), asked(vendor_class)};
  const std::string url = firmware.boot_file(boot_server_for(link, request));
  if (url.empty()) return;
  reply.options.push_back({boot_file_url, {url.begin(), url.end()}});
  if (!firmware.uses_http()) return;
  const Bytes name(http_client.begin(), http_client.end());
  reply.options.push_back({vendor_class, Writer().u32(intel).u16(name.size()).bytes(name).take()});
}

// §18.3.3: with no address to judge, there is no reply.
std::optional<Status> confirmation(const Link& link, const std::vector<Association>& associations) {
  const config::HostAddress* host = link.interface.address(Family::v6);
  std::optional<Status> verdict;
  for (const Association& association : associations) {
    for (const Ip& address : association.addresses) {
      if (host == nullptr || address != host->address) return not_on_link;
      verdict = success;
    }
  }
  return verdict;
}

// §16: which messages must name a server, and which must not.
bool is_for_us(const Message& request) {
  const Bytes* named = request.find(server_id);
  switch (request.type) {
    case Type::solicit:
    case Type::confirm:
    case Type::rebind:
      return named == nullptr;
    case Type::request:
    case Type::renew:
    case Type::release:
    case Type::decline:
      return named != nullptr && *named == own_id();
    case Type::information_request:
      return named == nullptr || *named == own_id();
    default:
      return false;
  }
}

}  // namespace

std::optional<Message> Message::parse(ByteView bytes) {
  Reader in(bytes);
  Message message{.type = in.read<Type>(), .transaction = in.u24()};
  auto options = read_options(in);
  if (!options) return std::nullopt;
  message.options = std::move(*options);
  return message;
}

Bytes Message::encode() const {
  Writer out;
  out.put(type).u24(transaction);
  for (const Option& option : options) out.bytes(encode_option(option.code, option.value));
  return out.take();
}

const Bytes* Message::find(Code code) const {
  const auto found = std::ranges::find(options, code, &Option::code);
  return found == options.end() ? nullptr : &found->value;
}

std::optional<std::vector<Association>> Message::associations() const {
  std::vector<Association> found;
  for (const Option& option : options) {
    if (option.code != ia_na && option.code != ia_pd) continue;
    Reader in(option.value);
    Association association{.kind = Code{option.code}, .id = in.u32()};
    in.take(8);  // The client's wishes for T1 and T2.
    const auto inner = read_options(in);
    if (!inner) return std::nullopt;
    for (const Option& lease : *inner) {
      if (lease.code != ia_address) continue;
      if (lease.value.size() < sizeof(Ip6) + 8) return std::nullopt;
      if (association.addresses.size() < max_addresses)
        association.addresses.emplace_back(Reader(lease.value).read<Ip6>());
    }
    if (found.size() < max_associations) found.push_back(std::move(association));
  }
  return found;
}

Answer answer(const Link& link, ByteView request_bytes) {
  const auto request = Message::parse(request_bytes);
  if (!request) return drop(Drop::malformed);
  if (!is_for_us(*request)) return drop(Drop::not_for_gateway);
  const auto associations = request->associations();
  const Bytes* client = request->find(client_id);
  const bool identified =
      client != nullptr ? client->size() <= longest_id : request->type == Type::information_request;
  if (!associations || !identified) return drop(Drop::malformed);

  Message reply{Type::reply, request->transaction, {{server_id, own_id()}}};
  if (client != nullptr) reply.options.push_back({client_id, *client});
  switch (request->type) {
    case Type::solicit:
      if (request->find(rapid_commit) != nullptr) {
        reply.options.push_back({rapid_commit});
      } else {
        reply.type = Type::advertise;
        reply.options.push_back({preference, {255}});  // There is no other server to wait for.
      }
      [[fallthrough]];
    case Type::request:
    case Type::renew:
    case Type::rebind:
      add_leases(reply, link, request->type, *associations);
      [[fallthrough]];
    case Type::information_request:
      add_settings(reply, link);
      if (link.interface.boots) add_boot_file(reply, link, *request);
      break;
    case Type::confirm:
      if (const auto verdict = confirmation(link, *associations))
        reply.options.push_back(status(*verdict));
      else
        return Bytes();
      break;
    default:  // Release and Decline: the address stays the host's for as long as it is attached.
      reply.options.push_back(status(success));
  }
  return reply.encode();
}

}  // namespace nimbus::dataplane::dhcp6
