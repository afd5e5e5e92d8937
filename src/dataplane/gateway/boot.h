// Network boot: which file DHCP names, and the way between a host and the boot server.
#pragma once

#include <map>

#include "config/boot.h"
#include "dataplane/gateway/link.h"

namespace nimbus::dataplane {

// What a DHCP request says of the firmware that sent it.
struct BootFirmware {
  ByteView architectures;  // RFC 4578 §2.1, RFC 5970 §3.3
  ByteView user_class;
  ByteView vendor_class;

  bool uses_http() const;
  // A name for TFTP over IPv4, and otherwise a URL. Empty if there is no loader for it.
  std::string boot_file(const Ip& server) const;
};

// The server never sees a host's addresses, so hosts of different VPCs may have the same ones, and
// none can pass for another. It does no I/O.
class BootRelay {
 public:
  static bool is_for_server(const Link& link, const Datagram& datagram);

  // Returns the packet for the server.
  Answer to_server(PortId port, const Link& link, const Datagram& datagram);

  // Returns the packet for the host.
  Answer to_host(const config::boot::Client& client, const Link& link,
                 const Datagram& datagram) const;

 private:
  std::map<PortId, Addressing> last_ipv6_call_;  // Each end may be link-local or not.
};

}  // namespace nimbus::dataplane
