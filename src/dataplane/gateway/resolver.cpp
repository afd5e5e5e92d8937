#include "dataplane/gateway/resolver.h"

#include "net/dns.h"

namespace nimbus::dataplane {
namespace {

Bytes reply_to(const dns::Query& query, const Names::Host* host) {
  const bool is_reverse = dns::address_named(query.name()).has_value();
  if (host == nullptr)
    return query.reply(is_reverse || query.name().ends_with(".internal") ? dns::Code::no_such_name
                                                                         : dns::Code::refused);
  std::vector<std::pair<dns::Type, Bytes>> records;
  if (is_reverse && query.asks_for(dns::Type::ptr))
    records.emplace_back(dns::Type::ptr, dns::encode_name(host->name + "." + *host->domain));
  for (const Ip& address : host->addresses)
    if (const auto type = address.is_v4() ? dns::Type::a : dns::Type::aaaa;
        !is_reverse && query.asks_for(type))
      records.emplace_back(type, address.bytes());
  return query.reply(dns::Code::no_error, records);
}

}  // namespace

Answer answer_name_query(const Attachment& attachment, const Datagram& request) {
  if (attachment.names.empty()) return drop(Drop::not_for_gateway);
  Reader in(request.payload);
  const auto udp = in.read<UdpHeader>();
  const auto query = dns::Query::parse(in.rest());
  if (!query) return drop(Drop::malformed);
  return udp_packet({request.addressing.destination, request.addressing.source}, dns::port,
                    udp.source_port, reply_to(*query, attachment.find_name(query->name())));
}

}  // namespace nimbus::dataplane
