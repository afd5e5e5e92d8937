#include "dpu_operator/frr_config.h"

#include "config/network.h"
#include "config/platform.h"

namespace nimbus::dpu_operator {
namespace {

constexpr const char* header = "! Written by nimbus-operator, which undoes any change.\n";

// Spelt as FRR prints it back, so that reloading it changes nothing. The route map keeps the DPU
// from carrying one switch's routes to the other. With kernel next-hop groups, FRR 8.4 does not
// put back an uplink that has been down. Switches may send only a default route, which must then
// serve to reach the other VTEPs.
constexpr const char* body = R"(no zebra nexthop kernel enable
!
ip nht resolve-via-default
!
bgp as-path access-list originated-here seq 5 permit ^$
!
route-map own-routes permit 10
 match as-path originated-here
exit
!
router bgp {asn}
 bgp router-id {vtep}
 no bgp ebgp-requires-policy
 no bgp default ipv4-unicast
 coalesce-time 100
 bgp bestpath as-path multipath-relax
 neighbor fabric peer-group
 neighbor fabric remote-as external
 neighbor fabric bfd
 neighbor fabric timers 3 9
 neighbor fabric timers connect 1
 neighbor fabric capability extended-nexthop
{uplinks} neighbor {dataplane} remote-as internal
 neighbor {dataplane} passive
 neighbor {successor} remote-as internal
 neighbor {successor} passive
 !
 address-family ipv4 unicast
  network {vtep}/32
  neighbor fabric activate
  neighbor fabric route-map own-routes out
 exit-address-family
 !
 address-family l2vpn evpn
  neighbor fabric activate
  neighbor fabric route-map own-routes out
  neighbor {dataplane} activate
  neighbor {successor} activate
 exit-address-family
exit
)";

}  // namespace

std::string frr_config(const std::optional<FabricIdentity>& identity,
                       const std::vector<std::string>& uplinks) {
  if (!identity) return header;
  std::string neighbours;
  for (const std::string& uplink : uplinks)
    neighbours += fmt::format(" neighbor {} interface peer-group fabric\n",
                              must(config::interface_name(uplink)));
  return header + fmt::format(body, fmt::arg("asn", identity->asn),
                              fmt::arg("vtep", identity->vtep.text()),
                              fmt::arg("uplinks", neighbours),
                              fmt::arg("dataplane", config::Evpn().source.text()),
                              fmt::arg("successor", config::Evpn().spare_source().text()));
}

}  // namespace nimbus::dpu_operator
