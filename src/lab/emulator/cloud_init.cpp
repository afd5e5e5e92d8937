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

// As cloud-init 22.4 does, it takes `nocloud` for a local source unless the mode says otherwise.
std::string seed_url() {
  for (const std::string& word : split(trim(read_file("/proc/cmdline")), ' ')) {
    const auto parts = split(word, ';');
    const bool is_remote =
        parts.front() == "ds=nocloud-net" ||
        (parts.front() == "ds=nocloud" && std::ranges::count(parts, "dsmode=net"));
    for (const std::string& part : parts)
      if (is_remote && part.starts_with("s=")) return part.substr(2);
  }
  fail("the kernel's command line names no data source");
}

// It waits for the network, and then tries eleven times.
std::string fetch_seed(const std::string& url) {
  for (int tries = 0; tries < 11;) {
    try {
      http::Response response = http::Client()({.url = url, .timeout = 10min});
      if (response.status == 200) return std::move(response.body);
      ++tries;
      std::this_thread::sleep_for(1s);
    } catch (const Failure& problem) {
      if (!problem.is(ErrorKind::unanswered)) throw;
      std::this_thread::sleep_for(50ms);
    }
  }
  fail("there is nothing at {}", url);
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
  fetch_seed(seed_url() + "meta-data");
  const std::string data = fetch_seed(seed_url() + "user-data");
  if (data.starts_with("#cloud-config")) read_yaml("user-data", data, follow);
  if (!data.starts_with("#!")) return;
  replace_file("/run/user-data", data, 0700);
  show({"/run/user-data"});
}

}  // namespace nimbus::lab
