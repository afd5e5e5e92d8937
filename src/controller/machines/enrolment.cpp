#include "controller/machines/enrolment.h"

namespace nimbus::controller {
namespace {

using kube::CertificateRequest;

std::string user_of_token(const std::string& id) { return "system:bootstrap:" + id; }

std::string refusal_of(const CertificateRequest& request, const World& world,
                       std::set<std::string>& served) {
  const std::string& name = request.meta.labels.at(api::dpu_label);
  const api::Dpu* dpu = world.dpus.find(name);
  const auto user = dpu != nullptr ? user_of(name, dpu->spec, world) : std::nullopt;
  if (!user) return "no Machine or Zone lists such a DPU";
  const api::DpuRecord* record = world.record_of(name, dpu->spec.machine);
  const bool enrols = record != nullptr && request.requester == user_of_token(record->enrolment);
  // A bundle of the previous release knows only the plain name.
  const bool asks_for_its_own =
      request.subject == *user || (enrols && request.subject == api::operator_user(name));
  const std::set<std::string> usages(request.usages.begin(), request.usages.end());
  if (request.signer != CertificateRequest::client_signer ||
      usages != std::set<std::string>{"client auth", "digital signature"} || !asks_for_its_own)
    return "it asks for more than a client certificate of " + *user;
  if (request.requester == *user) return {};
  if (!enrols) return "it comes from neither that DPU nor the token of its bundle";
  const bool is_used = record->enrolment == dpu->status.enrolment;
  return is_used || !served.insert(request.requester).second ? "its token has been used" : "";
}

// Six letters or digits.
std::string token_id(const api::Machine& machine, int attempt) {
  constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyz";
  uint64_t hash = fingerprint(
      fmt::format("{} {} {}", attempt, machine.status.progress.serial, machine.meta.uid));
  std::string id;
  for (; id.size() < 6; hash /= digits.size()) id += digits[hash % digits.size()];
  return id;
}

bool has_token(const api::MachineStatus& status, const std::string& id) {
  return status.boot.token == id || std::ranges::any_of(status.dpus, [&](const auto& one) {
           return one.second.enrolment == id;
         });
}

}  // namespace

std::optional<std::string> user_of(const std::string& dpu, const api::Dpu::Spec& spec,
                                   const World& world) {
  if (spec.retired) return std::nullopt;
  const api::Machine* machine = world.machines.find(spec.machine);
  if (spec.is_edge()) return api::operator_user(dpu);
  // One that is about to be retired keeps its user, who has yet to confirm that.
  if (machine == nullptr || is_unreadable(machine) ||
      std::ranges::count(machine->spec.dpus, dpu, &api::MachineDpu::name) == 0)
    return std::nullopt;
  if (!machine->is_managed()) return api::operator_user(dpu);
  const api::DpuRecord* record = world.record_of(dpu, spec.machine);
  // No certificate has this name, so none from before the Machine was registered will do.
  if (record == nullptr || record->enrolment.empty()) return api::enrolled_user(dpu, "");
  return record->user.empty() ? api::operator_user(dpu) : record->user;
}

std::string user_enrolled_by(const std::string& token, const World& world) {
  const std::string requester = user_of_token(token);
  for (const CertificateRequest& request : world.certificate_requests)
    if (request.requester == requester && request.verdict == "Approved") return request.subject;
  return {};
}

std::map<Name, std::string> plan_approvals(const World& world) {
  std::set<std::string> served;
  for (const CertificateRequest& request : world.certificate_requests)
    if (request.verdict == "Approved") served.insert(request.requester);
  std::map<Name, std::string> verdicts;
  for (const CertificateRequest* request : oldest_first(world.certificate_requests))
    if (request->verdict.empty()) verdicts[request->meta.id] = refusal_of(*request, world, served);
  return verdicts;
}

// Of two Machines that could choose one id, the one that has tried more passes it over.
std::string new_token_id(const api::Machine& machine, const World& world) {
  const api::Machine* stored = world.machines.find(machine.meta.id);
  for (int attempt = 0;; ++attempt) {
    const std::string id = token_id(stored != nullptr ? *stored : machine, attempt);
    bool is_taken = has_token(machine.status, id);
    for (const api::Machine& other : world.machines) {
      is_taken |= has_token(other.status, id);
      for (int theirs = 0; theirs <= attempt && &other != stored; ++theirs)
        is_taken |= token_id(other, theirs) == id;
    }
    if (!is_taken) return id;
  }
}

}  // namespace nimbus::controller
