#include "dataplane/control/flow_reports.h"

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

// A worker forwards nothing while it copies a page.
constexpr size_t max_flows_in_a_page = 4096;
constexpr size_t max_records_for_a_page = 32'768;

constexpr size_t max_flows_for_a_tenant = 128;
constexpr size_t max_peers_for_a_tenant = 16;  // Of one rule.
constexpr size_t max_bytes_for_a_tenant = limits::max_answer_bytes - 4096;

// Longer than an operator's interval, and than the pauses between a client's first SYNs.
constexpr Seconds nat_refusal_shown_for = 10;

std::optional<PortId> chosen_port(const Field& request, const Tables& tables) {
  return request["port"] ? std::optional(tables.ports.read(request["port"])) : std::nullopt;
}

const char* state_of(const Flow& flow) {
  constexpr std::array phases{"halfOpen", "established", "halfClosed",
                              "closing",  "timeWait",    "reset"};
  if (flow.cut) return "cut";
  if (flow.key.protocol == Protocol::tcp) return phases.at(static_cast<size_t>(flow.tcp.phase()));
  return flow.answered ? "answered" : "unanswered";
}

Json endpoint(const Ip& address, Be16 port) {
  return {{"address", address}, {"port", port.value()}};
}

struct ListedFlow {
  Flow flow;
  bool is_offloaded;
};

Json flow_report(const ListedFlow& listed, const Tables& tables, Seconds now) {
  const Flow& flow = listed.flow;
  const FlowKey& key = flow.key;
  Json report{{"port", tables.ports.name(key.port)},
              {"direction", name(flow.opened)},
              {"protocol", config::protocol_name(key.protocol)},
              {"local", endpoint(unmapped(key.local), key.local_port)},
              {"remote", endpoint(unmapped(key.remote), key.remote_port)},
              {"state", state_of(flow)},
              {"expiresInSeconds", flow.expires - now},
              {"packets", flow.packets},
              {"bytes", flow.bytes},
              {"offloaded", listed.is_offloaded}};
  if (flow.translation != Translation::none)
    report["translated"] = endpoint(flow.outer.address, flow.outer.port);
  return report;
}

Json rule_report(const CountedRule& counted, Direction direction) {
  const config::Rule& rule = *counted.rule;
  return {{"name", rule_name(counted, direction)},
          {"policy", *counted.origin},
          {"direction", name(direction)},
          {"index", counted.position},
          {"action", rule.allows ? "Allow" : "Deny"},
          {"peers", rule.peers},
          {"byLabel", !rule.address_set.empty()},
          {"protocol", rule.protocol ? config::protocol_name(*rule.protocol) : "Any"},
          {"ports", rule.ports},
          {"hits", counted.hits->load(std::memory_order_relaxed)}};
}

// Returns the position of the first that does not fit.
std::optional<uint64_t> add_rules_from(uint64_t first, const Attachment& attachment, Json& rules) {
  if (attachment.firewall == nullptr) return std::nullopt;
  uint64_t position = 0;
  size_t bytes = 0;
  for (const Direction direction : directions) {
    for (const CountedRule& counted : attachment.firewall->rules(direction)) {
      if (position++ < first) continue;
      Json rule = rule_report(counted, direction);
      rule["port"] = attachment.interface->link_name();
      if (Json& peers = rule["peers"]; peers.size() > max_peers_for_a_tenant)
        peers.erase(peers.begin() + max_peers_for_a_tenant, peers.end());
      bytes += serialise(rule).size() + 1;
      if (bytes > max_bytes_for_a_tenant) return position - 1;
      rules.push_back(std::move(rule));
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<FlowUsage> flow_usage(const config::Platform& platform, const OnWorker& on_worker) {
  std::vector<FlowUsage> usage(max_ports);
  const auto add = [&](const Context& context) {
    for (const Attachment& attachment : context.tables.attachments) {
      FlowUsage& of_port = usage[index(attachment.port)];
      of_port.flows += context.flows.table().count(attachment.port);
      of_port.is_full |= !context.flows.table().has_room(attachment.port);
      for (size_t i = 0; i < nat_protocols.size(); ++i)
        if (const NatPorts* ports = context.flows.nat_ports(attachment.port, nat_protocols[i]))
          for (size_t block = 0; block <= attachment.interface->extra_nat.size(); ++block)
            of_port.nat_ports[block][i] += ports->in_use(block);
      if (const auto refusal = context.flows.last_nat_refusal(attachment.port))
        of_port.lacks_nat_ports |= context.now < *refusal + nat_refusal_shown_for;
    }
  };
  for (unsigned worker = 0; worker < platform.workers; ++worker) on_worker(worker, add);
  return usage;
}

const Attachment& attachment_named(const Field& request, const Tables& tables) {
  const Attachment& attachment = tables.attachment(tables.ports.read(request["port"]));
  if (!attachment || (request["id"] && request["id"].text() != attachment.interface->id))
    fail("the attachment is not in force on port {}", request["port"].text());
  return attachment;
}

Json flows_report(const Field& request, const config::Platform& platform, const Tables& tables,
                  const OnWorker& on_worker) {
  const auto port = chosen_port(request, tables);
  const size_t limit = request["limit"] ? request["limit"].in_range<size_t>(1, max_flows_in_a_page)
                                        : max_flows_in_a_page;
  const auto cursor = request["cursor"].value_or<uint64_t>(0);
  if (cursor >> 32 >= platform.workers) request["cursor"].refuse("is not one that was given out");
  const auto worker = static_cast<unsigned>(cursor >> 32);

  std::vector<ListedFlow> page;
  page.reserve(limit);
  uint64_t next = 0;
  Seconds now = 0;
  on_worker(worker, [&](const Context& context) {
    const std::span<const Flow> records = context.flows.table().records();
    size_t at = cursor & UINT32_MAX;
    for (const size_t end = std::min(records.size(), at + max_records_for_a_page);
         at < end && page.size() < limit; ++at) {
      const Flow& flow = records[at];
      if (!flow.live || flow.expires < context.now || (port && flow.key.port != port)) continue;
      page.push_back({flow, context.rules.is_offloaded(flow)});
      review(page.back().flow, *context.tables.attachment(flow.key.port).firewall, context.now);
    }
    next = at < records.size() ? uint64_t{worker} << 32 | at : uint64_t{worker + 1} << 32;
    now = context.now;
  });

  Json report{{"flows", json_list(page, [&](const ListedFlow& flow) {
                 return flow_report(flow, tables, now);
               })}};
  if (next >> 32 < platform.workers) report["cursor"] = next;
  return report;
}

Json rules_report(const Field& request, const Tables& tables) {
  const auto port = chosen_port(request, tables);
  const bool only_hit = request["onlyHit"].value_or(false);
  Json rules = Json::array();
  for (const Attachment& attachment : tables.attachments) {
    if (attachment.firewall == nullptr || (port && attachment.port != port)) continue;
    for (const Direction direction : directions) {
      for (const CountedRule& counted : attachment.firewall->rules(direction)) {
        if (only_hit && *counted.hits == 0) continue;
        rules.push_back(rule_report(counted, direction));
        rules.back()["port"] = tables.ports.name(attachment.port);
      }
    }
  }
  return {{"rules", rules}};
}

Json attachment_report(const Field& request, const config::Platform& platform, const Tables& tables,
                       const OnWorker& on_worker) {
  const Attachment& attachment = attachment_named(request, tables);
  const bool is_of_flows = request["report"].text() == "flows";
  const char* key = is_of_flows ? "flows" : "rules";
  Json report{{key, Json::array()}};
  Json& items = report[key];
  std::optional<uint64_t> cursor = request["cursor"].value_or<uint64_t>(0);
  while (is_of_flows && cursor && items.size() < max_flows_for_a_tenant) {
    Json page = flows_report(Field::owning({{"port", tables.ports.name(attachment.port)},
                                            {"cursor", cursor},
                                            {"limit", max_flows_for_a_tenant - items.size()}}),
                             platform, tables, on_worker);
    items.insert(items.end(), page["flows"].begin(), page["flows"].end());
    cursor = Field(page)["cursor"].maybe<uint64_t>();
  }
  if (!is_of_flows) cursor = add_rules_from(*cursor, attachment, items);
  if (cursor) report["cursor"] = *cursor;
  return report;
}

}  // namespace nimbus::dataplane
