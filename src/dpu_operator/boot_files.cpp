#include "dpu_operator/boot_files.h"

#include <sys/stat.h>

#include <filesystem>

#include "api/boot_script.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "config/boot.h"
#include "dpu_operator/image_cache.h"
#include "kube/secret.h"

namespace nimbus::dpu_operator {
namespace {

namespace fs = std::filesystem;
namespace file = config::boot::file;
using config::boot::Stage;

// Longer than the boot server holds a request for a seed, and cloud-init then waits to ask again.
constexpr Duration seed_request_lifetime = 45s;

constexpr const char* vlans_script =
#include "host_vlans.py.inc"
    ;

// cloud-init runs a boot hook early in each boot, whatever the tenant's own data says.
std::string vendor_data() {
  return fmt::format(R"(#cloud-boothook
#!/bin/sh
[ -d /run/systemd/netif ] || exit 0
cat >/run/nimbus-vlans.py <<'END'
{0}END
systemd-run --no-block --unit nimbus-vlans --property Restart=always --property RestartSec=2 \
  python3 /run/nimbus-vlans.py '{1}{3}' '{2}{3}'
)",
                     vlans_script, config::boot::seed_url(Family::v4),
                     config::boot::seed_url(Family::v6), file::vlans);
}

bool was_touched_within(const std::string& path, Duration duration) {
  std::error_code absent;
  return fs::last_write_time(path, absent) > fs::file_time_type::clock::now() - duration;
}

}  // namespace

BootFiles::BootFiles(const kube::Client& client, std::string dpu, Places places,
                     const Notifier& notifier)
    : client_(client), dpu_(std::move(dpu)), places_(std::move(places)), changed_(notifier) {}

void BootFiles::want(const std::optional<api::BootOrder>& order) {
  if (wanted_ && *wanted_ == order) return;
  thread_ = {};
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(places_.served, absent))
    remove_tree(entry.path());
  state_ = {};
  earlier_dhcp_replies_.reset();
  has_had_dhcp_ = false;
  wanted_ = order;
  if (order)
    thread_ =
        std::jthread([this, order](const std::stop_token& stop) { keep_trying(*order, stop); });
}

std::string BootFiles::directory_of(const api::BootOrder& order) const {
  return places_.served + "/" + must(config::interface_name(order.port));
}

void BootFiles::list_vlans(const api::Dpu::Spec& spec) const try {
  Json by_mac = Json::object();
  std::string directory;
  for (const api::Binding& binding : spec.bindings) {
    const config::Interface& interface = binding.interface();
    Json& vlans = by_mac.emplace(interface.mac.text(), Json::object()).first.value();
    if (binding.releasing) continue;
    if (interface.vlan != 0) vlans[std::to_string(interface.vlan)] = binding.attachment_uid;
    if (interface.boots) directory = directory_of({.port = interface.port});
  }
  const std::string path = fmt::format("{}/{}", directory, file::vlans);
  const std::string text = serialise(by_mac);
  if (directory.empty() || (file_exists(path) && read_file(path) == text)) return;
  make_directories(directory);
  replace_file(path, text);
} catch (const Failure& problem) {
  log::warning("cannot list the host's VLANs yet: {}", problem.what());
}

api::BootReport BootFiles::report(const std::map<std::string, uint64_t>& dhcp_replies) {
  std::unique_lock lock(mutex_);
  api::BootReport report = state_;
  lock.unlock();
  if (report.id.empty()) return report;

  const api::BootOrder& order = **wanted_;
  if (const auto replies = dhcp_replies.find(order.port); replies != dhcp_replies.end()) {
    has_had_dhcp_ |= replies->second > earlier_dhcp_replies_.value_or(replies->second);
    earlier_dhcp_replies_ = replies->second;
  }
  report.stage = has_had_dhcp_ ? Stage::dhcp_answered : Stage::no_dhcp;
  const std::string progress = fmt::format("{}/{}/", directory_of(order), file::progress);
  for (size_t i = size_t(Stage::loader_fetched); i < config::boot::stage_names.size(); ++i)
    if (file_exists(progress + std::string(config::boot::stage_names[i]))) report.stage = Stage(i);
  report.awaits_seed = was_touched_within(progress + file::awaits_seed, seed_request_lifetime);
  return report;
}

std::string BootFiles::fetch_data(const api::BootOrder& order) const {
  const auto secret = client_.get(kube::Secret::kind, {api::heartbeat_namespace, dpu_});
  std::string data = secret ? kube::Secret::read(*secret).value("user-data") : "";
  if (sha256_hex(data) != order.data) fail("its Secret does not hold the cloud-init data");
  return data;
}

// What a host asks for first comes last, so that it finds all of a seed or of a chain, or nothing.
void BootFiles::prepare(const api::BootOrder& order, const std::stop_token& stop) const {
  const auto cached = fetch_image(order.files, places_.cache, stop);
  const std::string directory = directory_of(order) + "/";
  remove_tree(directory);
  make_directories(directory + file::progress);
  // The boot server has no privileges.
  checked(chmod((directory + file::progress).c_str(), 0777), "open up {}", directory);
  for (const auto& [name, path] : cached)
    checked(symlink(path.c_str(), (directory + name).c_str()), "link {}", path);
  // Newer cloud-init asks for this before the rest, and takes ten seconds to do without it.
  replace_file(directory + "network-config", order.macs.empty() ? "" : network_config(order));
  if (!order.data.empty()) {
    replace_file(directory + file::user_data, fetch_data(order));
    replace_file(directory + file::vendor_data, vendor_data());
    replace_file(directory + file::meta_data, serialise({{"instance-id", order.id()}}));
  }
  for (const Family family : {Family::v4, Family::v6}) {
    replace_file(directory + file::grub_config(family), grub_config(order, family));
    replace_file(directory + file::ipxe_script(family), ipxe_script(order, family));
  }
}

// An image that was refused is tried again too, as its files may be mended where they are served.
void BootFiles::keep_trying(const api::BootOrder& order, const std::stop_token& stop) {
  Backoff backoff(200ms, 5min);
  for (bool done = false; !done && !stop.stop_requested();) {
    api::BootReport state;
    try {
      prepare(order, stop);
      state.id = order.id();
      done = true;
    } catch (const Failure& problem) {
      state.problem = excerpt(problem.what(), limits::max_problem_bytes - 100);
      state.is_refused = problem.is(ErrorKind::refused, ErrorKind::too_large);
      if (!stop.stop_requested()) log::warning("cannot serve its host: {}", problem.what());
    }
    {
      const std::scoped_lock lock(mutex_);
      state_ = std::move(state);
    }
    changed_.notify();
    if (!done) threads().sleep(stop, backoff.next());
  }
}

}  // namespace nimbus::dpu_operator
