#include "controller/machine/enrolment.h"

#include "base/x509.h"

namespace nimbus::controller {
namespace {

using kube::CertificateRequest;

std::string enroller_of(const api::Dpu& dpu, const World& world) {
  const api::Machine* machine = world.machines.find(dpu.spec.machine);
  if (machine == nullptr || !machine->status.dpus.contains(dpu.meta.id.name)) return {};
  return "system:bootstrap:" + machine->status.dpus.at(dpu.meta.id.name).enrolment;
}

std::string refusal_of(const CertificateRequest& request, const World& world,
                       std::set<std::string>& served) {
  const std::string& name = request.meta.labels.at(api::dpu_label);
  const api::Dpu* dpu = world.dpus.find(name);
  if (dpu == nullptr) return "there is no such DPU";
  const std::set<std::string> usages(request.usages.begin(), request.usages.end());
  if (request.signer != CertificateRequest::client_signer ||
      usages != std::set<std::string>{"client auth", "digital signature"} ||
      !x509::asks_only_for(request.request, api::operator_user(name)))
    return "it asks for more than a client certificate of " + api::operator_user(name);
  if (request.requester == api::operator_user(name)) return {};
  if (request.requester.empty() || request.requester != enroller_of(*dpu, world))
    return "it comes from neither that DPU nor the token of its bundle";
  const bool is_used = request.requester.ends_with(":" + dpu->status.enrolment);
  return is_used || !served.insert(request.requester).second ? "its token has been used" : "";
}

}  // namespace

std::map<Name, std::string> plan_approvals(const Objects<CertificateRequest>& requests,
                                           const World& world) {
  std::set<std::string> served;
  for (const CertificateRequest& request : requests)
    if (request.verdict == "Approved") served.insert(request.requester);
  std::map<Name, std::string> verdicts;
  for (const CertificateRequest* request : oldest_first(requests))
    if (request->verdict.empty()) verdicts[request->meta.id] = refusal_of(*request, world, served);
  return verdicts;
}

}  // namespace nimbus::controller
