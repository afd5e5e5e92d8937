// `nimbus trace`: what would become of a packet, stage by stage.
#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "inspect/trace.h"

namespace nimbus::cli {
namespace {

struct TraceOptions {
  std::string attachment;
  std::string to;
  std::string from;
  bool from_internet = false;
  int tcp = 0;
  int udp = 0;
  int source_port = 0;
  std::string namespace_name;
  std::string output;
};

api::Trace::Spec packet_of(const TraceOptions& given) {
  if (given.tcp != 0 && given.udp != 0) fail("give --tcp or --udp, not both");
  if (given.from_internet && given.from.empty())
    fail("--inbound needs --from, an address on the Internet");
  api::Trace::Spec spec{.attachment = given.attachment, .from_internet = given.from_internet};
  spec.to = must(Ip::parse(given.to));
  if (!given.from.empty()) spec.from = must(Ip::parse(given.from));
  if (given.source_port != 0) spec.source_port = static_cast<uint16_t>(given.source_port);
  if (given.tcp + given.udp != 0) {
    spec.protocol = given.tcp != 0 ? "TCP" : "UDP";
    spec.destination_port = static_cast<uint16_t>(given.tcp + given.udp);
  }
  return spec;
}

std::string describe(const Field& report) {
  const auto row = [](const Field& step) {
    return Row{step["at"].text(), step["stage"].text(), step["message"].text()};
  };
  return format_table({"AT", "STAGE", "WHAT HAPPENS"}, report["steps"].each(row)) +
         fmt::format("\nVerdict: {}\n", one_line(report["verdict"].text()));
}

}  // namespace

void add_trace(CommandLine& root) {
  static TraceOptions given;
  CommandLine command = add_cluster_command(
      root, "trace", "Show what would become of a packet, and why; an echo request by default");
  command.option("ATTACHMENT", given.attachment, "The VPCAttachment, Machine or Node that sends it")
      .required();
  command.option("--to", given.to, "Its destination address").required();
  command.number("--tcp", given.tcp, 1, UINT16_MAX, "A TCP SYN to this port");
  command.number("--udp", given.udp, 1, UINT16_MAX, "A UDP datagram to this port");
  command.option("--from", given.from, "Its source address; the attachment's own by default");
  command.number("--source-port", given.source_port, 1, UINT16_MAX,
                 "Its source port; 49152 by default");
  command.flag("--inbound", given.from_internet,
               "It comes from the Internet, to the attachment's public address");
  command.option("-n,--namespace", given.namespace_name,
                 "The attachment's tenant; the kubeconfig's by default");
  add_output_option(command, given.output);
  command.action([] {
    api::Trace::Spec spec = packet_of(given);
    const kube::Client client = connect();
    const kube::Name sender = inspect::find_sender(
        client, {.namespace_name = given.namespace_name, .own_namespace = own_namespace()}, spec);
    spec.attachment = sender.name;
    const Json report = inspect::trace(client, sender.namespace_name, spec).to_json();
    fmt::print("{}", given.output == "json" ? serialise(report) + "\n" : describe(Field(report)));
  });
}

}  // namespace nimbus::cli
