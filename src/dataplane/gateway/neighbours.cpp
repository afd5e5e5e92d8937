#include "dataplane/gateway/neighbours.h"

namespace nimbus::dataplane {

std::vector<Bytes> Neighbours::learn(const Neighbour& neighbour, Mac mac, Instant now) {
  Entries& entries = ports_[neighbour.port];
  if (entries.size() >= max_per_port && !entries.contains(neighbour.address)) return {};
  Entry& entry = entries[neighbour.address];
  changed_ |= entry.mac != mac;
  return std::exchange(entry, {.mac = mac, .next_probe = now + trusted_for}).waiting;
}

bool Neighbours::hold(const Neighbour& neighbour, ByteView packet) {
  constexpr size_t max_waiting = 4;
  Entries& entries = ports_[neighbour.port];
  if (!entries.contains(neighbour.address)) {
    const auto sought = std::ranges::count_if(entries, [](auto& item) { return !item.second.mac; });
    if (entries.size() >= max_per_port || std::cmp_greater_equal(sought, max_sought_per_port))
      return false;
  }
  std::vector<Bytes>& waiting = entries[neighbour.address].waiting;
  if (waiting.size() >= max_waiting) return false;
  waiting.emplace_back(packet.begin(), packet.end());
  return true;
}

std::optional<Mac> Neighbours::find(const Neighbour& neighbour) const {
  const auto entries = ports_.find(neighbour.port);
  if (entries == ports_.end()) return std::nullopt;
  const auto entry = entries->second.find(neighbour.address);
  return entry == entries->second.end() ? std::nullopt : entry->second.mac;
}

Neighbours::Due Neighbours::tick(Instant now) {
  Due due;
  for (auto& [port, entries] : ports_) {
    for (auto item = entries.begin(); item != entries.end();) {
      Entry& entry = item->second;
      if (now >= entry.next_probe && entry.probes == max_probes) {
        changed_ |= entry.mac.has_value();
        due.lost_packets.insert(due.lost_packets.end(), entry.waiting.size(), port);
        item = entries.erase(item);
        continue;
      }
      if (now >= entry.next_probe) {
        ++entry.probes;
        entry.next_probe = now + probe_interval;
        due.to_probe.push_back({port, item->first});
      }
      ++item;
    }
  }
  return due;
}

void Neighbours::forget(PortId port) { changed_ |= ports_.erase(port) > 0; }

std::optional<NeighbourTable> Neighbours::take_table() {
  if (!std::exchange(changed_, false)) return std::nullopt;
  NeighbourTable table;
  for (const auto& [port, entries] : ports_)
    for (const auto& [address, entry] : entries)
      if (entry.mac) table[{port, address}] = *entry.mac;
  return table;
}

}  // namespace nimbus::dataplane
