#include "boot/host_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/fd.h"
#include "base/files.h"

namespace nimbus::boot {
namespace {

namespace file = config::boot::file;
using config::boot::Stage;

// Loaders differ in how many slashes they put in front.
std::string_view relative(std::string_view path) {
  return path.substr(std::min(path.find_first_not_of('/'), path.size()));
}

std::optional<Stage> stage_reached_by(std::string_view name) {
  if (name == file::kernel) return Stage::kernel_fetched;
  if (name == file::root) return Stage::root_fetched;
  if (name == file::user_data) return Stage::seed_fetched;
  return std::nullopt;
}

}  // namespace

// While the operator replaces the directory there is nowhere to note it, and no need.
void HostFiles::Host::note(std::string_view event) const {
  const std::string path = fmt::format("{}/{}", *this / file::progress, event);
  futimens(Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)).get(), nullptr);
}

std::optional<HostFiles::Host> HostFiles::host_at(const Ip& peer) const {
  const auto client = config::boot::Client::at(peer);
  if (!client || index(client->port) >= ports_.size()) return std::nullopt;
  return Host{places_.directory + "/" + ports_[index(client->port)], client->family};
}

std::string HostFiles::loader_path(const Host& host, std::string_view name) const {
  // It is written last. Before that, a host must not be given iPXE in place of a shim.
  if (!file_exists(host / file::ipxe_script(Family::v6))) return {};
  const auto shim_or = [&](const char* ipxe) {
    return file_exists(host / file::shim) ? host / file::shim : places_.loaders + "/" + ipxe;
  };
  // The previous release's data plane names the UEFI loaders after iPXE.
  if (name == config::boot::x86_64_loader || name == "ipxe.efi") return shim_or("ipxe.efi");
  if (name == config::boot::arm64_loader || name == "ipxe-arm64.efi")
    return shim_or("ipxe-arm64.efi");
  if (name == config::boot::bios_loader) return places_.loaders + "/" + config::boot::bios_loader;
  // These are the names that shim and a signed GRUB have built in.
  if (name == "grubx64.efi" || name == "grubaa64.efi") return host / file::grub;
  if (name == "grub/grub.cfg") return host / file::grub_config(host.family);
  if (name == file::ipxe_script(host.family)) return host / name;
  return {};
}

std::string HostFiles::request(const Host& host, std::string_view name) const {
  for (const Stage failure : {Stage::kernel_refused, Stage::no_kubelet}) {
    if (name != config::boot::report_path(failure)) continue;
    host.note(config::boot::name(failure));
    return fmt::format("{}/{}", host / file::progress, config::boot::name(failure));
  }
  const std::string loader = loader_path(host, name);
  const std::string path = loader.empty() && is_word(name, "-_.") ? host / name : loader;
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return {};
  if (const auto stage = loader.empty() ? stage_reached_by(name) : Stage::loader_fetched)
    host.note(config::boot::name(*stage));
  return path;
}

std::optional<Tftp::File> HostFiles::open_for_tftp(const Ip& peer, std::string_view name) const {
  const auto host = host_at(peer);
  if (!host) return std::nullopt;
  const auto opened =
      std::make_shared<Fd>(open(request(*host, relative(name)).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat about{};
  if (fstat(opened->get(), &about) != 0) return std::nullopt;
  return Tftp::File{size_t(about.st_size), [opened](size_t offset, size_t count) {
                      Bytes part(count);
                      const ssize_t got = pread(opened->get(), part.data(), count, off_t(offset));
                      part.resize(size_t(std::max<ssize_t>(got, 0)));
                      return part;
                    }};
}

http::Reply HostFiles::answer(const http::Call& call) const {
  if (call.method != "GET" && call.method != "HEAD") return http::text_reply(405, "only GET\n");
  const auto host = host_at(call.peer);
  if (!host) return http::text_reply(404, "not found\n");
  const std::string_view name = relative(call.path);
  // A Node that has rebooted by itself has no seed until the controller has heard of that.
  if (name == file::meta_data && !file_exists(*host / name)) {
    host->note(file::awaits_seed);
    eventually([&] { return file_exists(*host / name); }, seed_wait_);
  }
  return http::file_reply(request(*host, name));
}

}  // namespace nimbus::boot
