#include "dataplane/flows/flows.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration sweep_step = 1ms;
constexpr Duration sweep_period = 4s;
constexpr size_t least_sweep = 16;

// A flow that is cut stays this long, so that a reply in flight cannot open it from the other end.
constexpr Seconds quarantine = 10;

// Whether the addresses that it uses are still the attachment's, and still used in that way.
bool has_its_addresses(const Flow& flow, const Attachment& attachment) {
  const config::Interface& interface = *attachment.interface;
  const Ip local = unmapped(flow.key.local);
  if (!interface.owns(local) && !interface.may_announce(local)) return false;
  if (flow.via_internet && public_face(attachment, local) != flow.translation) return false;
  if (flow.translation == Translation::one_to_one)
    return flow.outer.address == interface.public_address && interface.is_own_address(local);
  return flow.translation == Translation::none ||
         interface.find_nat_block(flow.outer.address, flow.outer.port.value()) != nullptr;
}

PrefixTable<Vni> peers_of(const Attachment& attachment) {
  std::map<Prefix, Vni> peers;
  if (attachment)
    for (const config::Peer& peer : attachment.vpc->config.peers)
      for (const Prefix& prefix : peer.imports) peers[prefix] = peer.vni;
  return PrefixTable(peers);
}

// Otherwise the next VPC to have its remote address would find the flow open.
bool has_its_peering(const Flow& flow, const Attachment& attachment,
                     const PrefixTable<Vni>* before) {
  const Ip remote = unmapped(flow.key.remote);
  const config::Peer* peering = attachment.vpc->peering_of(attachment.vpc->routes.find(remote));
  if (peering != nullptr && !any_contains(peering->exports, Prefix::host(unmapped(flow.key.local))))
    return false;
  if (before == nullptr) return true;
  const Vni* earlier = before->find(remote);
  return peering != nullptr ? earlier != nullptr && *earlier == peering->vni : earlier == nullptr;
}

}  // namespace

std::optional<Translation> public_face(const Attachment& attachment, const Ip& local) {
  const config::Interface& interface = *attachment.interface;
  if (attachment.vpc->config.public_services) {
    if (local.is_v4() && interface.public_address && interface.is_own_address(local))
      return Translation::one_to_one;
    for (const Prefix& prefix : interface.public_prefixes)
      if (prefix.contains(local)) return Translation::none;
    if (const auto* shared = attachment.find_shared(local); shared != nullptr && shared->is_public)
      return Translation::none;
  }
  if (local.is_v4() && interface.nat) return Translation::shared;
  return std::nullopt;
}

Opening opening_of(const FlowKey& key, Direction opened, bool via_internet) {
  const Be16 port = opened == Direction::egress ? key.remote_port : key.local_port;
  return {opened,       via_internet, unmapped(key.remote),
          key.protocol, port.value(), unmapped(key.local)};
}

void judge_again(Flow& flow, const Firewall& firewall, Seconds now) {
  const bool was_cut = std::exchange(flow.cut, firewall.judge(opening_of(flow)).verdict.dropped());
  if (flow.cut) flow.expires = std::min(flow.expires, now + quarantine);
  if (was_cut && !flow.cut) flow.expires = now + flow.lifetime();
}

Flows::Flows(const FlowStore& store, const config::Platform& platform, unsigned worker,
             FlowPreview* preview)
    : store_(store),
      worker_(worker),
      workers_(platform.workers),
      table_(store.shard(worker), platform, preview),
      log_(store.log(worker)) {
  if (preview == nullptr) return;
  last_sweep_ = Clock::now();  // The other process has kept up, so no whole sweep is due.
  std::vector<uint32_t>& positions = previewed_nat_.emplace();
  for (uint32_t position = 0; position < preview->notes.size(); ++position)
    if (preview->notes[position].holds_nat_port) positions.push_back(position);
}

void Flows::adopt(const Tables& tables, Seconds now) {
  if (std::exchange(adopted_, tables.serial) == tables.serial) return;
  is_logging_ = tables.log_interval != 0;
  size_t vlans = 0;
  for (const Attachment& attachment : tables.attachments) {
    if (attachment.vlan != 0 && attachment.firewall != nullptr) ++vlans;
    if (addressing_[index(attachment.port)] != attachment.addressing) readdress(attachment, now);
  }
  table_.reserve_for_vlans(vlans);
  previewed_nat_.reset();
}

// This allocates, and reads every record; but it is rare.
void Flows::readdress(const Attachment& attachment, Seconds now) {
  const PortId port = attachment.port;
  const bool is_first = !std::exchange(addressing_[index(port)], attachment.addressing);
  const PrefixTable<Vni> peers_before = std::exchange(peers_[index(port)], peers_of(attachment));
  PinnedPorts& pinned = store_.pinned_ports(port);
  const bool has_nat = attachment && attachment.interface->nat;
  Nat& nat = nat_[index(port)] = {
      {pinned, port, has_nat ? attachment.interface->nat->ports.size() : 0, worker_, workers_}};
  for (size_t i = 0; has_nat && i < nat_protocols.size(); ++i)
    nat.ports[i] = std::make_unique<NatPorts>(*attachment.interface, table_, nat.workers);
  if (nat.workers.is_at_home()) pinned.begin_recount();

  const bool is_same = attachment.firewall && table_.identity(port) == attachment.identity;
  const auto keep_or_erase = [&](Flow& flow) {
    if (!flow.live || flow.key.port != port) return;
    if (!is_same || !has_its_addresses(flow, attachment) ||
        !has_its_peering(flow, attachment, is_first ? nullptr : &peers_before) ||
        !take_up_nat_port(flow))
      erase(flow, now);
  };
  if (previewed_nat_ && is_same)
    for (const uint32_t position : *previewed_nat_) keep_or_erase(table_.records()[position]);
  else if (table_.count(port) > 0)
    std::ranges::for_each(table_.records(), keep_or_erase);
  table_.identity(port) = attachment.identity;
  if (nat.workers.is_at_home()) pinned.end_recount();
}

void Flows::sweep(const Tables& tables, Instant now) {
  const std::span<Flow> records = table_.records();
  if (now - last_sweep_ >= sweep_step) {
    const Duration elapsed = std::min(now - std::exchange(last_sweep_, now), sweep_period);
    const size_t share = records.size() * static_cast<size_t>(elapsed / 1us) / (sweep_period / 1us);
    sweep_due_ = std::min(sweep_due_ + share + least_sweep, records.size());
  }
  if (sweep_due_ == 0) return;
  const Seconds second = whole_seconds(now);
  // A larger table needs larger steps, to keep up between a busy worker's bursts.
  const size_t step = std::min(sweep_due_, least_sweep + records.size() / 32'768);
  for (const size_t end = sweep_due_ - step; sweep_due_ > end; --sweep_due_) {
    if (++sweep_position_ >= records.size()) sweep_position_ = 0;
    Flow& flow = records[sweep_position_];
    if (!flow.live) continue;
    const Firewall& firewall = *tables.attachment(flow.key.port).firewall;
    if (flow.expires < second || flow.expires - second > TcpState::longest_lifetime) {
      close(flow, second);
      continue;
    }
    if (flow.revision != firewall.revision()) review(flow, firewall, second);
    if (is_logging_)
      log_.add_if_due(flow, table_.position_of(flow), table_.identity(flow.key.port),
                      tables.log_interval, second);
  }
}

bool Flows::take_up_nat_port(const Flow& flow) {
  if (flow.translation != Translation::shared) return true;
  NatPorts* ports = nat_ports_of(flow);
  if (ports == nullptr || !ports->may_hold(flow)) return false;
  ports->hold(flow);
  return true;
}

Flow& Flows::open(const Flow& flow) {
  Flow& record = table_.insert(flow);
  if (record.translation == Translation::shared) nat_ports_of(record)->hold(record);
  return record;
}

void Flows::close(Flow& flow, Seconds now) {
  if (flow.translation == Translation::shared) nat_ports_of(flow)->release(flow);
  erase(flow, now);
}

void Flows::erase(Flow& flow, Seconds now) {
  if (is_logging_)
    log_.add_end(flow, table_.position_of(flow), table_.identity(flow.key.port), now);
  table_.erase(flow);
}

}  // namespace nimbus::dataplane
