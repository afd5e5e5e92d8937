#include "dpu_operator/boot_files.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "config/boot.h"
#include "dpu_operator/boot_script.h"
#include "kube/reflector.h"
#include "kube/secret.h"

namespace nimbus::dpu_operator {
namespace {

namespace fs = std::filesystem;

template <class Keep>
void empty_out(const std::string& directory, Keep keep) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(directory, absent))
    if (!keep(entry.path().filename().string())) remove_tree(entry.path());
}

}  // namespace

BootFiles::BootFiles(const kube::Client& client, std::string dpu, Places places,
                     const Doorbell& bell)
    : client_(client), dpu_(std::move(dpu)), places_(std::move(places)), changed_(bell) {}

void BootFiles::want(const std::optional<api::BootOrder>& order) {
  if (wanted_ && *wanted_ == order) return;
  thread_ = {};
  empty_out(places_.served, [](const std::string&) { return false; });
  state_ = {};
  wanted_ = order;
  if (order)
    thread_ =
        std::jthread([this, order](const std::stop_token& stop) { keep_trying(*order, stop); });
}

std::pair<std::string, std::string> BootFiles::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

std::string BootFiles::fetch_data(const api::BootOrder& order) const {
  const auto secret = client_.get(kube::Secret::kind, {api::heartbeat_namespace, dpu_});
  std::string data = secret ? kube::Secret::read(*secret).value("user-data") : "";
  if (sha256_hex(data) != order.data) fail("its Secret does not hold the cloud-init data");
  return data;
}

// The scripts come last, so that a host finds all or nothing.
void BootFiles::prepare(const api::BootOrder& order, const std::stop_token& stop) const {
  const api::Bootable& files = order.files;
  const std::string directory = places_.served + "/" + must(config::interface_name(order.port));
  empty_out(places_.cache, [&](const std::string& name) {
    return name.size() != files.image.sha256.size() || name == files.kernel.sha256 ||
           name == files.image.sha256;
  });
  remove_tree(directory);
  make_directories(directory);
  for (const auto& [name, artifact] :
       {std::pair("/kernel", files.kernel), {"/image", files.image}}) {
    const std::string cached = fs::absolute(http::download(artifact, places_.cache, stop));
    checked(symlink(cached.c_str(), (directory + name).c_str()), "link {}", cached);
  }
  if (!order.data.empty()) {
    replace_file(directory + "/user-data", fetch_data(order));
    replace_file(directory + "/vendor-data", "");
    replace_file(directory + "/meta-data", serialise({{"instance-id", order.id()}}));
  }
  for (const Family family : {Family::v4, Family::v6})
    replace_file(directory + "/" + config::boot::script(family), boot_script(order, family));
}

void BootFiles::keep_trying(const api::BootOrder& order, const std::stop_token& stop) {
  Backoff backoff(200ms, 1min);
  for (bool done = false; !done && !stop.stop_requested();) {
    std::pair<std::string, std::string> state;
    try {
      prepare(order, stop);
      state.first = order.id();
      done = true;
    } catch (const Failure& problem) {
      state.second = excerpt(problem.what(), 900);
      if (!stop.stop_requested()) log::warning("cannot serve its host: {}", problem.what());
    }
    {
      const std::scoped_lock lock(mutex_);
      state_ = std::move(state);
    }
    changed_.ring();
    if (!done) kube::pause(stop, backoff.next());
  }
}

}  // namespace nimbus::dpu_operator
