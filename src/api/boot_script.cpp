#include "api/boot_script.h"

#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::api {
namespace {

namespace boot = config::boot;

// Linux takes 2,048 bytes on x86 and Arm, and the loader adds the kernel's name.
constexpr size_t longest_command_line = 1990;

// cloud-init 22.4 takes `nocloud` for a local source unless the mode is given, and 24.1 deprecates
// `nocloud-net`.
std::vector<std::string> kernel_arguments(const BootOrder& order, Family family) {
  std::vector<std::string> words{"ds=nocloud;dsmode=net;s=" + boot::seed_url(family)};
  if (!order.macs.empty()) {
    std::string mac = order.macs.front().text();
    std::ranges::replace(mac, ':', '-');
    words.push_back("BOOTIF=01-" + mac);  // As PXELINUX has it, which initramfs tools follow.
    words.push_back("network-config=" + to_base64(gzip(network_config(order))));
  }
  for (const std::string& word : split(order.files.command_line, ' ')) {
    if (word.empty()) continue;
    if (!is_word(word, "-_.,:=/+@"))
      fail("the kernel's command line has a character that a loader would act on");
    words.push_back(word);
  }
  if (const size_t size = join(words, " ").size(); size > longest_command_line)
    fail("the kernel's command line comes to {} bytes, and the limit is {}; shorten the image's",
         size, longest_command_line);
  return words;
}

}  // namespace

// A port that is in no VPC has no carrier, so only the first is waited for.
std::string network_config(const BootOrder& order) {
  Json interfaces = Json::object();
  for (const Mac& mac : order.macs) {
    const Json interface{{"match", {{"macaddress", mac}}},
                         {"dhcp4", true},
                         {"dhcp6", true},
                         {"accept-ra", true},
                         {"optional", !interfaces.empty()}};
    const std::string id = fmt::format("dpu{}", interfaces.size());
    interfaces[id] = interface;
  }
  return serialise({{"version", 2}, {"ethernets", interfaces}});
}

// Names are taken from where the script was. UEFI hands the kernel only the image that it names.
std::string ipxe_script(const BootOrder& order, Family family) {
  return fmt::format("#!ipxe\nkernel {0} initrd={1} {2}\ninitrd {1}\nboot\n", boot::file::kernel,
                     boot::file::initrd, join(kernel_arguments(order, family), " "));
}

// A GRUB that is built without HTTP, as Debian 12's is, goes on by TFTP. Under secure boot, `linux`
// fails for a kernel that no trusted key has signed.
std::string grub_config(const BootOrder& order, Family family) {
  // With no server named, it is the one in the DHCP reply.
  const std::string device = family == Family::v4 ? "http," + boot::server.text() : "http";
  return fmt::format(R"(if insmod http; then set root={0}; fi
if linux /{1} '{2}'; then
  initrd /{3}
  boot
else
  cat /{4}
fi
sleep 60
reboot
)",
                     device, boot::file::kernel, join(kernel_arguments(order, family), "' '"),
                     boot::file::initrd, boot::report_path(boot::Stage::kernel_refused));
}

}  // namespace nimbus::api
