#include "controller/addresses/nat_blocks.h"

namespace nimbus::controller {
namespace {

// After this, a block on another address is looked for.
constexpr Duration nat_confirmation_timeout = 30s;

void add_nat_block(config::Interface& interface, const config::NatBlock& block) {
  if (interface.nat)
    interface.extra_nat.push_back(block);
  else
    interface.nat = block;
}

void shrink_nat(api::Dpu::Spec& dpu, config::Interface& interface) {
  if (interface.extra_nat.empty()) return;
  if (interface.is_nat_draining) {
    dpu.withdrawals.push_back({interface.extra_nat.back()});
    interface.extra_nat.pop_back();
  }
  interface.is_nat_draining = !interface.is_nat_draining;
}

}  // namespace

NatBlocks::NatBlocks(const World& world, WallTime now)
    : now_(std::chrono::floor<std::chrono::microseconds>(now)),
      allocator_(world, now),
      holders_(world, now) {
  for (const auto& [dpu, binding] : world.live_bindings_in_scope()) {
    if (world.config_level(dpu.meta.id.name) == 1)
      limited_to_one_.insert(binding.attachment_uid);
    else if (dpu.has_applied(binding.since))  // Or the demand is about other blocks.
      demands_[binding.attachment_uid] =
          value_in(dpu.status.nat_demand, binding.interface().link_name());
  }
}

void NatBlocks::assign(api::Dpu::Spec& dpu, api::Binding& binding, const api::Zone* zone) {
  config::Interface& interface = binding.interface();
  const size_t held = interface.extra_nat.size();
  keep_to_pool(dpu, binding, zone);
  if (interface.nat && limited_to_one_.contains(binding.attachment_uid))
    binding.pending_nat.reset();
  if (zone == nullptr || !interface.has_ipv4()) return;

  const std::string demand =
      held == interface.extra_nat.size() ? value_in(demands_, binding.attachment_uid) : "";
  if (binding.pending_nat) {
    take_up_pending(dpu, binding);
    if (binding.pending_nat && now_ >= binding.pending_nat->since + nat_confirmation_timeout)
      reserve(dpu, binding, *zone);
  } else if (demand == api::nat_demand::fewer) {
    shrink_nat(dpu, interface);
  } else if (demand == api::nat_demand::more && interface.is_nat_draining) {
    interface.is_nat_draining = false;
  } else if (!interface.nat ||
             (demand == api::nat_demand::more && held + 1 < limits::max_nat_blocks)) {
    reserve(dpu, binding, *zone);
  }
}

void NatBlocks::keep_to_pool(api::Dpu::Spec& dpu, api::Binding& binding,
                             const api::Zone* zone) const {
  const auto is_in_pool = [&](const config::NatBlock& block) {
    return zone != nullptr &&
           any_contains(zone->spec.internet->nat_pool, Prefix::host(block.address));
  };
  if (const auto& pending = binding.pending_nat;
      pending &&
      !(is_in_pool(pending->block) && holders_.can_all_learn(dpu.zone, pending->block.address)))
    binding.pending_nat.reset();

  config::Interface& interface = binding.interface();
  const std::vector<config::NatBlock> blocks = interface.nat_blocks();
  const bool may_have_extra = !limited_to_one_.contains(binding.attachment_uid);
  if (std::ranges::all_of(blocks, is_in_pool) && (may_have_extra || blocks.size() <= 1)) return;
  interface.nat.reset();
  interface.extra_nat.clear();
  interface.is_nat_draining = false;
  for (const config::NatBlock& block : blocks) {
    if (is_in_pool(block) && (may_have_extra || !interface.nat))
      add_nat_block(interface, block);
    else
      dpu.withdrawals.push_back({block});
  }
}

void NatBlocks::take_up_pending(const api::Dpu::Spec& dpu, api::Binding& binding) const {
  const auto [block, since] = *binding.pending_nat;
  if (!holders_.unaware(dpu.zone, block.address, dpu.vtep, since).empty()) return;
  add_nat_block(binding.interface(), block);
  binding.pending_nat.reset();
}

void NatBlocks::reserve(const api::Dpu::Spec& dpu, api::Binding& binding, const api::Zone& zone) {
  const auto may_use = [&](Ip4 address) {
    return holders_.can_all_learn(dpu.zone, address) &&
           (!binding.pending_nat || holders_.unaware(dpu.zone, address, dpu.vtep, {}).empty());
  };
  config::Interface& interface = binding.interface();
  const api::ZoneInternet& settings = *zone.spec.internet;
  const auto block =
      allocator_.take({zone, binding.attachment.namespace_name, settings.nat_pool,
                       settings.nat_ports, interface.primary && !interface.nat, may_use});
  if (!block) return;
  binding.pending_nat.reset();
  if (holders_.is_in_use(dpu.zone, block->address, dpu.vtep))
    binding.pending_nat = {*block, now_};
  else
    add_nat_block(interface, *block);
}

}  // namespace nimbus::controller
