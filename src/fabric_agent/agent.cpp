#include "fabric_agent/agent.h"

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "fabric_agent/opensm.h"
#include "fabric_agent/partitions_file.h"
#include "infiniband/tables.h"

namespace nimbus::fabric_agent {
namespace {

// Far longer than a sweep of a large subnet.
constexpr Duration time_for_a_sweep = 30s;

std::string text_if_any(const std::string& path) {
  return file_exists(path) ? read_file(path) : "";
}

std::set<api::PKey> keys_of(const std::vector<api::SubnetPartition>& partitions) {
  std::set<api::PKey> keys;
  for (const api::SubnetPartition& partition : partitions) keys.insert(partition.pkey);
  return keys;
}

}  // namespace

// With no state, as after a new installation, the tenants keep what partitions.conf gives them.
Agent::Agent(MadPort& port, std::string opensm_config, std::string state_file)
    : port_(port), opensm_config_(std::move(opensm_config)), state_file_(std::move(state_file)) {
  read_config();
  ours_ = partitions_in(
      text_if_any(file_exists(state_file_) ? state_file_ : options_.at("partition_config_file")));
  std::erase_if(ours_, std::not_fn(is_ours));
}

void Agent::read_config() {
  const std::string before = std::exchange(config_text_, text_if_any(opensm_config_));
  is_file_due_ |= config_text_ != before;  // So that a new marker shows this to be in force too.
  options_ = read_options(config_text_);
  port_.set_m_key(infiniband::number_in(options_, "m_key"));
}

void Agent::write_file_if_changed() {
  const std::string& path = options_.at("partition_config_file");
  const std::string found = text_if_any(path);
  if (!is_file_due_ && found == file_) return;
  if (!is_file_due_) log::info("{} has been edited", path);
  marker_ = next_marker(marker_, found, own_.pkeys);
  file_ = write_partitions(ours_, marker_, others_in(found, keys_of(ours_)));
  make_directories(directory_of(path));
  replace_file(path, file_);
  is_file_due_ = false;
  reload_due_ = written_at_ = Clock::now();
  once_right_.clear();
}

// The file is mended even while OpenSM is away, since it reads that as it starts.
bool Agent::settle() {
  read_config();
  write_file_if_changed();
  own_ = read_own_port(port_);
  const bool has_marker = std::ranges::count(own_.pkeys, marker_, &api::PKey::base) > 0;
  if (Clock::now() >= reload_due_ && (!has_marker || reload_due_ == written_at_)) {
    reload_opensm();
    reload_due_ = Clock::now() + time_for_a_sweep;
    return false;
  }
  return has_marker;
}

// Sweeps do not overlap. So once the marker is there, no table can go back to an earlier file's.
api::Subnet Agent::read() {
  reading_.clear();
  const bool was_settled = settle();
  const Instant written_before = written_at_;
  scan_ = scan(port_, own_.guid);
  const bool is_settled = was_settled && settle() && written_at_ == written_before;
  if (is_settled) reset_wrong_ports();

  reading_ = random_word(16);
  api::Subnet subnet{reading_,    is_settled,     hazards_in(options_), scan_.switches,
                     scan_.links, scan_.disabled, partitions_in(file_)};
  std::ranges::copy(scan_.hazards, std::back_inserter(subnet.hazards));
  return subnet;
}

// OpenSM reads a port's tables only as its link comes up, so it never learns of a change that
// someone else has made to them. A link that has come to show another GUID is first left to the
// controller, since a reset would give it that GUID's keys.
void Agent::reset_wrong_ports() {
  const std::set<api::PKey> keys = keys_of(ours_);
  auto wanted = infiniband::keys_by_port(ours_);
  const auto before = std::exchange(wrong_since_, {});
  const Instant now = Clock::now();
  bool has_reset = false;
  for (const api::SubnetLink& link : scan_.links) {
    if (!link.guid || !link.is_active || link.guid == own_.guid) continue;
    const Sighting seen{link.place, link.guid};
    const Instant since = before.contains(seen) ? before.at(seen) : now;
    const std::string difference = infiniband::difference_in_tables(link, wanted[link.guid], keys);
    if (difference.empty()) {
      once_right_.insert(seen);
    } else if (once_right_.erase(seen) == 0 && now < since + time_for_a_sweep) {
      wrong_since_[seen] = since;
    } else {
      log::warning("resetting the link of port {}, as {}", link.guid, difference);
      act_on(link.place, PortAction::reset, scan_, port_);
      has_reset = true;
    }
  }
  if (has_reset) reload_opensm();
}

void Agent::change(const api::SubnetChange& change) {
  if (change.reading.empty() || std::exchange(reading_, "") != change.reading)
    fail(ErrorKind::conflict, "the subnet has been read again since; read it, and try again");
  for (const api::SwitchPort& place : change.disable) {
    log::warning("disabling port {} of switch {}", place.number, place.switch_guid);
    act_on(place, PortAction::disable, scan_, port_);
  }
  for (const api::SwitchPort& place : change.enable)
    act_on(place, PortAction::enable, scan_, port_);
  replace_file(state_file_, write_partitions(change.partitions, marker_, ""));
  ours_ = change.partitions;
  is_file_due_ = true;
  settle();
}

}  // namespace nimbus::fabric_agent
