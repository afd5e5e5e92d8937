// The sections of `nimbus status`, with their titles and columns.
#pragma once

#include "inspect/status.h"

namespace nimbus::inspect {

class Sections {
 public:
  std::vector<Section> in_order() const {
    return {problems_,        machines_, checks_,      dpus_,     rollouts_,   tenants_,
            clusters_,        pools_,    orders_,      fabrics_,  partitions_, leafgroups_,
            balancers_,       vpcs_,     attachments_, policies_, public_ips_, peerings_,
            direct_connects_, events_};
  }

 protected:
  Section problems_{"problems", "Problems", {"kind", "name", "reason", "message"}};
  Section machines_{
      "machines",
      "Machines",
      {"name", "zone", "type", "tenant", "cluster", "pool", "state", "boot", "ready"}};
  Section checks_{"checks", "Checks", {"machine", "name", "passes", "reason", "message"}};
  Section rollouts_{
      "rollouts", "Rollouts", {"kind", "name", "machines", "updated", "updating", "reason"}};
  Section tenants_{"tenants", "Tenants", {"name", "machines", "clusters", "ready"}};
  Section clusters_{"clusters", "Clusters", {"namespace", "name", "vpc", "machines", "ready"}};
  Section pools_{"pools",
                 "Node Pools",
                 {"namespace", "cluster", "name", "type", "target", "current", "queued", "ready"}};
  Section orders_{"machineOrders",
                  "Machine orders",
                  {"namespace", "name", "type", "machine", "addresses", "ready"}};
  Section fabrics_{
      "fabrics", "Fabrics", {"name", "manager", "machines", "switches", "partitions", "ready"}};
  Section partitions_{
      "partitions", "InfiniBand partitions", {"fabric", "pkey", "namespace", "vpc", "machines"}};
  Section leafgroups_{
      "leafgroups", "Leafgroups", {"fabric", "superpod", "leafgroup", "type", "machines", "free"}};
  Section balancers_{
      "loadBalancers", "Load balancers", {"namespace", "cluster", "service", "address", "scope"}};
  Section dpus_{"dpus", "DPUs", {"name", "machine", "vtep", "asn", "uplinks", "ready"}};
  Section vpcs_{
      "vpcs", "VPCs", {"namespace", "name", "vni", "prefixes", "machines", "encryption", "ready"}};
  Section attachments_{"attachments",
                       "Attachments",
                       {"namespace", "name", "vpc", "machine", "interface", "addresses", "ready"}};
  Section policies_{"firewallPolicies",
                    "Firewall policies",
                    {"namespace", "name", "vpc", "priority", "rules", "attachments", "ready"}};
  Section public_ips_{
      "publicIPs", "Public IPs", {"namespace", "name", "address", "attachment", "ready"}};
  Section peerings_{
      "peerings", "Peerings", {"namespace", "name", "vpc", "peer", "imported", "ready"}};
  Section direct_connects_{
      "directConnects", "Direct connects", {"namespace", "name", "vpc", "edge", "routes", "ready"}};
  Section events_{"events", "Recent transitions", {"time", "kind", "name", "reason", "message"}};
};

}  // namespace nimbus::inspect
