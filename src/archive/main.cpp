#include <csignal>

#include "archive/archive.h"
#include "base/command_line.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"

namespace nimbus::archive {
namespace {

// What is left when it is told to stop is sent first, unless the archive fails.
void keep_sending(const Client& client, const std::string& directory) {
  const Notifier& notifier = signals::catch_all();
  std::string last_problem;
  for (bool is_last = false; !is_last; notifier.wait(is_last ? 0s : 1s)) {
    is_last = signals::stop_requested();
    try {
      while (
          send_audit_log(directory, [&](const auto& lines) { client.add_to_audit_log(lines); })) {
      }
    } catch (const Failure& problem) {
      if (std::exchange(last_problem, problem.what()) != problem.what())
        log::warning("{}", problem.what());
    }
  }
}

}  // namespace
}  // namespace nimbus::archive

int main(int argc, char** argv) {
  using namespace nimbus;
  archive::Serving serving{.secrets = "/secrets"};
  std::string etcd;
  std::string url;
  std::string snapshot;
  std::string target;
  std::string leftover;
  int seconds = 3600;
  int kept = 24;
  const auto client = [&] {
    return archive::Client({.server = url,
                            .authority_pem = read_file(serving.secrets + "/ca.crt"),
                            .token_file = serving.secrets + "/archive.token"});
  };

  std::signal(SIGPIPE, SIG_IGN);
  CommandLine root("nimbus-archive",
                   "Keeps a hosted cluster's audit log and snapshots. The controller runs it.");
  root.subcommand("serve", "Be the archive")
      .option("--directory", serving.directory, "Its volume")
      .required()
      .option("--etcd", etcd, "The URLs of etcd's members, with commas")
      .required()
      .option("--api-server", serving.api_server, "The URL of the cluster, which says who may call")
      .required()
      .number("--snapshot-seconds", seconds, 1, INT32_MAX, "Between snapshots")
      .number("--snapshots", kept, 1, 1000, "How many are kept")
      .action([&] {
        serving.etcd_urls = split(etcd, ',');
        serving.snapshot_interval = std::chrono::seconds(seconds);
        serving.snapshots_kept = size_t(kept);
        archive::serve(serving);
      });
  root.subcommand("send", "Send an API server's audit log to the archive")
      .option("--archive", url, "Its URL")
      .required()
      .option("--directory", serving.directory, "Where audit.log is")
      .required()
      .action([&] { archive::keep_sending(client(), serving.directory); });
  root.subcommand("fetch", "Get a snapshot ready for etcdutl")
      .option("--archive", url, "Its URL")
      .required()
      .option("--snapshot", snapshot, "Its name")
      .required()
      .option("--to", target, "The file to write")
      .required()
      .option("--remove", leftover, "The data directory that an earlier try may have left")
      .required()
      .action([&] {
        client().fetch_snapshot(snapshot, target);
        remove_tree(leftover);
      });
  return root.run(argc, argv);
}
