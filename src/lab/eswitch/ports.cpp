// Puts the model between a program and its DPDK ports, when this library is in LD_PRELOAD. Each
// port then reports a switch and takes transfer rules, and a burst from it has only the packets
// that no rule has carried. As on a card, the rules end with the process.
//
// NIMBUS_ESWITCH has its settings, such as "uplinks=2,multiport=0,capacity=1000,discard=0".
#include <dlfcn.h>
#include <rte_ethdev.h>

#include "base/text.h"
#include "lab/eswitch/model.h"

namespace nimbus::lab::eswitch {
namespace {

Model::Settings read_settings() {
  Model::Settings settings;
  const char* given = std::getenv("NIMBUS_ESWITCH");
  for (const std::string& setting : split(given != nullptr ? given : "", ',')) {
    if (setting.empty()) continue;
    const auto parts = split(setting, '=');
    const auto value = parse_number<uint32_t>(parts.back());
    if (!value) fail("NIMBUS_ESWITCH: '{}' is not NAME=NUMBER", setting);
    if (parts.front() == "uplinks" && *value > 0 && *value < RTE_MAX_ETHPORTS)
      settings.uplinks = static_cast<uint16_t>(*value);
    else if (parts.front() == "multiport")
      settings.is_multiport = *value != 0;
    else if (parts.front() == "capacity")
      settings.capacity = *value;
    else if (parts.front() == "discard")
      settings.discards_rules = *value != 0;
    else
      fail("NIMBUS_ESWITCH: '{}' is no setting of uplinks, multiport, capacity or discard",
           setting);
  }
  return settings;
}

Model& model() {
  static Model only(read_settings());
  Model::in_use = &only;
  return only;
}

template <auto& ours>
auto& of_dpdk(const char* name) {
  static auto& theirs = *reinterpret_cast<decltype(&ours)>(dlsym(RTLD_NEXT, name));
  return theirs;
}

// The thread that receives on a queue also sends on those of the same number.
uint16_t carry_burst(uint16_t port, uint16_t queue, rte_mbuf** buffers, uint16_t count,
                     uint16_t /*room*/, void* /*unused*/) {
  uint16_t missed = 0;
  std::map<uint16_t, std::vector<rte_mbuf*>> carried;
  for (rte_mbuf* buffer : std::span(buffers, count)) {
    std::span frame(rte_pktmbuf_mtod(buffer, uint8_t*), buffer->data_len);
    const bool is_plain = buffer->nb_segs == 1 && (buffer->ol_flags & RTE_MBUF_F_RX_VLAN) == 0;
    const auto out = is_plain ? Model::in_use->carry(port, frame) : std::nullopt;
    buffer->data_off =
        static_cast<uint16_t>(frame.data() - static_cast<uint8_t*>(buffer->buf_addr));
    buffer->pkt_len = buffer->pkt_len - buffer->data_len + static_cast<uint32_t>(frame.size());
    buffer->data_len = static_cast<uint16_t>(frame.size());
    if (out)
      carried[*out].push_back(buffer);
    else
      buffers[missed++] = buffer;
  }
  for (auto& [out, burst] : carried) {
    const auto size = static_cast<uint16_t>(burst.size());
    const uint16_t sent = rte_eth_tx_burst(out, queue, burst.data(), size);
    rte_pktmbuf_free_bulk(burst.data() + sent, size - sent);
  }
  return missed;
}

}  // namespace
}  // namespace nimbus::lab::eswitch

using namespace nimbus::lab::eswitch;

int rte_eth_dev_info_get(uint16_t port_id, rte_eth_dev_info* dev_info) {
  const int result = of_dpdk<rte_eth_dev_info_get>("rte_eth_dev_info_get")(port_id, dev_info);
  dev_info->driver_name = "mlx5 (a model)";
  dev_info->switch_info.domain_id = model().switch_of(port_id);
  return result;
}

int rte_eth_dev_start(uint16_t port_id) {
  rte_eth_dev_info about{};
  if (const int result = rte_eth_dev_info_get(port_id, &about); result != 0) return result;
  for (uint16_t queue = 0; queue < about.nb_rx_queues && !model().discards_rules(); ++queue)
    if (rte_eth_add_rx_callback(port_id, queue, carry_burst, nullptr) == nullptr) return -ENOTSUP;
  return of_dpdk<rte_eth_dev_start>("rte_eth_dev_start")(port_id);
}
