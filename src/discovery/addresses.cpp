#include "discovery/addresses.h"

#include <set>

#include "base/text.h"
#include "net/address.h"

namespace nimbus::discovery {
namespace {

std::vector<Target> all_between(const std::string& text, uint64_t first, uint64_t last) {
  if (last < first) fail("the range {} ends before it begins", text);
  if (last - first >= max_addresses) fail("{}: the limit is {} addresses", text, max_addresses);
  std::vector<Target> targets;
  for (uint64_t number = first; number <= last; ++number)
    targets.push_back({Ip4::from_number(static_cast<uint32_t>(number)).text(), true});
  return targets;
}

}  // namespace

std::vector<Target> targets_in_range(const std::string& text) {
  const std::vector<std::string> ends = split(text, '-');
  if (const auto first = Ip4::parse(ends.front()); first && ends.size() == 2) {
    const auto last_byte = parse_number<uint8_t>(ends.back());
    Ip4 last = last_byte ? *first : must(Ip4::parse(ends.back()));
    if (last_byte) last.bytes.back() = *last_byte;
    return all_between(text, first->number(), last.number());
  }
  if (const std::vector<std::string> parts = split(text, '/');
      parts.size() == 2 && Ip4::parse(parts.front()) && !parts.back().empty()) {
    const Prefix prefix = must(Prefix::parse(text));
    const unsigned reserved = prefix.host_bits() > 1 ? 1 : 0;  // The network and its broadcast.
    return all_between(text, uint64_t{prefix.first().v4().number()} + reserved,
                       prefix.last().v4().number() - reserved);
  }
  must(redfish::Address::parse(text));
  return {{std::string(trim(text))}};
}

std::vector<Target> without_repeats(std::vector<Target> targets) {
  std::set<std::string> seen;
  std::erase_if(targets, [&](const Target& target) {
    return !seen.insert(must(redfish::Address::parse(target.address)).url).second;
  });
  if (targets.size() > max_addresses) fail("the limit is {} addresses", max_addresses);
  return targets;
}

}  // namespace nimbus::discovery
