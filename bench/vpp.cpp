// FD.io's VPP, set up to do the same job: source check, connection tracking, rules, NAT, route,
// TTL, MACs and VXLAN.
#include <linux/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "contenders.h"

namespace nimbus::bench {
namespace {

constexpr std::string_view host_port = "VirtualEthernet0/0/0";
constexpr std::string_view fabric_port = "VirtualEthernet0/0/1";

// All runs on its main thread, which spares it handing packets over on its one CPU.
std::string startup_for(const Contender& contender, const Workload& job) {
  return fmt::format(R"(
unix {{ nodaemon runtime-dir {0} cli-listen {0}/control startup-config {0}/commands }}
cpu {{ main-core {1} }}
memory {{ main-heap-size 4G main-heap-page-size default }}
buffers {{ page-size default }}
statseg {{ size 128M socket-name {0}/statistics }}
acl-plugin {{ connection hash buckets 1048576 connection count max 1100000 }}
plugins {{
  plugin default {{ disable }}
  plugin acl_plugin.so {{ enable }}
  plugin nat_plugin.so {{ {2} }}
  plugin urpf_plugin.so {{ enable }}
  plugin vhost_plugin.so {{ enable }}
  plugin vxlan_plugin.so {{ enable }}
}})",
                     contender.directory, contender.cpu, job.translates ? "enable" : "disable");
}

std::string ports_for(const Contender& contender, const Workload& job) {
  const Prefix link(job.host(), bits_in(job.family) - 1);
  return fmt::format(R"(ip table add 1
ip6 table add 1
create vhost-user socket {0}/host server hwaddr {3}
create vhost-user socket {0}/fabric server hwaddr {4}
set interface ip table {1} 1
set interface ip6 table {1} 1
set interface ip address {1} {5}/{6}
set ip neighbor {1} {7} {8} static
set urpf {9} rx strict {1}
set interface ip address {2} {10}/24
set interface ip vxlan-bypass {2}
set interface state {1} up
set interface state {2} up
)",
                     contender.directory, host_port, fabric_port, config::gateway_mac,
                     Workload::uplink_mac, link.first(), link.length(), job.host(),
                     Workload::host_mac, job.family == Family::v4 ? "ip4" : "ip6", Workload::vtep);
}

// Routes point at a neighbour on each tunnel, so no bridge is in the path.
std::string tunnels_for(const Workload& job) {
  const Ip links =
      job.family == Family::v4 ? Ip(Ip4{{169, 254, 0, 0}}) : Ip(Family::v6, Uint128{0xfdff} << 112);
  std::string commands;
  for (size_t far = 0; far < Workload::vtep_count; ++far) {
    const Ip4 vtep = Workload::far_vtep(far);
    commands +=
        fmt::format(R"(set ip neighbor {0} {1} {2} static
create vxlan tunnel src {3} dst {1} vni {4} instance {5} decap-next node ethernet-input
set interface mac address vxlan_tunnel{5} {6}
set interface ip table vxlan_tunnel{5} 1
set interface ip6 table vxlan_tunnel{5} 1
set interface ip address vxlan_tunnel{5} {7}/{8}
set ip neighbor vxlan_tunnel{5} {9} {10} static
)",
                    fabric_port, vtep, Workload::switch_mac, Workload::vtep, number(Workload::vni),
                    far, Workload::router_mac, links + Uint128{2} * far, bits_in(job.family) - 1,
                    links + (2 * far + 1), config::default_router_mac(vtep));
    if (job.translates) commands += fmt::format("set interface nat44 out vxlan_tunnel{}\n", far);
  }
  for (size_t nth = 0; nth < Workload::route_count; ++nth) {
    const size_t far = nth / Workload::routes_per_vtep;
    commands += fmt::format("ip route add {} table 1 via {} vxlan_tunnel{}\n",
                            job.route(nth).prefix, links + (2 * far + 1), far);
  }
  return commands;
}

// With NAT, its sessions track the connections, so the rules need not do that too.
std::string rules_for(const Workload& job) {
  if (job.rule_count == 0) return "";
  const Prefix any(job.host(), 0);
  std::vector<std::string> rules;
  for (size_t nth = 0; nth < job.rule_count; ++nth) {
    const config::Rule rule = job.rule(nth);
    rules.push_back(fmt::format(
        "{} src {} dst {} proto {} dport {}", job.translates ? "permit" : "permit+reflect", any,
        rule.peers.front(), static_cast<int>(job.protocol), rule.ports.front().first));
  }
  const std::string outbound =
      fmt::format("set acl-plugin acl {}\nset acl-plugin interface {} input acl 0\n",
                  join(rules, " , "), host_port);
  if (!job.translates)
    return fmt::format(
        "{0}set acl-plugin acl deny src {1} dst {1}\nset acl-plugin interface {2} output acl 1\n",
        outbound, any, host_port);
  return fmt::format(R"({}nat44 plugin enable sessions 200000 inside-vrf 1 outside-vrf 1
nat44 add address {}
set interface nat44 in {}
)",
                     outbound, Workload::nat_block.address, host_port);
}

// It would use reserved huge pages, which a benchmark may not set aside. This gives it transparent
// ones in their place, for all but the generator's memory.
void give_huge_pages(pid_t process) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  constexpr uintptr_t huge_page = 2 << 20;
  for (const std::string& line : split(read_file(fmt::format("/proc/{}/maps", process)), '\n')) {
    if (line.find(" rw") == std::string::npos || line.find("nohuge") != std::string::npos) continue;
    const uintptr_t end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
    for (uintptr_t at = (std::stoul(line, nullptr, 16) + huge_page - 1) / huge_page * huge_page;
         at + huge_page <= end; at += huge_page) {
      const iovec page{std::bit_cast<void*>(at), huge_page};
      syscall(SYS_process_madvise, handle.get(), &page, 1, MADV_COLLAPSE, 0);
    }
  }
}

}  // namespace

void start_vpp(Contender& contender, const Workload& job) {
  write_file(contender.path("commands"),
             ports_for(contender, job) + rules_for(job) + tunnels_for(job) +
                 fmt::format("create vhost-user socket {} server\n", contender.path("ready")));
  write_file(contender.path("startup.conf"), startup_for(contender, job));
  contender.start({"vpp", "-c", contender.path("startup.conf")});
  contender.await("ready");
  contender.tunings.emplace_back(
      [process = contender.processes.back().id()] { give_huge_pages(process); });
}

}  // namespace nimbus::bench
