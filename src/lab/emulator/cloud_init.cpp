// The real cloud-init needs a whole distribution around it. This reads the same NoCloud data.
#include <unistd.h>

#include <thread>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/yaml.h"
#include "http/client.h"
#include "lab/emulator/commands.h"

namespace nimbus::lab {
namespace {

std::string seed_url() {
  constexpr std::string_view key = "ds=nocloud-net;s=";
  for (const std::string& word : split(trim(read_file("/proc/cmdline")), ' '))
    if (word.starts_with(key)) return word.substr(key.size());
  fail("the kernel's command line names no data source");
}

std::string await_user_data(const std::string& seed) {
  for (Backoff backoff(50ms, 2s);; std::this_thread::sleep_for(backoff.next())) {
    try {
      http::Response response = http::Client().send({.url = seed + "user-data"});
      if (response.status == 200) return std::move(response.body);
    } catch (const http::Unanswered&) {
      continue;  // The host has no address yet.
    }
  }
}

void show(const Command& command) { log::info("{}", run(command).output); }

void follow(const Field& config) {
  if (const std::string name = config["hostname"].text_or_empty(); !name.empty())
    checked(sethostname(name.data(), name.size()), "set the host's name");
  for (const Field& file : config["write_files"].items()) {
    const std::string path = file["path"].text();
    const auto mode = parse_number<mode_t>(file["permissions"].text_or_empty(), 8);
    make_directories(directory_of(path));
    replace_file(path, file["content"].text_or_empty(), mode.value_or(0644));
  }
  for (const Field& command : config["runcmd"].items())
    show(command.json().is_array() ? command.list<std::string>()
                                   : Command{"sh", "-c", command.text()});
}

}  // namespace

void run_cloud_init() {
  const std::string data = await_user_data(seed_url());
  if (data.starts_with("#cloud-config")) read_yaml("user-data", data, follow);
  if (!data.starts_with("#!")) return;
  replace_file("/run/user-data", data, 0700);
  show({"/run/user-data"});
}

}  // namespace nimbus::lab
