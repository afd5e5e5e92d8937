#include "dataplane/ports/ethdev.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <sched.h>

#include <csignal>
#include <optional>

#include "base/text.h"
#include "config/device.h"
#include "dataplane/ports/isolation.h"

namespace nimbus::dataplane {
namespace {

void require(int result, std::string_view action, const std::string& device) {
  if (result < 0) fail("cannot {} the DPDK device {}: {}", action, device, rte_strerror(-result));
}

void require_sharing(const Result<void>& result, const std::string& device) {
  if (!result)
    fail(
        "cannot share the DPDK device {} with the kernel, as {}; give the uplink a nextHopMac in "
        "place of its interface, or leave out its device",
        device, result.error());
}

// The ports of one PCI device are probed one by one, which a driver with representors allows.
uint16_t probe(const std::string& device) {
  if (const int result = rte_dev_probe(device.c_str()); result != -EEXIST)
    require(result, "open", device);
  rte_dev_iterator matches{};
  const std::string name = split(device, ',').front();
  const bool is_representor = !config::representor_of(device).empty();
  require(rte_eth_iterator_init(&matches, (is_representor ? device : name).c_str()), "find",
          device);
  const uint16_t ethdev = rte_eth_iterator_next(&matches);
  if (ethdev == RTE_MAX_ETHPORTS) fail("the DPDK device {} has no Ethernet port", device);
  rte_eth_iterator_cleanup(&matches);
  return ethdev;
}

// Where the CPU does not state its clock's rate, DPDK sleeps for 100 ms to measure that, and goes
// by the time that has really passed. While this lives, signals cut the sleep to at most 20 ms.
class SleepLimit {
 public:
  SleepLimit() {
    struct sigaction ignoring{};
    ignoring.sa_handler = [](int) {};
    ignoring.sa_flags = SA_RESTART;
    sigaction(SIGRTMIN, &ignoring, nullptr);
    sigevent to_us{.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_THREAD_ID};
    to_us._sigev_un._tid = gettid();
    checked(timer_create(CLOCK_MONOTONIC, &to_us, &timer_), "make a timer");
    constexpr itimerspec repeating{{.tv_nsec = 20'000'000}, {.tv_nsec = 20'000'000}};
    timer_settime(timer_, 0, &repeating, nullptr);
  }
  SleepLimit(SleepLimit&&) = delete;
  ~SleepLimit() { timer_delete(timer_); }

 private:
  timer_t timer_{};
};

}  // namespace

std::vector<unsigned> allowed_cpus() {
  cpu_set_t allowed;
  checked(sched_getaffinity(0, sizeof allowed, &allowed), "list this process's CPUs");
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  return cpus;
}

void pin_to_cpu(unsigned cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  checked(sched_setaffinity(0, sizeof only, &only), "run on CPU {}", cpu);
}

void start_dpdk(bool hugepages, size_t buffers, const std::vector<std::string>& more_arguments) {
  std::vector<std::string> arguments{"nimbus", "--no-telemetry", "--log-level=*:warning",
                                     fmt::format("--lcores=0@({})", join(allowed_cpus(), ","))};
  if (hugepages) {
    // Allowing only what is no NIC keeps DPDK from probing any until it is asked to. The auxiliary
    // bus has a BlueField's own sub-functions.
    arguments.insert(arguments.end(),
                     {"--in-memory", "--allow=0000:00:00.0", "--allow=auxiliary:"});
  } else {
    arguments.insert(arguments.end(), {"--no-huge", "--no-pci", "--no-shconf", "-m",
                                       std::to_string(mebibytes_for(buffers))});
  }
  arguments.insert(arguments.end(), more_arguments.begin(), more_arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  // With arguments of the user's, it may probe devices, whose drivers need their sleep.
  std::optional<SleepLimit> limit;
  if (more_arguments.empty()) limit.emplace();
  if (rte_eal_init(static_cast<int>(pointers.size()), pointers.data()) < 0)
    fail("cannot start DPDK: {}", rte_strerror(rte_errno));
}

rte_mempool* make_buffer_pool(size_t buffers, uint16_t room) {
  constexpr unsigned cached_per_thread = 128;
  rte_mempool* pool =
      rte_pktmbuf_pool_create("packets", static_cast<unsigned>(buffers), cached_per_thread, 0,
                              static_cast<uint16_t>(RTE_PKTMBUF_HEADROOM + room), SOCKET_ID_ANY);
  if (pool == nullptr) fail("cannot make {} packet buffers: {}", buffers, rte_strerror(rte_errno));
  return pool;
}

rte_mbuf* buffer_holding(rte_mempool* pool, ByteView frame) {
  rte_mbuf* buffer = frame.size() <= frame_room ? rte_pktmbuf_alloc(pool) : nullptr;
  if (buffer != nullptr)
    std::copy_n(frame.data(), frame.size(),
                rte_pktmbuf_append(buffer, static_cast<uint16_t>(frame.size())));
  return buffer;
}

ByteView frame_in(const rte_mbuf* buffer) {
  return {rte_pktmbuf_mtod(buffer, const uint8_t*), buffer->data_len};
}

uint16_t open_ethdev(const std::string& device, uint16_t queues, rte_mempool* pool, Takes takes) {
  constexpr uint32_t jumbo_mtu = 9100;
  const uint16_t ethdev = probe(device);
  rte_eth_dev_info abilities{};
  require(rte_eth_dev_info_get(ethdev, &abilities), "query", device);
  if (std::min(abilities.max_rx_queues, abilities.max_tx_queues) < queues)
    fail("the DPDK device {} needs a queue for each of the {} workers", device, queues);

  rte_eth_conf settings{};
  if (abilities.max_rx_pktlen >= jumbo_mtu + 32 && rte_pktmbuf_data_room_size(pool) >= frame_room)
    settings.rxmode.mtu = jumbo_mtu;
  auto& spread_by = settings.rx_adv_conf.rss_conf.rss_hf;
  spread_by =
      abilities.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP);
  if (spread_by != 0) settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
  require(rte_eth_dev_configure(ethdev, queues, queues, &settings), "configure", device);

  const auto anywhere = static_cast<unsigned>(SOCKET_ID_ANY);
  for (uint16_t queue = 0; queue < queues; ++queue) {
    require(rte_eth_rx_queue_setup(ethdev, queue, ring_descriptors, anywhere, nullptr, pool),
            "set up", device);
    require(rte_eth_tx_queue_setup(ethdev, queue, ring_descriptors, anywhere, nullptr), "set up",
            device);
  }
  // With af_packet the kernel has its own copy of each packet. The tap driver can be isolated only
  // once it has queues, and mlx5 only until it is started.
  const bool is_isolated =
      takes == Takes::only_tunnels && std::string_view(abilities.driver_name) != "net_af_packet";
  if (is_isolated) require_sharing(isolate(ethdev), device);
  require(rte_eth_dev_start(ethdev), "start", device);
  if (is_isolated)
    require_sharing(claim_tunnels(ethdev, queues, spread_by), device);
  else
    rte_eth_promiscuous_enable(ethdev);  // Virtual devices have no filter to open.
  return ethdev;
}

void close_ethdev(uint16_t ethdev) {
  rte_eth_dev_info about{};
  const bool has_device = rte_eth_dev_info_get(ethdev, &about) == 0 && about.device != nullptr;
  rte_eth_dev_stop(ethdev);
  rte_eth_dev_close(ethdev);
  if (has_device && rte_eth_find_next_of(0, about.device) == RTE_MAX_ETHPORTS)
    rte_dev_remove(about.device);
}

bool ethdev_has_carrier(uint16_t ethdev) {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(ethdev, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

Mac ethdev_mac(uint16_t ethdev) {
  rte_ether_addr address{};
  rte_eth_macaddr_get(ethdev, &address);
  return std::bit_cast<Mac>(address);
}

}  // namespace nimbus::dataplane
