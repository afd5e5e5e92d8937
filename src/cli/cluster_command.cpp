// `nimbus cluster`: the audit log and the snapshots of a hosted cluster.
#include "api/codecs.h"
#include "archive/archive.h"
#include "cli/sign_in.h"

namespace nimbus::cli {
namespace {

archive::Client archive_of(const kube::Name& id) {
  const kube::Client client = connect();
  return archive::Client(credentials_for(client, find_hosted_cluster(client, id), Door::archive));
}

void print_audit_log(const kube::Name& id, const std::string& since) {
  const auto period = api::parse_duration(since);
  if (!period) fail("--since: '{}' is not a period such as 30m or 24h", one_line(since));
  const WallTime now = WallClock::now();
  archive_of(id).read_audit_log(now - std::min<Duration>(*period, now.time_since_epoch()),
                                [](std::string_view event) { fmt::print("{}\n", event); });
}

}  // namespace

void add_cluster(CommandLine& root) {
  static kube::Name id;
  static std::string since = "1h";
  CommandLine cluster =
      root.subcommand("cluster", "Read a hosted cluster's audit log, or take a snapshot");
  add_hosted_command(cluster, "audit",
                     "Print who has asked its API server for what, as lines of JSON", id)
      .option("--since", since, "How far back, such as 30m or 24h; an hour by default")
      .action([] { print_audit_log(id, since); });
  add_hosted_command(cluster, "snapshot", "Take a snapshot of its etcd now, and print its name", id)
      .action([] { fmt::print("{}\n", archive_of(id).take_snapshot()); });
}

}  // namespace nimbus::cli
