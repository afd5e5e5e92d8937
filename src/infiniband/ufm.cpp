// NVIDIA UFM, by its REST API. That tells what UFM has configured, and not what the ports' tables
// hold, so the tables in a reading are worked out from its partitions.
#include "base/json.h"
#include "infiniband/hazards.h"
#include "infiniband/manager.h"
#include "infiniband/tables.h"

namespace nimbus::infiniband {
namespace {

using api::Guid, api::PKey, api::SubnetPartition;
using Members = std::vector<SubnetPartition::Member>;

// The list of the switches' ports is twice as long as the hosts', and changes seldom.
constexpr Duration switches_interval = 5min;
// UFM enables or disables a port as a job of its own.
constexpr Duration time_for_an_action = 1min;

std::string digits_of(Guid guid) { return guid.text().substr(2); }
std::string text_of(PKey key) { return fmt::format("{:#x}", key.value); }

Json guids_of(const Members& members) {
  return json_list(members, [](const auto& member) { return digits_of(member.guid); });
}

Members without(const Members& these, const Members& those) {
  Members rest;
  std::ranges::set_difference(these, those, std::back_inserter(rest));
  return rest;
}

// A port's name is its node's GUID and its number, as in "0002c90300a1b2c3_17". With no cable, its
// peer is "N/A".
std::optional<api::SwitchPort> place_named(const Field& name) {
  const auto parts = split(name.text_or_empty(), '_');
  const auto guid = Guid::parse(parts.front());
  const auto number = parse_number<int>(parts.back());
  return guid && number ? std::optional(api::SwitchPort{*guid, *number}) : std::nullopt;
}

SubnetPartition read_partition(const std::string& key, const Field& field) {
  SubnetPartition partition{must(PKey::parse(key)).base(), field["partition"].text_or_empty()};
  for (const Field& member : field["guids"].items())
    partition.members.push_back({member["guid"].as<Guid>(), member["index0"].value_or(false),
                                 member["membership"].text_or_empty() == "limited"});
  std::ranges::sort(partition.members);
  return partition;
}

std::map<Guid, std::vector<PKey>> tables_from(const std::vector<SubnetPartition>& partitions) {
  std::map<Guid, std::vector<PKey>> tables;
  for (const SubnetPartition& partition : partitions) {
    for (const SubnetPartition::Member& member : partition.members) {
      auto& table = tables.try_emplace(member.guid, 1, api::default_pkey).first->second;
      table.insert(member.is_at_index0 ? table.begin() : table.end(),
                   member.is_limited ? partition.pkey : partition.pkey.full());
    }
  }
  return tables;
}

std::vector<api::SubnetLink> read_links(const Field& ports,
                                        const std::vector<SubnetPartition>& partitions) {
  const auto tables = tables_from(partitions);
  std::vector<api::SubnetLink> links;
  for (const Field& port : ports.items()) {
    const auto place = place_named(port["peer"]);
    const std::string state = port["logical_state"].text();
    if (!place || state == "Down") continue;
    api::SubnetLink& link = links.emplace_back(
        api::SubnetLink{*place, port["guid"].as<Guid>(), port["lid"].as<int>(), state == "Active"});
    const auto lanes = parse_number<int>(split(port["active_width"].text_or_empty(), 'x').front());
    link.gbps = gbps_of(lanes.value_or(0), port["active_speed"].text_or_empty());
    link.pkeys = link.switch_pkeys =
        tables.contains(link.guid) ? tables.at(link.guid) : std::vector{api::default_pkey};
  }
  return links;
}

class UfmClient final : public Manager {
 public:
  UfmClient(Endpoint endpoint, bool switches_enforce)
      : endpoint_(std::move(endpoint)), switches_enforce_(switches_enforce) {}

  api::Subnet read(const std::stop_token& stop) override {
    api::Subnet subnet{.is_settled = true, .hazards = read_hazards(stop)};
    endpoint_.get("/resources/pkeys?guids_data=true", stop, [&](const Field& all) {
      for (const auto& [key, partition] : all.members())
        subnet.partitions.push_back(read_partition(key, partition));
    });
    endpoint_.get("/resources/ports?sys_type=Computer", stop,
                  [&](const Field& ports) { subnet.links = read_links(ports, subnet.partitions); });
    const auto is_on_a_new_switch = [&](const api::SubnetLink& link) {
      return !switches_.contains(link.place.switch_guid);
    };
    const Instant now = endpoint_.scheduler->now();
    if (now >= switches_due_ || now < acting_until_ ||
        std::ranges::any_of(subnet.links, is_on_a_new_switch)) {
      endpoint_.get("/resources/ports?sys_type=Switch", stop,
                    [&](const Field& ports) { read_switches(ports); });
      switches_due_ = now + switches_interval;
    }
    for (const auto& [guid, one] : switches_) subnet.switches.push_back(one);
    subnet.disabled = disabled_;
    partitions_.clear();
    for (const SubnetPartition& one : subnet.partitions) partitions_[one.pkey] = one.members;
    return subnet;
  }

  // A port leaves its partitions before it joins any. UFM also refuses a second key for index 0. It
  // is told the rest even if it refuses one call, so that one tenant's trouble holds up no other.
  void change(const api::SubnetChange& change, const std::stop_token& stop) override {
    std::exception_ptr refusal;
    const auto attempt = [&](const auto& call) {
      try {
        call();
      } catch (const Failure& problem) {
        if (!problem.is_an_answer()) throw;
        refusal = std::current_exception();
      }
    };
    for (const api::SwitchPort& place : change.disable)
      attempt([&] { act_on(place, "disable", stop); });
    for (const SubnetPartition& wanted : change.partitions)
      attempt([&] { remove_others_from(wanted, stop); });
    for (const SubnetPartition& wanted : change.partitions)
      for (const bool is_at_index0 : {true, false})
        attempt([&] { add_missing_to(wanted, is_at_index0, stop); });
    for (const api::SwitchPort& place : change.enable)
      attempt([&] { act_on(place, "enable", stop); });
    if (refusal) std::rethrow_exception(refusal);
  }

 private:
  std::vector<std::string> read_hazards(const std::stop_token& stop) const {
    std::vector<std::string> hazards;
    endpoint_.get("/resources/pkeys/0x7fff?guids_data=true", stop, [&](const Field& partition) {
      if (partition["membership"].text_or_empty() != "limited")
        hazards.emplace_back(
            "set default_membership = limited in gv.cfg, on UFM 6.19 or later, or every port "
            "can reach every other");
    });
    endpoint_.get("/app/smconf", stop, [&](const Field& config) {
      Options keys;
      for (const char* name : {"m_key", "sa_key", "sm_key"}) keys[name] = config[name].text();
      std::ranges::move(hazards_of_keys(keys), std::back_inserter(hazards));
      if (!config["m_key_per_port"].value_or(false))
        hazards.emplace_back(
            "set m_key_per_port = true in gv.cfg, or a host that learns its own M_Key has all");
    });
    if (!switches_enforce_)
      hazards.emplace_back(
          "see that UFM's opensm.conf has part_enforce both and m_key_protection_level 2, and then "
          "set spec.manager.switchesEnforce");
    return hazards;
  }

  void read_switches(const Field& ports) {
    std::map<Guid, api::SubnetSwitch> switches;
    std::vector<api::SwitchPort> disabled;
    for (const Field& port : ports.items()) {
      const api::SwitchPort place{port["systemID"].as<Guid>(), port["number"].as<int>()};
      api::SubnetSwitch& one = switches[place.switch_guid];
      one.guid = place.switch_guid;
      one.name = excerpt(port["system_name"].text_or_empty(), 64);
      if (const auto peer = place_named(port["peer"])) one.peers.push_back(peer->switch_guid);
      if (port["physical_state"].text_or_empty() == "Disabled") disabled.push_back(place);
    }
    for (auto& [guid, one] : switches)
      std::erase_if(one.peers, [&](Guid peer) { return !switches.contains(peer); });
    switches_ = std::move(switches);
    disabled_ = std::move(disabled);
  }

  void remove_others_from(const SubnetPartition& wanted, const std::stop_token& stop) const {
    if (!partitions_.contains(wanted.pkey)) return;
    if (const Members others = without(partitions_.at(wanted.pkey), wanted.members);
        !others.empty())
      endpoint_.call("POST", "/actions/remove_guids_from_pkey",
                     {{"pkey", text_of(wanted.pkey)}, {"guids", guids_of(others)}}, stop);
    // Or its key would look like someone else's, once it is no longer ours.
    if (wanted.members.empty())
      ignoring(ErrorKind::not_found, [&] {
        endpoint_.call("DELETE", "/resources/pkeys/" + text_of(wanted.pkey), {}, stop);
      });
  }

  void add_missing_to(const SubnetPartition& wanted, bool is_at_index0,
                      const std::stop_token& stop) {
    Members missing = without(wanted.members, partitions_[wanted.pkey]);
    std::erase_if(missing, [&](const auto& one) { return one.is_at_index0 != is_at_index0; });
    if (missing.empty()) return;
    endpoint_.call("POST", "/resources/pkeys",
                   {{"pkey", text_of(wanted.pkey)},
                    {"guids", guids_of(missing)},
                    {"membership", "full"},
                    {"index0", is_at_index0},
                    {"ip_over_ib", true}},
                   stop);
  }

  void act_on(const api::SwitchPort& place, const char* action, const std::stop_token& stop) {
    const std::string system = digits_of(place.switch_guid);
    acting_until_ = endpoint_.scheduler->now() + time_for_an_action;
    endpoint_.call("POST", "/actions",
                   {{"action", action},
                    {"identifier", "id"},
                    {"object_type", "System"},
                    {"object_ids", Json::array({system})},
                    {"params", {{"port_id", fmt::format("{}_{}", system, place.number)}}}},
                   stop);
  }

  Endpoint endpoint_;
  bool switches_enforce_;
  // These three are as they were last read.
  std::map<PKey, Members> partitions_;
  std::map<Guid, api::SubnetSwitch> switches_;
  std::vector<api::SwitchPort> disabled_;
  Instant switches_due_;
  Instant acting_until_;
};

}  // namespace

std::unique_ptr<Manager> make_ufm_client(Endpoint endpoint, bool switches_enforce) {
  return std::make_unique<UfmClient>(std::move(endpoint), switches_enforce);
}

}  // namespace nimbus::infiniband
