#include "cli/flow_tables.h"

#include "base/table.h"
#include "base/text.h"
#include "net/socket.h"

namespace nimbus::cli {
namespace {

std::string describe_endpoint(const Field& endpoint) {
  if (!endpoint) return "";
  const auto port = endpoint["port"].as<uint16_t>();
  return port == 0 ? endpoint["address"].text()
                   : IpAndPort{endpoint["address"].as<Ip>(), port}.text();
}

std::string describe_peers(const Field& rule) {
  constexpr size_t max_shown = 4;
  std::vector<std::string> peers = rule["peers"].list<std::string>();
  if (!rule["byLabel"].value_or(false)) return peers.empty() ? "any" : join(peers);
  if (peers.size() > max_shown) {
    peers.resize(max_shown);
    peers.emplace_back("...");
  }
  return "by label: " + (peers.empty() ? "none" : join(peers));
}

}  // namespace

std::string describe_flows(const Field& report) {
  const auto row = [](const Field& flow) {
    return Row{flow["port"].text(),
               flow["direction"].text(),
               flow["protocol"].text(),
               describe_endpoint(flow["local"]),
               describe_endpoint(flow["translated"]),
               describe_endpoint(flow["remote"]),
               flow["state"].text(),
               flow["expiresInSeconds"].text() + "s",
               flow["packets"].text(),
               flow["bytes"].text()};
  };
  return format_table({"PORT", "DIRECTION", "PROTOCOL", "LOCAL", "SEEN AS", "REMOTE", "STATE",
                       "EXPIRES", "PACKETS", "BYTES"},
                      report["flows"].each(row));
}

std::string describe_rules(const Field& report) {
  const auto listed = [](const Field& items) {
    return items.items().empty() ? "any" : join(items.list<std::string>());
  };
  const auto row = [&](const Field& rule) {
    return Row{rule["port"].text(),  rule["name"].text(),     rule["action"].text(),
               describe_peers(rule), rule["protocol"].text(), listed(rule["ports"]),
               rule["hits"].text()};
  };
  return format_table({"PORT", "RULE", "ACTION", "PEERS", "PROTOCOL", "PORTS", "HITS"},
                      report["rules"].each(row));
}

}  // namespace nimbus::cli
