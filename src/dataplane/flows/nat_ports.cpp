#include "dataplane/flows/nat_ports.h"

namespace nimbus::dataplane {
namespace {

// With 97% of the ports in use towards one remote end, one SYN in 2,400 finds none.
constexpr uint64_t max_ports_tried = 256;

bool has_ended(const Flow& flow, Seconds now) {
  return flow.expires < now ||
         (flow.key.protocol == Protocol::tcp && flow.tcp.phase() >= TcpState::Phase::time_wait);
}

size_t pick(uint64_t hash, size_t count) { return (hash >> 32) * count >> 32; }

}  // namespace

NatPorts::NatPorts(const config::Interface& interface, const FlowTable& table,
                   const NatWorkers& workers)
    : table_(table),
      workers_(workers),
      owners_(interface.nat_port_count()),
      guests_(table.capacity()) {
  ours_.reserve(interface.nat_port_count());  // The blocks' spans point into it.
  for (const config::NatBlock& range : interface.nat_blocks()) {
    const auto first_slot = static_cast<uint32_t>(slots_.size());
    const size_t first_of_ours = ours_.size();
    slots_.resize(slots_.size() + range.ports.size(),
                  {.block = static_cast<uint8_t>(blocks_.size())});
    for (uint32_t nth = 0; nth < range.ports.size(); ++nth)
      if (workers.is_ours(be16(range.ports.first + nth))) ours_.push_back(first_slot + nth);
    blocks_.push_back({range, first_slot, std::span(ours_).subspan(first_of_ours)});
  }
  open_blocks_ = blocks_.size() - (interface.is_nat_draining ? 1 : 0);
  ours_open_ = ours_.size() - (interface.is_nat_draining ? blocks_.back().ours.size() : 0);
}

Endpoint NatPorts::outer_of(uint32_t slot) const {
  const Block& block = blocks_[slots_[slot].block];
  return {block.range.address, be16(block.range.ports.first + slot - block.first_slot)};
}

uint64_t NatPorts::guest_hash(uint32_t slot, const FlowKey& key) const {
  return table_.secret().hash(
      std::array<uint32_t, 3>{slot, low_bytes(key.remote).number(), key.remote_port.value()});
}

Flow* NatPorts::find_guest(uint32_t slot, const FlowKey& key) const {
  const std::span<Flow> records = table_.records();
  const auto position = guests_.find(guest_hash(slot, key), [&](uint32_t at) {
    const Flow& flow = records[at];
    return flow.key.remote == key.remote && flow.key.remote_port == key.remote_port &&
           flow.outer == outer_of(slot);
  });
  return position ? &records[*position] : nullptr;
}

Flow* NatPorts::user_of(uint32_t slot, FlowKey key) const {
  if (Flow* guest = guest_of(slot, key)) return guest;
  if (slots_[slot].flows == 0) return nullptr;
  key.local = mapped(slots_[slot].owner.address);
  key.local_port = slots_[slot].owner.port;
  Flow* flow = table_.find(key, table_.hash(key));
  const bool is_here =
      flow != nullptr && flow->translation == Translation::shared && flow->outer == outer_of(slot);
  return is_here ? flow : nullptr;
}

std::optional<uint32_t> NatPorts::own_slot(const FlowKey& key, uint64_t hash) const {
  const Endpoint local{low_bytes(key.local), key.local_port};
  return owners_.find(hash, [&](uint32_t slot) {
    return slots_[slot].owner == local && slots_[slot].block < open_blocks_ &&
           guest_of(slot, key) == nullptr;
  });
}

// From the earliest block that has one, so that the later ones empty when the load falls.
std::optional<uint32_t> NatPorts::free_slot(uint64_t hash) const {
  const auto is_free = [&](uint32_t slot) {
    return slots_[slot].is_free() && workers_.may_give_out(outer_of(slot).port);
  };
  for (const Block& block : std::span(blocks_).first(open_blocks_)) {
    if (block.ours_in_use == block.ours.size()) continue;
    const size_t start = pick(hash, block.ours.size());
    for (const std::span part : {block.ours.subspan(start), block.ours.first(start)})
      if (const auto found = std::ranges::find_if(part, is_free); found != part.end())
        return *found;
  }
  return std::nullopt;
}

std::optional<NatPorts::Choice> NatPorts::slot_to_share(const FlowKey& key, Seconds now) const {
  const uint64_t hash = table_.hash(key);
  for (uint64_t attempt = 0; attempt < max_ports_tried && ours_open_ > 0; ++attempt) {
    const uint32_t slot = ours_[pick(table_.secret().hash(std::array{hash, attempt}), ours_open_)];
    const Endpoint outer = outer_of(slot);
    if (!workers_.may_give_out(outer.port)) continue;
    if (Flow* user = user_of(slot, key); user == nullptr || has_ended(*user, now))
      return Choice{outer, user};
  }
  return std::nullopt;
}

std::optional<NatPorts::Choice> NatPorts::choose(const FlowKey& key, Seconds now) const {
  const uint64_t hash = table_.secret().hash(Endpoint{low_bytes(key.local), key.local_port});
  auto slot = own_slot(key, hash);
  if (!slot) slot = free_slot(hash);
  return slot ? Choice{outer_of(*slot)} : slot_to_share(key, now);
}

bool NatPorts::may_hold(const Flow& record) const {
  const auto slot = slot_of(record.outer);
  if (!slot || !workers_.may_have(record)) return false;
  const Flow* user = user_of(*slot, record.key);
  return user == nullptr || user == &record;
}

void NatPorts::count(uint32_t slot, bool is_in_use) {
  Block& block = blocks_[slots_[slot].block];
  const auto change = [&](size_t& counter) { counter = is_in_use ? counter + 1 : counter - 1; };
  change(block.in_use);
  if (workers_.is_ours(outer_of(slot).port)) change(block.ours_in_use);
}

void NatPorts::hold(const Flow& record) {
  const uint32_t position = *slot_of(record.outer);
  Slot& slot = slots_[position];
  if (slot.is_free()) count(position, true);
  if (slot.flows == 0) {
    slot.owner = record.local_end();
    owners_.insert(table_.secret().hash(slot.owner), position);
  }
  if (slot.owner == record.local_end()) {
    ++slot.flows;
  } else {
    ++slot.guests;
    guests_.insert(guest_hash(position, record.key), table_.position_of(record));
  }
  workers_.note_opened(record);
}

void NatPorts::release(const Flow& record) {
  const uint32_t position = *slot_of(record.outer);
  Slot& slot = slots_[position];
  if (guest_of(position, record.key) == &record) {
    --slot.guests;
    guests_.erase(guest_hash(position, record.key), table_.position_of(record));
  } else if (--slot.flows == 0) {
    owners_.erase(table_.secret().hash(slot.owner), position);
  }
  if (slot.is_free()) count(position, false);
  workers_.note_closed(record);
}

}  // namespace nimbus::dataplane
