#include "boot/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <pwd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "base/files.h"
#include "base/process.h"
#include "config/boot.h"

namespace nimbus::boot {

Fd enter_own_network() {
  constexpr std::string_view name = "hosts";
  constexpr int mtu = 1260;  // Its packets then fit any VPC, even with an IPv6 header.
  checked(unshare(CLONE_NEWNET), "make a network namespace, which takes root");
  write_file("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  Fd device(checked(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC), "open /dev/net/tun"));
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  name.copy(request.ifr_name, name.size());
  checked(ioctl(device.get(), TUNSETIFF, &request), "make a TUN device");
  run_checked({"ip", "-batch", "-"},
              fmt::format("link set {0} mtu {1} up\naddress add {2}/16 dev {0}\n", name, mtu,
                          config::boot::server));
  return device;
}

void become_user(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  if (user == nullptr) fail("--user: there is no user '{}'", name);
  checked(setgroups(0, nullptr), "give up groups");
  checked(setgid(user->pw_gid), "become the group of {}", name);
  checked(setuid(user->pw_uid), "become {}", name);
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up privileges");
}

}  // namespace nimbus::boot
