// Open vSwitch with DPDK, set up to do the same job: source check, connection tracking, rules,
// NAT, route, TTL, MACs and VXLAN.
#include "base/files.h"
#include "base/text.h"
#include "contenders.h"

namespace nimbus::bench {
namespace {

// Tables 0 to 2 admit, judge and route what a host sends; 0, 3 and 4, what it is sent.
std::string flows_for(const Workload& job) {
  const bool is_v4 = job.family == Family::v4;
  const char* ip = is_v4 ? "ip" : "ipv6";
  const char* field = is_v4 ? "nw" : "ipv6";
  const auto track = [&](int judged_in) {
    if (job.rule_count == 0) return fmt::format("goto_table:{}", judged_in + 1);
    return fmt::format("ct(table={},zone=1{})", judged_in, job.translates ? ",nat" : "");
  };
  std::string flows = fmt::format(
      "table=0,in_port=host,dl_src={0},dl_dst={1},{3},{4}_src={2},actions={5}\n"
      "table=1,priority=60000,ct_state=+trk+est,actions=goto_table:2\n"
      "table=3,ct_state=+trk+est,actions=goto_table:4\n"
      "table=4,{3},{4}_dst={2},actions=dec_ttl,mod_dl_src:{1},mod_dl_dst:{0},output:host\n",
      Workload::host_mac, config::gateway_mac, job.host(), ip, field, track(1));
  const std::string nat =
      fmt::format(",nat(src={}:{})", Workload::nat_block.address, Workload::nat_block.ports.text());
  // No two rules overlap, so they share a priority, and one lookup finds any.
  for (size_t nth = 0; nth < job.rule_count; ++nth) {
    const config::Rule rule = job.rule(nth);
    flows += fmt::format(
        "table=1,ct_state=+trk+new,{},nw_proto={},{}_dst={},tp_dst={},actions=ct(commit,zone=1{}),"
        "goto_table:2\n",
        ip, static_cast<int>(job.protocol), field, rule.peers.front(), rule.ports.front().first,
        job.translates ? nat : "");
  }
  for (size_t nth = 0; nth < Workload::route_count; ++nth) {
    const auto [prefix, vtep, mac] = job.route(nth);
    flows += fmt::format(
        "table=2,{5},{6}_dst={0},actions=dec_ttl,mod_dl_src:{3},mod_dl_dst:{2},"
        "set_field:{1}->tun_dst,set_field:{4}->tun_id,output:tunnel\n"
        "table=0,in_port=tunnel,tun_id={4},tun_src={1},dl_dst={3},{5},{6}_src={0},actions={7}\n",
        prefix, vtep, mac, Workload::router_mac, number(Workload::vni), ip, field, track(3));
  }
  return flows;
}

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
    // The revalidator is slowed so that it takes nothing from the one CPU.
    vsctl(
        "--no-wait init -- set Open_vSwitch . other_config:dpdk-init=true "
        "other_config:max-idle=3600000 other_config:max-revalidator=60000",
        {fmt::format("other_config:pmd-cpu-mask=0x{:x}{}", 1U << contender_.cpu % 4,
                     std::string(contender_.cpu / 4, '0')),
         "other_config:dpdk-extra=--no-huge --legacy-mem --no-pci -m 1800 --no-shconf "
         "--no-telemetry"});
    contender_.start(command("usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
                             {"--unixctl=" + contender_.path("control")}));
    contender_.await("control");
  }

  // Which of its caches pays depends on the number of flows.
  void use_caches(bool exact_match, bool signature) const {
    vsctl(fmt::format(
        "set Open_vSwitch . other_config:emc-insert-inv-prob={} other_config:smc-enable={}",
        exact_match ? 100 : 0, signature));
  }

  void add_bridges() const {
    // An earlier one was killed, which leaves these behind.
    for (const char* name : {"underlay", "overlay", "ovs-netdev"})
      run({"ip", "link", "delete", name});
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
      appctl(fmt::format("tnl/neigh/set underlay {} {}", Workload::far_vtep(nth),
                         Workload::switch_mac));
  }

  void add_flows(const Workload& job) const {
    // As long as Nimbus keeps a flow, so that none lapses between turns.
    vsctl(
        "-- --id=@new create Datapath datapath_version=0 -- set Open_vSwitch . "
        "datapaths:netdev=@new");
    vsctl("add-zone-tp netdev zone=1 udp_first=180 udp_single=180 udp_multiple=180");
    ofctl("underlay", "in_port=LOCAL,actions=output:fabric\nin_port=fabric,actions=LOCAL\n");
    const std::string flows = flows_for(job);
    ofctl("overlay", flows);
    // It starts at 10,000 and grows only as the revalidator runs; past it, every packet is slow.
    appctl("upcall/set-flow-limit 200000");
  }

 private:
  Command command(const std::string& program, const Command& arguments) const {
    // Its connections get huge pages, as those of Nimbus do.
    Command words{"env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"};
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

void start_ovs(Contender& contender, const Workload& job) {
  Ovs ovs(contender);
  ovs.start();
  ovs.add_bridges();
  ovs.add_flows(job);
  for (const auto& caches : {std::pair(true, true), {false, true}, {false, false}})
    contender.tunings.emplace_back([ovs, caches] { ovs.use_caches(caches.first, caches.second); });
}

}  // namespace nimbus::bench
