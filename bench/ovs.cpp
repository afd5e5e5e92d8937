// Open vSwitch with DPDK, set up to do the same job: source check, route, TTL, MACs and VXLAN.
#include "base/files.h"
#include "base/text.h"
#include "contenders.h"
#include "workload.h"

namespace nimbus::bench {
namespace {

class Ovs {
 public:
  explicit Ovs(Contender& contender)
      : contender_(contender), root_(directory_of(own_executable()) + "/../tools/ovs") {
    if (!file_exists(root_)) fail("Open vSwitch is not unpacked; run `make setup`");
  }

  void start() {
    const std::string database = contender_.path("conf.db");
    run_checked(command("usr/bin/ovsdb-tool",
                        {"create", database, root_ + "/usr/share/openvswitch/vswitch.ovsschema"}));
    contender_.start(command("usr/sbin/ovsdb-server",
                             {database, "--remote=punix:" + contender_.path("db.sock")}));
    contender_.await("db.sock");
    // The signature cache suits 10,000 flows better than the exact-match one, and the revalidator
    // is slowed so that it takes nothing from the one CPU.
    vsctl(
        "--no-wait init -- set Open_vSwitch . other_config:dpdk-init=true "
        "other_config:smc-enable=true other_config:emc-insert-inv-prob=0 "
        "other_config:max-idle=3600000 other_config:max-revalidator=60000",
        {fmt::format("other_config:pmd-cpu-mask=0x{:x}{}", 1U << contender_.cpu % 4,
                     std::string(contender_.cpu / 4, '0')),
         "other_config:dpdk-extra=--no-huge --legacy-mem --no-pci -m 1800 --no-shconf "
         "--no-telemetry"});
    contender_.start(command("usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
                             {"--unixctl=" + contender_.path("control")}));
    contender_.await("control");
  }

  void add_bridges() const {
    vsctl(
        fmt::format("add-br underlay -- set bridge underlay datapath_type=netdev fail_mode=secure "
                    "other_config:hwaddr={} -- add-port underlay fabric "
                    "-- set interface fabric type=dpdkvhostuser",
                    Workload::uplink_mac));
    vsctl(
        fmt::format("add-br overlay -- set bridge overlay datapath_type=netdev fail_mode=secure "
                    "-- add-port overlay host -- set interface host type=dpdkvhostuser "
                    "-- add-port overlay tunnel -- set interface tunnel type=vxlan "
                    "options:remote_ip=flow options:key=flow options:local_ip={}",
                    Workload::vtep));
    write_file("/proc/sys/net/ipv6/conf/underlay/disable_ipv6", "1");
    run_checked(
        {"ip", "-batch", "-"},
        fmt::format("address add {}/24 dev underlay\nlink set underlay up\n", Workload::vtep));
    for (size_t nth = 0; nth < Workload::vtep_count; ++nth)
      appctl(fmt::format("tnl/neigh/set underlay {} {}", Workload::route(nth).vtep,
                         Workload::switch_mac));
  }

  void add_flows() const {
    ofctl("underlay", "in_port=LOCAL,actions=output:fabric\nin_port=fabric,actions=LOCAL\n");
    const uint32_t vni = number(Workload::vni);
    std::string flows = fmt::format(
        "table=0,in_port=host,dl_src={0},dl_dst={1},ip,nw_src={2},actions=goto_table:1\n"
        "table=2,ip,nw_dst={2},actions=dec_ttl,mod_dl_src:{1},mod_dl_dst:{0},output:host\n",
        Workload::host_mac, config::gateway_mac, Workload::host);
    for (size_t nth = 0; nth < Workload::route_count; ++nth) {
      const auto [prefix, vtep, mac] = Workload::route(nth);
      flows += fmt::format(
          "table=1,ip,nw_dst={0},actions=dec_ttl,mod_dl_src:{3},mod_dl_dst:{2},"
          "set_field:{1}->tun_dst,set_field:{4}->tun_id,output:tunnel\n"
          "table=0,in_port=tunnel,tun_id={4},tun_src={1},dl_dst={3},ip,nw_src={0},"
          "actions=goto_table:2\n",
          prefix, vtep, mac, Workload::router_mac, vni);
    }
    ofctl("overlay", flows);
    // It starts at 10,000 and grows only as the revalidator runs; past it, every packet is slow.
    appctl("upcall/set-flow-limit 200000");
  }

 private:
  Command command(const std::string& program, const Command& arguments) const {
    Command words{"env"};
    for (const char* kind : {"RUN", "LOG", "DB", "SYSCONF"})
      words.push_back(fmt::format("OVS_{}DIR={}", kind, contender_.directory));
    words.push_back(root_ + "/" + program);
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }

  void vsctl(const std::string& line, const Command& more = {}) const {
    Command words = split("--timeout=60 " + line, ' ');
    words.insert(words.end(), more.begin(), more.end());
    run_checked(command("usr/bin/ovs-vsctl", words));
  }

  void appctl(const std::string& line) const {
    run_checked(
        command("usr/bin/ovs-appctl",
                split(fmt::format("--target {} {}", contender_.path("control"), line), ' ')));
  }

  void ofctl(const std::string& bridge, const std::string& flows) const {
    run_checked(
        command("usr/bin/ovs-ofctl", {"-O", "OpenFlow14", "--bundle", "add-flows", bridge, "-"}),
        flows);
  }

  Contender& contender_;
  std::string root_;
};

}  // namespace

void start_ovs(Contender& contender) {
  Ovs ovs(contender);
  ovs.start();
  ovs.add_bridges();
  ovs.add_flows();
}

}  // namespace nimbus::bench
