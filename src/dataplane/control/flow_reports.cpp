#include "dataplane/control/flow_reports.h"

#include "dataplane/control/trace_formatter.h"

namespace nimbus::dataplane {
namespace {

// A worker forwards nothing while it copies a page.
constexpr size_t max_flows_in_a_page = 4096;
constexpr size_t max_records_for_a_page = 32'768;

// Longer than an operator's interval, and than the pauses between a client's first SYNs.
constexpr Seconds nat_refusal_shown_for = 10;

std::optional<PortId> chosen_port(const Field& request, const config::Platform& platform) {
  return request["port"] ? std::optional(platform.read_port_name(request["port"])) : std::nullopt;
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

Json flow_report(const ListedFlow& listed, const config::Platform& platform, Seconds now) {
  const Flow& flow = listed.flow;
  const FlowKey& key = flow.key;
  Json report{{"port", platform.ports[index(key.port)].name},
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
          {"protocol", rule.protocol ? config::protocol_name(*rule.protocol) : "Any"},
          {"ports", rule.ports},
          {"hits", counted.hits->load(std::memory_order_relaxed)}};
}

}  // namespace

std::vector<FlowUsage> flow_usage(const config::Platform& platform, const OnWorker& on_worker) {
  std::vector<FlowUsage> usage(platform.ports.size());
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

Json flows_report(const Field& request, const config::Platform& platform,
                  const OnWorker& on_worker) {
  const auto port = chosen_port(request, platform);
  const auto cursor = request["cursor"].value_or<uint64_t>(0);
  if (cursor >> 32 >= platform.workers) request["cursor"].refuse("is not one that was given out");
  const auto worker = static_cast<unsigned>(cursor >> 32);

  std::vector<ListedFlow> page;
  page.reserve(max_flows_in_a_page);
  uint64_t next = 0;
  Seconds now = 0;
  on_worker(worker, [&](const Context& context) {
    const std::span<const Flow> records = context.flows.table().records();
    size_t at = cursor & UINT32_MAX;
    for (const size_t end = std::min(records.size(), at + max_records_for_a_page);
         at < end && page.size() < max_flows_in_a_page; ++at) {
      const Flow& flow = records[at];
      if (!flow.live || flow.expires < context.now || (port && flow.key.port != port)) continue;
      page.push_back({flow, context.rules.is_offloaded(flow)});
      review(page.back().flow, *context.tables.attachment(flow.key.port).firewall, context.now);
    }
    next = at < records.size() ? uint64_t{worker} << 32 | at : uint64_t{worker + 1} << 32;
    now = context.now;
  });

  Json report{{"flows", json_list(page, [&](const ListedFlow& flow) {
                 return flow_report(flow, platform, now);
               })}};
  if (next >> 32 < platform.workers) report["cursor"] = next;
  return report;
}

Json rules_report(const Field& request, const config::Platform& platform, const Tables& tables) {
  const auto port = chosen_port(request, platform);
  const bool only_hit = request["onlyHit"].value_or(false);
  Json rules = Json::array();
  for (const Attachment& attachment : tables.attachments) {
    if (attachment.firewall == nullptr || (port && attachment.port != port)) continue;
    for (const Direction direction : directions) {
      for (const CountedRule& counted : attachment.firewall->rules(direction)) {
        if (only_hit && *counted.hits == 0) continue;
        rules.push_back(rule_report(counted, direction));
        rules.back()["port"] = attachment.interface->port;
      }
    }
  }
  return {{"rules", rules}};
}

}  // namespace nimbus::dataplane
