// A host port carries further VPCs by VLAN (IEEE 802.1Q). Each VLAN is a port to the other stages,
// so a tag can choose only among those that its port has.
#pragma once

#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {

// A tag that the port does not have stays on, and Parse refuses it.
struct RemoveTag {
  const Tables& tables;

  Verdict operator()(Packet& packet) const {
    constexpr size_t addresses = offsetof(EthernetHeader, type);
    if (packet.size < sizeof(EthernetHeader) + sizeof(VlanTag)) return pass;
    const auto tag = packet.at<VlanTag>(addresses);
    if (tag.type != ether_type::vlan || tag.id() == 0) return pass;
    for (const Attachment& attachment : tables.attachments) {
      if (attachment.vlan != tag.id() || attachment.wire != packet.in_port) continue;
      std::memmove(packet.data + sizeof tag, packet.data, addresses);
      packet.data += sizeof tag;
      packet.size -= sizeof tag;
      packet.in_port = packet.counted_on = attachment.port;
      break;
    }
    return pass;
  }
};

// For a packet that is about to leave by a VLAN. The gateway's may have outlived theirs.
inline Verdict add_tag(Packet& packet, const Tables& tables) {
  const Attachment& attachment = tables.attachment(packet.out_port);
  if (!attachment) return Drop::port_unattached;
  packet.data = insert_tag(packet.data, {.control = Be16(attachment.vlan)});
  packet.size += sizeof(VlanTag);
  packet.out_port = attachment.wire;
  return pass;
}

}  // namespace nimbus::dataplane
