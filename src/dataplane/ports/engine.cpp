#include "dataplane/ports/engine.h"

#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_rcu_qsbr.h>

#include <future>

#include "base/text.h"
#include "dataplane/ports/buffers.h"
#include "dataplane/ports/cryptodev.h"
#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/kernel_interface.h"

namespace nimbus::dataplane {
namespace {

// Above any VPC's, so that an oversized packet reaches us and can be answered.
constexpr unsigned port_mtu = 9216;

void check_cpus(const config::Platform& platform) {
  const auto allowed = allowed_cpus();
  for (const unsigned cpu : platform.cpus)
    if (std::ranges::count(allowed, cpu) == 0)
      fail("platform.cpus: this process may not use CPU {}; it has {}", cpu, join(allowed));
}

// Under an operator an uplink's MTU is raised too, so that it never limits the Zone's.
void prepare_kernel_side(const config::Port& port, bool has_an_operator) {
  if (port.interface.empty()) return;
  const KernelInterface interface(port.interface);
  if (port.is_uplink()) {
    if (has_an_operator && interface.mtu() < port_mtu)  // The NIC may have no jumbo frames.
      ignoring(ErrorKind::other, [&] { interface.set_mtu(port_mtu); });
    interface.set_up(true);
  } else {
    interface.hide_from_kernel();
    interface.set_mtu(port_mtu);
  }
}

// Debian 12's kernel lets sockets share only an interface that is up, and mlx5 raises its own. It
// is lowered again, since a host's carrier is HostLinks' to give.
auto while_raised(const config::Port& port, const auto& open) {
  const KernelInterface interface(port.interface);
  if (interface.is_up()) return open();
  interface.set_up(true);
  auto opened = open();
  interface.set_up(false);
  return opened;
}

// A device is left until it is this process's turn.
std::vector<OpenPort> open_interfaces(const config::Platform& platform, rte_mempool* pool) {
  const auto open = [&](const config::Port& port) -> std::unique_ptr<PacketSockets> {
    if (!port.device.empty()) return nullptr;
    return std::make_unique<PacketSockets>(while_raised(
        port, [&] { return open_sockets(port, static_cast<uint16_t>(platform.workers), pool); }));
  };
  std::vector<std::future<std::unique_ptr<PacketSockets>>> opening;
  for (const config::Port& port : platform.ports)
    opening.push_back(std::async(std::launch::async, open, std::cref(port)));
  std::vector<OpenPort> ports;
  for (const config::Port& port : platform.ports) {
    OpenPort& open_port =
        ports.emplace_back(OpenPort{0, port.is_uplink(), opening[ports.size()].get()});
    if (open_port.is_shared()) open_port.ethdev = open_ethdev_over(*open_port.sockets, port, pool);
  }
  return ports;
}

uint16_t open_device(const config::Port& port, uint16_t queues, rte_mempool* pool) {
  if (port.interface.empty()) return open_ethdev(port.device, queues, pool);
  if (port.is_uplink()) return open_ethdev(port.device, queues, pool, Takes::only_tunnels);
  return while_raised(port, [&] { return open_ethdev(port.device, queues, pool); });
}

rte_rcu_qsbr* make_readers(unsigned workers) {
  auto* readers = static_cast<rte_rcu_qsbr*>(
      rte_zmalloc("readers", rte_rcu_qsbr_get_memsize(workers), RTE_CACHE_LINE_SIZE));
  if (readers == nullptr || rte_rcu_qsbr_init(readers, workers) != 0) fail("cannot set up RCU");
  return readers;
}

}  // namespace

Engine::Engine(const config::Platform& platform, std::shared_ptr<const Tables> tables,
               bool has_predecessor)
    : platform_(platform),
      tables_(std::move(tables)),
      store_(platform),
      shared_{.budgets = {max_ports, platform.replies_per_second},
              .tables = tables_.get(),
              .has_predecessor = has_predecessor},
      control_counters_(max_ports) {
  check_cpus(platform);
  // All three take a while, and after a crash nothing is forwarded until they are done.
  auto preparing = std::async(std::launch::async, [&] {
    for (const config::Port& port : platform.ports)
      prepare_kernel_side(port, !platform.tuning_file.empty());
  });
  auto indexing = std::async(std::launch::async, [&] {
    std::vector<std::unique_ptr<WorkerState>> states(platform.workers);
    for (unsigned number = 0; number < platform.workers && !has_predecessor; ++number)
      states[number] = std::make_unique<WorkerState>(store_, platform, number);
    return states;
  });
  start_dpdk(platform.hugepages, buffers_for(platform), platform.eal_arguments);
  pool_ = make_buffer_pool(buffers_for(platform));
  preparing.get();
  shared_.readers = make_readers(platform.workers);
  shared_.ports = open_interfaces(platform, pool_);
  if (!platform.crypto_device.empty())
    shared_.ciphers =
        open_cryptodev(platform.crypto_device, static_cast<uint16_t>(platform.workers));
  shared_.tap = std::make_unique<Tap>(pool_, shared_.control_notifier);
  for (unsigned number = 0; number < platform.workers; ++number)
    shared_.inboxes.emplace_back(number);
  for (uint16_t number = 0; std::unique_ptr<WorkerState>& state : indexing.get())
    workers_.emplace_back(shared_, store_, platform, number++, std::move(state));
}

Engine::~Engine() {
  offload_.reset();
  workers_.clear();
  close_devices();
  for (const OpenPort& port : shared_.ports)
    if (port.is_shared()) close_ethdev(port.ethdev);
}

void Engine::open_devices() {
  if (!devices_.empty()) return;
  for (size_t i = 0; i < shared_.ports.size(); ++i)
    if (OpenPort& port = shared_.ports[i]; !port.is_shared())
      port.ethdev = devices_.emplace_back(
          open_device(platform_.ports[i], static_cast<uint16_t>(platform_.workers), pool_));
}

// Last first, so that representors go before the uplink whose switch they are on.
void Engine::close_devices() {
  for (; !devices_.empty(); devices_.pop_back()) close_ethdev(devices_.back());
}

void Engine::set_forwarding(bool is_on) {
  shared_.is_forwarding = is_on;
  for (const Inbox& inbox : shared_.inboxes) inbox.notifier.notify();
}

void Engine::publish(std::shared_ptr<const Tables> tables) {
  shared_.tables.store(tables.get(), std::memory_order_release);
  // DPDK's own wait spins, which would keep a worker that shares our CPU from ever finishing.
  const uint64_t grace_period = rte_rcu_qsbr_start(shared_.readers);
  while (rte_rcu_qsbr_check(shared_.readers, grace_period, false) == 0)
    std::this_thread::sleep_for(50us);
  tables_ = std::move(tables);
}

void Engine::forward() {
  open_devices();
  set_forwarding(true);
  if (offload_) return settle();
  std::vector<RuleTable*> rules;
  for (Worker& worker : workers_)
    worker.perform([&](const Context& context) { rules.push_back(&context.rules); });
  std::vector<EmbeddedSwitch::Port> ports;
  for (const OpenPort& port : shared_.ports) ports.push_back({port.ethdev, port.is_uplink});
  offload_.emplace(ports, platform_.offload, rules, control_counters_);
}

void Engine::take_over() {
  shared_.backlog_is_stale = true;
  forward();
}

void Engine::stand_by() {
  offload_.reset();
  set_forwarding(false);
  for (const Worker& worker : workers_)
    while (worker.is_at_work()) std::this_thread::sleep_for(20us);
  close_devices();
}

void Engine::settle() {
  if (!shared_.is_forwarding) return;
  for (Worker& worker : workers_)
    for (bool is_reviewing = true; is_reviewing;)
      worker.perform([&](const Context& context) { is_reviewing = context.rules.is_reviewing(); });
  if (offload_) offload_->installer.catch_up(Clock::now());
}

OnWorker Engine::on_worker() {
  return [this](unsigned worker, const WorkerTask& task) { workers_.at(worker).perform(task); };
}

void Engine::take_requests(const std::function<Verdict(const Request&)>& handle) {
  constexpr int max_at_once = 128;  // So that their replies fit in a ring.
  shared_.control_notifier.clear();
  for (Worker& worker : workers_) {
    int taken = 0;
    for (; taken < max_at_once; ++taken) {
      const auto packet = worker.take_for_gateway();
      if (!packet) break;
      const ByteView frame = frame_in(packet->buffer);
      const Verdict verdict =
          handle({frame, packet->port, packet->vni, packet->verdict, packet->mtu});
      if (verdict.dropped() && !packet->verdict.dropped() &&
          tap().wants_drop(packet->port, verdict.reason()))
        tap().copy(frame, packet->port, CapturedFrame::Event::dropped, verdict.reason());
      rte_pktmbuf_free(packet->buffer);
    }
    if (taken == max_at_once) shared_.control_notifier.notify();
  }
}

bool Engine::send(const Outgoing& outgoing) {
  rte_mbuf* buffer = buffer_holding(pool_, outgoing.frame);
  if (buffer == nullptr) return false;
  if (workers_.front().send_for_gateway({.buffer = buffer, .port = outgoing.port})) return true;
  rte_pktmbuf_free(buffer);
  return false;
}

void Engine::send(const GatewayOutput& output) {
  for (const auto& [port, reason] : output.drops) control_counters_[index(port)].count(reason);
  for (const Outgoing& outgoing : output.frames)
    if (!send(outgoing)) control_counters_[index(outgoing.port)].count(Drop::queue_full);
}

// A device that another process has open cannot be asked.
bool Engine::has_carrier(PortId port) const {
  const std::string& interface = platform_.ports[index(port)].interface;
  if (!interface.empty()) return KernelInterface(interface).has_carrier();
  return !is_forwarding() || ethdev_has_carrier(shared_.ports[index(port)].ethdev);
}

std::vector<Mac> Engine::macs() {
  open_devices();
  std::vector<Mac> all;
  for (const OpenPort& port : shared_.ports) all.push_back(ethdev_mac(port.ethdev));
  return all;
}

PortTotals Engine::totals(PortId port) const {
  PortTotals totals;
  totals.add(control_counters_[index(port)]);
  for (const Worker& worker : workers_) totals.add(worker.counters(port));
  return totals;
}

PortTotals Engine::totals() const {
  PortTotals totals;
  for (const Worker& worker : workers_)
    for (size_t port = 0; port < shared_.ports.size(); ++port)
      totals.add(worker.counters(static_cast<PortId>(port)));
  return totals;
}

unsigned Engine::buffers_in_use() const { return rte_mempool_in_use_count(pool_); }

}  // namespace nimbus::dataplane
