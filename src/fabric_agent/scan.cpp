#include "fabric_agent/scan.h"

#include <deque>
#include <set>

#include "base/text.h"
#include "infiniband/tables.h"

namespace nimbus::fabric_agent {
namespace {

using api::Guid, api::PKey;

// A tree of four levels is seven hops across.
constexpr size_t max_hops = 16;
constexpr int keys_in_a_block = 32;
constexpr int max_keys_in_a_table = 256;  // Adapters have 128, and a host could claim any number.

// Of PortInfo (§14.2.5.6) and SMInfo (§14.2.5.13).
namespace port_state {
constexpr int unchanged = 0;
constexpr int down = 1;
constexpr int active = 4;
}  // namespace port_state
namespace physical_state {
constexpr int unchanged = 0;
constexpr int polling = 2;
constexpr int disabled = 3;
}  // namespace physical_state
constexpr int master = 3;

DirectedRoute beyond(DirectedRoute route, int port) {
  route.push_back(static_cast<uint8_t>(port));
  return route;
}

int rate_of(const Attribute& port_info) {
  const std::map<int, int> lanes{{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  const std::map<int, const char*> speeds{{1, "SDR"}, {2, "DDR"}, {4, "QDR"}};
  const std::map<int, const char*> extended{{1, "FDR"}, {2, "EDR"}, {4, "HDR"}, {8, "NDR"}};
  const bool is_extended = port_info[IB_PORT_LINK_SPEED_EXT_ACTIVE_F] != 0;
  const auto& names = is_extended ? extended : speeds;
  const auto width = lanes.find(port_info[IB_PORT_LINK_WIDTH_ACTIVE_F]);
  const auto speed = names.find(
      port_info[is_extended ? IB_PORT_LINK_SPEED_EXT_ACTIVE_F : IB_PORT_LINK_SPEED_ACTIVE_F]);
  return width == lanes.end() || speed == names.end()
             ? 0
             : infiniband::gbps_of(width->second, speed->second);
}

// A P_Key table, which is read a block at a time (§14.2.5.7).
class Table {
 public:
  // `of_port` is zero for an adapter's.
  void ask(int capacity, const DirectedRoute& route, int of_port, std::vector<Query>& queries) {
    entries_.resize(size_t(std::clamp(capacity, 0, max_keys_in_a_table)));
    for (size_t first = 0; first < entries_.size(); first += keys_in_a_block, ++missing_)
      queries.push_back(
          {.attribute = IB_ATTR_PKEY_TBL,
           .modifier = unsigned(of_port) << 16 | unsigned(first / keys_in_a_block),
           .route = route,
           .on_answer = [this, first](const Attribute& block) { take(block, first); }});
  }

  bool is_whole() const { return missing_ == 0; }

  // With index 0, even if that is empty.
  std::vector<PKey> keys() const {
    std::vector<PKey> found{entries_.empty() ? PKey() : entries_.front()};
    for (size_t i = 1; i < entries_.size(); ++i)
      if (entries_[i].base() != PKey()) found.push_back(entries_[i]);
    return found;
  }

 private:
  void take(const Attribute& block, size_t first) {
    for (size_t i = 0; i < keys_in_a_block && first + i < entries_.size(); ++i)
      entries_[first + i].value = uint16_t(block.bytes.at(2 * i) << 8 | block.bytes.at(2 * i + 1));
    --missing_;
  }

  std::vector<PKey> entries_;
  int missing_ = 0;
};

// What is known of one port of a switch, and of what it leads to.
struct Port {
  std::optional<Attribute> info;
  std::optional<Attribute> peer;  // Its NodeInfo.
  std::optional<Attribute> peer_info;
  std::optional<Attribute> counters;
  Table table;
  Table peer_table;

  bool is_up() const { return info && (*info)[IB_PORT_STATE_F] > port_state::down; }
  bool leads_to_a_switch() const { return peer && (*peer)[IB_NODE_TYPE_F] == IB_NODE_SWITCH; }
};

struct Switch {
  Guid guid;
  DirectedRoute route;
  std::vector<Port> ports;  // By number. Port 0 is the switch's own.
  std::optional<Attribute> info;
  std::optional<Attribute> description;

  bool has_answered() const {
    return info && description && std::ranges::all_of(ports, [](const Port& port) {
             return port.info && port.table.is_whole();
           });
  }
  std::string name() const {
    const std::string text(description->bytes.begin(), std::ranges::find(description->bytes, 0));
    return excerpt(text, description->bytes.size());
  }
};

Query get(unsigned attribute, int modifier, DirectedRoute route, std::optional<Attribute>& into) {
  return {.attribute = attribute,
          .modifier = unsigned(modifier),
          .route = std::move(route),
          .on_answer = [&into](const Attribute& answer) { into = answer; }};
}

// Walks the subnet breadth first, a switch at a time. Each round of questions needs the answers to
// the one before.
class Scanner {
 public:
  Scanner(MadPort& port, Guid own) : port_(port), own_(own) {}

  Scan run() {
    std::optional<Attribute> own;
    port_.ask({get(IB_ATTR_NODE_INFO, 0, {}, own)});
    if (!own) fail("this machine's InfiniBand port does not answer");
    std::optional<Attribute> first = own;
    DirectedRoute route;
    if ((*own)[IB_NODE_TYPE_F] != IB_NODE_SWITCH) {
      route = beyond({}, (*own)[IB_NODE_LOCAL_PORT_F]);
      port_.ask({get(IB_ATTR_NODE_INFO, 0, route, first)});
    }
    if ((*first)[IB_NODE_TYPE_F] != IB_NODE_SWITCH)
      fail("this machine's InfiniBand port leads to no switch that answers");
    for (discover(*first, route); !waiting_.empty(); waiting_.pop_front()) {
      Switch& next = waiting_.front();
      read_ports(next);
      read_peers(next);
      read_tables(next);
      if (next.has_answered()) report(next);
    }
    return std::move(scan_);
  }

 private:
  void discover(const Attribute& node, const DirectedRoute& route) {
    const Guid guid{node.guid(IB_NODE_GUID_F)};
    if (route.size() < max_hops && scan_.routes.try_emplace(guid, route).second)
      waiting_.push_back({guid, route, std::vector<Port>(size_t(node[IB_NODE_NPORTS_F]) + 1)});
  }

  void read_ports(Switch& one) {
    std::vector<Query> queries{get(IB_ATTR_SWITCH_INFO, 0, one.route, one.info),
                               get(IB_ATTR_NODE_DESC, 0, one.route, one.description)};
    for (int number = 0; Port& port : one.ports)
      queries.push_back(get(IB_ATTR_PORT_INFO, number++, one.route, port.info));
    port_.ask(queries);
  }

  void read_peers(Switch& one) {
    std::vector<Query> queries;
    for (size_t number = 1; number < one.ports.size(); ++number)
      if (Port& port = one.ports[number]; port.is_up())
        queries.push_back(get(IB_ATTR_NODE_INFO, 0, beyond(one.route, int(number)), port.peer));
    port_.ask(queries);
  }

  void read_tables(Switch& one) {
    if (!one.has_answered()) return;
    std::vector<Query> queries;
    for (int number = 1; number < std::ssize(one.ports); ++number) {
      Port& port = one.ports[size_t(number)];
      if (!port.is_up() || port.leads_to_a_switch()) continue;
      port.table.ask((*one.info)[IB_SW_PARTITION_ENFORCE_CAP_F], one.route, number, queries);
      ask_for_counters(one, number, queries);
      if (!port.peer) continue;
      const DirectedRoute route = beyond(one.route, number);
      queries.push_back(get(IB_ATTR_PORT_INFO, 0, route, port.peer_info));
      port.peer_table.ask((*port.peer)[IB_NODE_PARTITION_CAP_F], route, 0, queries);
    }
    port_.ask(queries);
  }

  static void ask_for_counters(Switch& one, int number, std::vector<Query>& queries) {
    Query query = get(IB_GSI_PORT_COUNTERS, 0, {}, one.ports[size_t(number)].counters);
    query.management_class = IB_PERFORMANCE_CLASS;
    query.lid = (*one.ports.front().info)[IB_PORT_LID_F];
    query.payload.emplace().set(IB_PC_PORT_SELECT_F, unsigned(number));
    if (query.lid != 0) queries.push_back(std::move(query));
  }

  void report(const Switch& one) {
    api::SubnetSwitch& reported = scan_.switches.emplace_back(one.guid, one.name());
    for (int number = 1; number < std::ssize(one.ports); ++number) {
      const Port& port = one.ports[size_t(number)];
      if ((*port.info)[IB_PORT_PHYS_STATE_F] == physical_state::disabled)
        scan_.disabled.push_back({one.guid, number});
      if (port.leads_to_a_switch()) {
        reported.peers.push_back({port.peer->guid(IB_NODE_GUID_F)});
        discover(*port.peer, beyond(one.route, number));
      } else if (port.is_up()) {
        const api::SubnetLink& link = scan_.links.emplace_back(link_on(port, {one.guid, number}));
        if (link.is_active && link.guid != own_) find_hazards(one, port, link);
      }
    }
  }

  static api::SubnetLink link_on(const Port& port, const api::SwitchPort& place) {
    api::SubnetLink link{.place = place,
                         .is_active = (*port.info)[IB_PORT_STATE_F] == port_state::active,
                         .gbps = rate_of(*port.info),
                         .downs = port.counters ? (*port.counters)[IB_PC_LINK_DOWNED_F] : 0,
                         .switch_pkeys = port.table.keys()};
    if (port.peer && port.peer_info && port.peer_table.is_whole()) {
      link.guid = {port.peer->guid(IB_NODE_PORT_GUID_F)};
      link.lid = (*port.peer_info)[IB_PORT_LID_F];
      link.pkeys = port.peer_table.keys();
    }
    return link;
  }

  // By the switch's word alone, so that no host can have the fabric refused.
  void find_hazards(const Switch& one, const Port& port, const api::SubnetLink& link) {
    const auto add = [&](const char* remedy) {
      if (remedies_.insert(remedy).second)
        scan_.hazards.push_back(
            fmt::format("{}; see port {} of switch {}", remedy, link.place.number, one.name()));
    };
    const auto is_off = [&](MAD_FIELDS ability, MAD_FIELDS setting) {
      return (*one.info)[ability] != 0 && (*port.info)[setting] == 0;
    };
    if ((*one.info)[IB_SW_PARTITION_ENFORCE_CAP_F] == 0)
      add("replace the switches that cannot enforce partitions");
    if (is_off(IB_SW_PARTITION_ENF_INB_F, IB_PORT_PART_EN_INB_F) ||
        is_off(IB_SW_PARTITION_ENF_OUTB_F, IB_PORT_PART_EN_OUTB_F))
      add("run OpenSM with --part_enforce both, as the switches do not enforce partitions");
    if (std::ranges::count(link.switch_pkeys, api::default_pkey.full()) > 0)
      add("write 'Default=0x7fff : ALL=limited, SELF=full ;' in partitions.conf, as a full member "
          "of the default partition can reach every port");
  }

  MadPort& port_;
  Guid own_;
  std::deque<Switch> waiting_;
  std::set<std::string_view> remedies_;
  Scan scan_;
};

}  // namespace

OwnPort read_own_port(MadPort& port) {
  std::optional<Attribute> node;
  std::optional<Attribute> info;
  port.ask({get(IB_ATTR_NODE_INFO, 0, {}, node), get(IB_ATTR_PORT_INFO, 0, {}, info)});
  if (!node || !info) fail("this machine's InfiniBand port does not answer; is m_key right?");

  std::optional<Attribute> manager;
  std::vector<Query> queries{get(IB_ATTR_SMINFO, 0, {}, manager)};
  queries[0].lid = (*info)[IB_PORT_SMLID_F];
  queries[0].management_class = IB_SMI_CLASS;
  queries[0].timeout = 2s;  // A program answers this, and it may be busy.
  Table table;
  table.ask((*node)[IB_NODE_PARTITION_CAP_F], {}, 0, queries);
  if (queries[0].lid != 0) port.ask(queries);
  if (!manager || (*manager)[IB_SMINFO_STATE_F] != master)
    fail("OpenSM does not answer, or is not the master yet");
  const Guid own{node->guid(IB_NODE_PORT_GUID_F)};
  if (const Guid other{manager->guid(IB_SMINFO_GUID_F)}; other != own)
    fail("the master subnet manager is on port {}, and this agent on {}", other, own);
  return {own, table.keys()};
}

Scan scan(MadPort& port, Guid own) { return Scanner(port, own).run(); }

void act_on(const api::SwitchPort& place, PortAction action, const Scan& last, MadPort& port) {
  const auto route = last.routes.find(place.switch_guid);
  if (route == last.routes.end()) return;
  std::optional<Attribute> info;
  Query query = get(IB_ATTR_PORT_INFO, place.number, route->second, info);
  port.ask({query});
  if (!info) return;
  const std::map<PortAction, std::pair<int, int>> states{
      {PortAction::disable, {port_state::down, physical_state::disabled}},
      {PortAction::enable, {port_state::unchanged, physical_state::polling}},
      {PortAction::reset, {port_state::down, physical_state::unchanged}}};
  info->set(IB_PORT_STATE_F, unsigned(states.at(action).first));
  info->set(IB_PORT_PHYS_STATE_F, unsigned(states.at(action).second));
  query.method = IB_MAD_METHOD_SET;
  query.payload = info;
  port.ask({query});
}

}  // namespace nimbus::fabric_agent
