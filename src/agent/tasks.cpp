#include "agent/tasks.h"

#include <future>

#include "agent/parts.h"
#include "agent/rdma_ports.h"
#include "attestation/tpm.h"
#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::agent {
namespace {

// A Node's annotations may have 256 KiB in all.
constexpr size_t max_event_log = size_t{144} << 10;

// All at once, as one can take hours.
std::map<std::string, api::Erasure> erase_drives(const Host& host) {
  const std::vector<Drive> drives = find_drives(host.root);
  std::vector<std::future<std::string>> methods;
  for (const Drive& drive : drives)
    methods.push_back(std::async(std::launch::async, [&] { return erase(drive, host.run); }));
  std::map<std::string, api::Erasure> erasures;
  for (size_t nth = 0; const Drive& drive : drives) {
    try {
      erasures[drive.place] = {drive.serial, methods[nth++].get()};
    } catch (const std::exception& problem) {
      fail("the drive {} at {}: {}", drive.serial, drive.place, problem.what());
    }
  }
  return erasures;
}

// The quote covers the report, so the report is known to come from the system that was measured.
api::Evidence sign(api::HostReport report, const std::string& nonce, const Host& host) {
  report.parts = find_parts(host.root);
  report.infiniband_ports = find_infiniband_ports(host.root);
  report.roce_ports = find_roce_ports(host.root);
  for (const Drive& drive : find_drives(host.root)) report.drives[drive.place] = drive.serial;
  const std::string log =
      read_file(host.root / "sys/kernel/security/tpm0/binary_bios_measurements");
  if (log.size() > max_event_log)
    fail("the event log has {} KiB, and the limit is {}", log.size() >> 10, max_event_log >> 10);
  const std::string text = serialise(report.to_json());
  const attestation::Quote quote = attestation::Tpm(host.tpm).quote(sha256(nonce + text));
  return {nonce, text, to_base64(quote.attest), to_base64(quote.signature), to_base64(log)};
}

void fill_in(api::AgentReply& reply, const api::AgentRequest& request, const Host& host) {
  using Task = api::AgentRequest::Task;
  switch (request.task) {
    case Task::identify:
      reply.endorsement_key = to_base64(attestation::Tpm(host.tpm).endorsement_key());
      reply.attestation_key = to_base64(attestation::Tpm(host.tpm).attestation_key());
      break;
    case Task::activate:
      reply.secret = attestation::Tpm(host.tpm).activate(
          {from_base64(request.credential).value_or(""), from_base64(request.seed).value_or("")});
      break;
    case Task::report:
      reply.evidence = sign({}, request.nonce, host);
      break;
    case Task::erase:
      attestation::Tpm(host.tpm).clear();
      reply.evidence = sign({.erasures = erase_drives(host)}, request.nonce, host);
      break;
  }
}

}  // namespace

api::AgentReply perform(const api::AgentRequest& request, const Host& host) {
  api::AgentReply reply{request.nonce};
  try {
    fill_in(reply, request, host);
  } catch (const std::exception& problem) {
    reply.error = excerpt(problem.what(), 600);
  }
  return reply;
}

}  // namespace nimbus::agent
