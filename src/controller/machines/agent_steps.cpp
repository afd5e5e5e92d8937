// The steps that prove a host clean: its TPM vouches for its agent, and its agent for its drives.
#include "controller/machines/checks.h"
#include "controller/machines/measurements.h"
#include "controller/machines/steps.h"

namespace nimbus::controller {
namespace {

// A port that a tenant has hidden stays on record, unless the Machine is being onboarded anew.
void take_ports(api::MachineStatus& status, const api::HostReport& report) {
  std::vector<api::FabricPort>& ports = status.fabric_ports;
  if (status.certified_parts.empty())
    for (api::FabricPort& port : ports) port.name.clear();  // It then goes, unless it is declared.
  for (const auto& [name, guid] : report.infiniband_ports) {
    if (const auto known = std::ranges::find(ports, guid, &api::FabricPort::guid);
        known != ports.end())
      known->name = excerpt(name, 80);
    else if (ports.size() < 2 * limits::max_fabric_ports)
      ports.push_back({guid, excerpt(name, 80)});
  }
  status.host.roce_ports = report.roce_ports;
}

void take_report(MachineContext& context, const api::HostReport& report) {
  api::MachineStatus& status = context.status();
  // Release d1cc057 certified only the parts that the BMCs list.
  if (status.host.parts.empty() && !status.certified_parts.empty())
    status.certified_parts.merge(parts_in_host(report.parts));
  if (!report.parts.empty()) {
    status.host.parts = report.parts;
    take_ports(status, report);
  }
  for (const auto& [place, serial] : report.drives) status.drives[place] = serial;
  for (const auto& [place, erasure] : report.erasures)
    status.host.erasures[place] = {erasure.serial, erasure.method, context.now};
}

Outcome take_evidence(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  if (outcome.report) take_report(context, *outcome.report);
  if (outcome.is_a_mismatch) context.status().host.mismatch = excerpt(outcome.message, 600);
  return outcome;
}

Outcome enrol_tpm(MachineContext& context) {
  Outcome outcome = job_outcome(context);
  if (outcome.kind != Outcome::Kind::done) return outcome;
  for (const api::Machine& other : context.world.machines)
    if (other.status.host.tpm == outcome.tpm && other.meta.uid != context.machine.meta.uid)
      return step_failed("its TPM is enrolled for Machine {}", other.meta.id.name);
  context.status().host.tpm = outcome.tpm;
  return outcome;
}

Outcome attest(MachineContext& context) {
  Outcome outcome = take_evidence(context);
  if (outcome.kind != Outcome::Kind::done) return outcome;
  if (outcome.needs_more) return expand(context, rewrite_firmware(context));
  api::HostRecord& host = context.status().host;
  host.attested = context.now;
  host.mismatch.clear();
  host.firmware = firmware_digest(context.status().target());
  return outcome;
}

void forget_erasures(MachineContext& context) {
  context.status().host.erasures.clear();
  context.status().host.erased = {};
}

// A BMC may have had to restart the host for its part.
Outcome finish_erasing(MachineContext& context) {
  Outcome outcome = take_evidence(context);
  if (outcome.kind != Outcome::Kind::done) return outcome;
  context.status().host.erased = context.now;
  return outcome.needs_more && !api::is_parked(context.status().state) ? expand(context, boot())
                                                                       : outcome;
}

}  // namespace

constinit const StepDefinition enrol_tpm_step{
    .act = &ClusterActs::enrol_tpm,
    .check = enrol_tpm,
    .deadline = &Timers::boot,
};

constinit const StepDefinition attest_step{
    .act = &ClusterActs::attest,
    .check = attest,
    .deadline = &Timers::boot,
    .on_failure = OnFailure::triage_if_mismatch,
};

constinit const StepDefinition share_evidence_step{
    .act = &ClusterActs::share_evidence,
    .check = job_outcome,
    .deadline = &Timers::bmc,
    .on_failure = OnFailure::skip_silently,
};

constinit const StepDefinition erase_in_band_step{
    .prepare = forget_erasures,
    .act = &ClusterActs::erase_in_band,
    .check = take_evidence,
    .deadline = &Timers::erase,
    .on_failure = OnFailure::triage_if_mismatch,
};

constinit const StepDefinition erase_step{
    .act = &BmcActs::erase,
    .check = finish_erasing,
    .deadline = &Timers::flash,
};

}  // namespace nimbus::controller
