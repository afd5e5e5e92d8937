#include "inspect/switch_filters.h"

#include "base/text.h"

namespace nimbus::inspect {

SwitchPort SwitchPort::parse(const std::string& text, const kube::Objects<api::Dpu>& dpus) {
  const auto parts = split(text, '=');
  if (parts.size() != 2 || !is_word(parts[0], "-_./"))
    fail("'{}' is not a port and what is cabled to it, such as swp1=dpu-1", one_line(text));
  if (const api::Dpu* dpu = dpus.find(parts[1])) return {parts[0], dpu->spec.vtep};
  if (const auto vtep = Ip4::parse(parts[1])) return {parts[0], *vtep};
  fail("{}: there is no DPU '{}'; register its Machine first", parts[0], one_line(parts[1]));
}

std::string frr_filters(const std::vector<SwitchPort>& ports) {
  std::string maps;
  std::string ipv4;
  std::string evpn;
  for (const SwitchPort& port : ports) {
    maps += fmt::format(R"(ip prefix-list nimbus-{0} seq 5 permit {1}/32
route-map nimbus-{0}-ipv4 permit 1
 match ip address prefix-list nimbus-{0}
route-map nimbus-{0}-evpn permit 1
 match ip next-hop address {1}
exit
)",
                        port.name, port.vtep);
    ipv4 += fmt::format("  neighbor {0} route-map nimbus-{0}-ipv4 in\n", port.name);
    evpn += fmt::format("  neighbor {0} route-map nimbus-{0}-evpn in\n", port.name);
  }
  return fmt::format(R"({}router bgp
 address-family ipv4 unicast
{} exit-address-family
 address-family l2vpn evpn
{} exit-address-family
exit
)",
                     maps, ipv4, evpn);
}

std::string nftables_filters(const std::vector<SwitchPort>& ports) {
  std::string text = "add table inet nimbus\n";
  for (const SwitchPort& port : ports)
    text += fmt::format(
        R"(add chain inet nimbus from_{0} {{ type filter hook prerouting priority raw; }}
flush chain inet nimbus from_{0}
add rule inet nimbus from_{0} iifname "{0}" ip saddr != {1} counter drop
add rule inet nimbus from_{0} iifname "{0}" ip6 saddr != {{ ::, fe80::/10 }} counter drop
)",
        port.name, port.vtep);
  return text;
}

}  // namespace nimbus::inspect
