// The agent of the onboarding image. It takes requests from an annotation of its host's Node, and
// replies in another, so it needs no port and no credentials but the kubelet's.
#include <thread>

#include "agent/tasks.h"
#include "base/command_line.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/client.h"
#include "kube/workloads.h"

namespace nimbus::agent {
namespace {

// Nothing if there is none, or if it has its reply.
std::optional<api::AgentRequest> open_request(const Field& node) {
  const Field annotations = node["metadata"]["annotations"];
  const Field asked = annotations[api::AgentRequest::annotation];
  const Field answered = annotations[api::AgentReply::annotation];
  if (!asked) return std::nullopt;
  const auto request = Field::parse_json(asked.text()).as<api::AgentRequest>();
  if (answered && Field::parse_json(answered.text())["nonce"].text() == request.nonce)
    return std::nullopt;
  return request;
}

// Nothing if the server ends the watch first.
std::optional<api::AgentRequest> await_request(const kube::Client& client,
                                               const std::string& node) {
  const kube::Selection own{.kind = kube::Node::kind, .name = node};
  std::optional<api::AgentRequest> request;
  const uint64_t version =
      client.list(own, [&](const Field& found) { request = open_request(found); });
  if (request) return request;
  std::stop_source found;
  try {
    client.watch(own, version, found.get_token(),
                 [&](const std::string& type, const Field& object) {
                   if (type != "DELETED" && !request) request = open_request(object);
                   if (request) found.request_stop();
                 });
  } catch (const Failure&) {
    if (!request) throw;
  }
  return request;
}

// The kubeconfig is read each time, as the kubelet writes it late and renews its certificate.
[[noreturn]] void serve(const std::string& kubeconfig, const Host& host) {
  const auto connect = [&] {
    return kube::Client(kube::https_transport(kube::find_credentials(kubeconfig)), "nimbus-agent");
  };
  const std::string node(trim(read_file("/proc/sys/kernel/hostname")));
  api::AgentReply reply;
  std::string last_problem;
  for (Backoff backoff(100ms, 2s);;) {
    try {
      const auto request = await_request(connect(), node);
      if (!request) continue;
      if (request->nonce != reply.nonce) reply = perform(*request, host);
      log::info("{}: {}", request->to_json()["task"].get<std::string>(),
                reply.error.empty() ? "done" : reply.error);
      connect().annotate(kube::Node::kind, {.name = node}, api::AgentReply::annotation,
                         serialise(reply.to_json()));
      backoff.reset();
    } catch (const Failure& problem) {
      if (std::exchange(last_problem, problem.what()) != problem.what())
        log::warning("{}", problem);
      std::this_thread::sleep_for(backoff.next());
    }
  }
}

}  // namespace
}  // namespace nimbus::agent

int main(int argc, char** argv) {
  using namespace nimbus;
  std::string kubeconfig;
  std::string root = "/";
  agent::Host host;
  CommandLine command(
      "nimbus-agent",
      "Reports a spare's parts, attests its boot and ERASES ITS DRIVES, when the controller asks.");
  command.option("--kubeconfig", kubeconfig, "Its kubelet's")
      .required()
      .option("--tpm", host.tpm, "How tpm2-tss reaches the TPM; device:/dev/tpmrm0 by default")
      .option("--root", root, "Where the host's sys and dev are; / by default")
      .action([&] {
        host.root = root;
        agent::serve(kubeconfig, host);
      });
  return command.run(argc, argv);
}
