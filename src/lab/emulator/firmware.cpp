#include "lab/emulator/firmware.h"

#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "config/boot.h"
#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "lab/blueprint.h"
#include "net/socket.h"

namespace nimbus::lab {
namespace {

namespace dhcp4 = dataplane::dhcp4;
namespace dhcp6 = dataplane::dhcp6;

const Bytes x86_64_http{0, 16};  // RFC 4578 §2.1

std::string about(const std::string& port, const char* what) {
  return std::string(trim(read_file(fmt::format("/sys/class/net/{}/{}", port, what))));
}

// The reply, if one comes soon.
template <class Address>
Bytes exchange(const std::string& port, int family, const Address& own, const Address& server,
               const Bytes& request) {
  const Fd udp(checked(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  const int on = 1;
  setsockopt(udp.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on);
  setsockopt(udp.get(), SOL_SOCKET, SO_BINDTODEVICE, port.c_str(), socklen_t(port.size()));
  checked(bind(udp.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own), "be a DHCP client");
  checked(sendto(udp.get(), request.data(), request.size(), 0,
                 reinterpret_cast<const sockaddr*>(&server), sizeof server),
          "send on {}", port);
  pollfd answer{.fd = udp.get(), .events = POLLIN};
  Bytes reply(1500);
  const bool came = poll(&answer, 1, 250) > 0;
  reply.resize(came ? size_t(checked(recv(udp.get(), reply.data(), reply.size(), 0), "receive"))
                    : 0);
  return reply;
}

std::optional<dhcp4::Message> ask(const std::string& port, const dhcp4::Message& request) {
  return dhcp4::Message::parse(
      exchange(port, AF_INET, SocketAddress({}, udp_port::dhcp_client.value()),
               SocketAddress(broadcast_ip4, udp_port::dhcp_server.value()), request.encode()));
}

// These return the loader's URL, or nothing.
std::string lease_ipv4(const std::string& port) {
  dhcp4::Message request{.header = {.flags = Be16(dhcp4::Header::wants_broadcast),
                                    .client_mac = must(Mac::parse(about(port, "address")))},
                         .type = dhcp4::Type::discover,
                         .options = {{dhcp4::architecture, x86_64_http}}};
  const auto offer = ask(port, request);
  if (!offer || offer->header.boot_file.front() == 0) return {};
  request.type = dhcp4::Type::request;
  request.options[dhcp4::requested_address] = Ip(offer->header.your_address).bytes();
  const auto lease = ask(port, request);
  if (!lease || lease->type != dhcp4::Type::ack) return {};
  const dhcp4::Header& given = lease->header;
  run_checked({"ip", "-batch", "-"},
              fmt::format("address add {1}/32 dev {0}\nroute add {2} via {3} dev {0} onlink\n",
                          port, given.your_address, given.next_server,
                          lease->address_in(dhcp4::router).value_or(Ip4())));
  return {given.boot_file.begin(), std::ranges::find(given.boot_file, 0)};
}

std::string ask_ipv6(const std::string& port) {
  const dhcp6::Message request{
      dhcp6::Type::information_request, 1, {{dhcp6::architecture, x86_64_http}}};
  const sockaddr_in6 own{.sin6_family = AF_INET6,
                         .sin6_port = htons(udp_port::dhcp6_client.value())};
  const sockaddr_in6 servers{
      .sin6_family = AF_INET6,
      .sin6_port = htons(udp_port::dhcp6_server.value()),
      .sin6_addr = std::bit_cast<in6_addr>(must(Ip::parse("ff02::1:2")).v6()),
      .sin6_scope_id = if_nametoindex(port.c_str())};
  const auto reply =
      dhcp6::Message::parse(exchange(port, AF_INET6, own, servers, request.encode()));
  const Bytes* url = reply ? reply->find(dhcp6::boot_file_url) : nullptr;
  if (url == nullptr) return {};
  std::string text(url->begin(), url->end());
  return text.insert(text.find(']'), "%25" + port);
}

std::optional<Loaded> load_by(const std::string& port, const std::string& keys,
                              std::string& last_problem) {
  std::optional<Loaded> loaded;
  try {
    if (about(port, "carrier") != "1") return std::nullopt;
    std::string url = lease_ipv4(port);
    if (url.empty()) url = ask_ipv6(port);
    if (!url.empty()) loaded = run_loader(url, keys);
  } catch (const Failure& problem) {
    if (std::exchange(last_problem, problem.what()) != problem.what())
      log::warning("{}: {}", port, problem.what());
  }
  run({"ip", "-4", "address", "flush", "dev", port});
  return loaded;
}

}  // namespace

Loaded load_from_network(const std::string& keys) {
  for (std::string last_problem;; std::this_thread::sleep_for(100ms))
    for (int port = 0; port < ports_per_host; ++port)
      if (auto loaded = load_by(fmt::format("eth{}", port), keys, last_problem)) return *loaded;
}

}  // namespace nimbus::lab
