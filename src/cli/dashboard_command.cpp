// `nimbus dashboard`.
#include "base/signals.h"
#include "cli/commands.h"
#include "dashboard/site.h"

namespace nimbus::cli {

void add_dashboard(CommandLine& root) {
  static inspect::Scope scope;
  static int port = 9460;
  CommandLine command =
      add_cluster_command(root, "dashboard", "Serve a live, read-only page on loopback");
  command.number("--port", port, 0, UINT16_MAX, "Its port; 0 is any that is free");
  command.option("-n,--namespace", scope.namespace_name, "Only this tenant");
  command.action([] {
    scope.own_namespace = own_namespace();
    const kube::Client client = connect();
    inspect::status(client, scope);  // Credentials that do not work are refused here.
    const Notifier& notifier = signals::catch_all();
    const http::Server server(
        {.address = {loopback, static_cast<uint16_t>(port)}, .threads = 8, .largest_body = 4096},
        [&](const http::Call& call) { return dashboard::answer(call, client, scope); });
    fmt::print("The dashboard is at http://127.0.0.1:{}/\n", server.port());
    std::fflush(stdout);
    while (!signals::stop_requested()) notifier.wait(1min);
  });
}

}  // namespace nimbus::cli
