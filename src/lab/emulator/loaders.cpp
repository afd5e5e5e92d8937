#include "lab/emulator/loaders.h"

#include <filesystem>
#include <span>
#include <thread>

#include "attestation/authenticode.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "http/client.h"
#include "lab/catalogue.h"

namespace nimbus::lab {
namespace {

class Chain {
 public:
  Chain(const std::string& url, std::string keys)
      : base_(url.substr(0, url.rfind('/') + 1)), keys_(std::move(keys)) {}

  Loaded start_at(const std::string& name) {
    const bool is_ipxe = fetch_signed(name).find("ipxe.org") != std::string::npos;
    if (is_ipxe) return run_script(base_.starts_with("http://[") ? "boot6.ipxe" : "boot.ipxe");
    if (fetch_signed("grubx64.efi").find("HTTP/1.1") == std::string::npos)
      fail("this GRUB is built without HTTP");
    is_grub_ = true;
    return run_script("grub/grub.cfg");
  }

 private:
  std::string fetch(const std::string& name) const {
    http::Response response = http::Client()({.url = base_ + name, .timeout = 60s});
    if (response.status != 200) fail("{}{} answered {}", base_, name, response.status);
    log::info("{}{}: {} bytes", base_, name, response.body.size());
    return std::move(response.body);
  }

  bool may_run(const std::string& program) const {
    if (!file_exists(firmware_in_host + std::string(secure_boot_flag))) return true;
    return std::ranges::any_of(std::filesystem::directory_iterator(keys_), [&](const auto& key) {
      return run({"sbverify", "--cert", key.path(), "/dev/stdin"}, program).status == 0;
    });
  }

  // Real firmware takes far longer to come round again.
  [[noreturn]] static void refuse(const std::string& name) {
    std::this_thread::sleep_for(2s);
    fail("secure boot refuses {}", name);
  }

  void measure_program(const std::string& program) {
    const std::string digest = attestation::authenticode_digest(program);
    measured_.push_back({attestation::pcr::loaders,
                         attestation::EventType::boot_services_application,
                         digest.empty() ? sha256(program) : digest, std::string(32, '\0')});
  }

  // Only GRUB measures the files that it reads.
  std::string fetch_file(const std::string& name) {
    std::string content = fetch(name);
    if (is_grub_)
      measured_.push_back({attestation::pcr::files, attestation::EventType::ipl, sha256(content),
                           "/" + name + '\0'});
    return content;
  }

  std::string fetch_signed(const std::string& name) {
    std::string program = fetch(name);
    if (!may_run(program)) refuse(name);
    measure_program(program);
    return program;
  }

  // Of either language it knows only what loads a kernel and an initrd, and GRUB's `cat`.
  Loaded run_script(const std::string& name) {
    Loaded loaded;
    std::map<std::string, std::string> files;  // By the command that names each.
    for (const std::string& line : split(fetch_file(name), '\n')) {
      std::string plain(trim(line));
      std::erase(plain, '\'');
      if (plain.starts_with("if ") && plain.ends_with("; then"))
        plain = plain.substr(3, plain.size() - std::string_view("if ; then").size());
      const auto words = split(plain, ' ');
      if (words.size() < 2) continue;
      const std::string command = words[0] == "linux" ? "kernel" : words[0];
      files[command] = words[1].substr(words[1].starts_with('/') ? 1 : 0);
      if (command == "kernel") loaded.command_line = join(std::span(words).subspan(2), " ");
    }
    const std::string kernel = fetch_file(files["kernel"]);
    if (!may_run(kernel)) {
      if (files.contains("cat")) fetch(files["cat"]);
      refuse("the kernel");
    }
    measure_program(kernel);
    loaded.image = fetch_file(files["initrd"]);
    loaded.measured = measured_;
    return loaded;
  }

  std::string base_;
  std::string keys_;
  bool is_grub_ = false;
  std::vector<attestation::Event> measured_;
};

}  // namespace

Loaded run_loader(const std::string& url, const std::string& keys) {
  return Chain(url, keys).start_at(split(url, '/').back());
}

}  // namespace nimbus::lab
