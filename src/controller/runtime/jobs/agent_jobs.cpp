#include "controller/runtime/jobs/agent_jobs.h"

#include "attestation/credential.h"
#include "attestation/quote.h"
#include "base/crypto.h"
#include "base/json.h"
#include "controller/runtime/jobs/baselines.h"

namespace nimbus::controller {
namespace {

using AgentTask = api::AgentRequest::Task;

constexpr size_t nonce_length = 32;

std::string decoded(const std::string& base64) { return from_base64(base64).value_or(""); }

Json memo_of(const MachineContext& context) {
  const std::string& text = context.status().progress.memo;
  return text.empty() ? Json::object() : Json::parse(text);
}

// A request is stored before it is sent, so that a new controller waits for the same reply.
Outcome remember_request(const api::AgentRequest& request, Json memo = {}) {
  memo["request"] = request.to_json();
  return remember(memo, "");
}

// Sends the request, unless the Node has it already.
std::optional<api::AgentReply> reply_to(const Json& request, const MachineContext& context,
                                        const kube::Client& cluster) {
  const Name id{.name = context.name()};
  const auto node = cluster.get(kube::Node::kind, id);
  if (!node) fail("its Node has gone");
  const kube::Labels annotations = (*node)["metadata"]["annotations"].texts();
  if (value_in(annotations, api::AgentRequest::annotation) != serialise(request))
    cluster.annotate(kube::Node::kind, id, api::AgentRequest::annotation, serialise(request));
  if (!annotations.contains(api::AgentReply::annotation)) return std::nullopt;
  auto reply = Field::parse_json(annotations.at(api::AgentReply::annotation)).as<api::AgentReply>();
  return request["nonce"] == reply.nonce ? std::optional(std::move(reply)) : std::nullopt;
}

Outcome awaiting_agent() {
  return step_pending("waiting for nimbus-agent, which the onboarding image must have");
}

void store(const kube::Client& management, const Name& id, const api::Attestation::Spec& spec,
           const api::Machine& machine) {
  const Json owner{{"apiVersion", api::version},
                   {"kind", api::Machine::kind.name},
                   {"name", machine.meta.id.name},
                   {"uid", machine.meta.uid}};
  management.apply(
      api::Attestation::kind, id,
      {{"metadata", {{"ownerReferences", Json::array({owner})}}}, {"spec", spec.to_json()}});
}

// Fails with the kind `invalid` unless the enrolled TPM vouches for the log and the report, now.
attestation::EventLog verified_log(const api::Attestation::Spec& record, const std::string& nonce) {
  const api::Evidence& evidence = record.evidence;
  attestation::EventLog log = attestation::EventLog::parse(decoded(evidence.event_log));
  verify({decoded(evidence.quote), decoded(evidence.signature)}, decoded(record.attestation_key),
         sha256(nonce + evidence.report), log);
  return log;
}

Outcome refuse(const std::string& mismatch) {
  return {.kind = Outcome::Kind::failed, .message = mismatch, .is_a_mismatch = true};
}

// If it passes, what it has measured becomes the record's baseline.
Outcome judge(api::Attestation::Spec& record, const std::string& nonce,
              const MachineContext& context, const Dependencies& dependencies) try {
  const api::NodeImage* image = context.world.images.find(context.status().boot.image);
  if (image == nullptr) fail("there is no NodeImage '{}'", context.status().boot.image);
  Measurements measured = measurements_in(verified_log(record, nonce), image->spec);
  const Comparison found = compare_with_baselines(measured, record.baseline, context, dependencies);
  if (found.needs_rewrite) return {.kind = Outcome::Kind::done, .needs_more = true};
  if (!found.unknown.empty()) return refuse(describe_unknown(found.unknown));
  record.baseline = std::move(measured);
  return {.kind = Outcome::Kind::done,
          .report = Field::parse_json(record.evidence.report).as<api::HostReport>()};
} catch (const Failure& problem) {
  if (!problem.is(ErrorKind::invalid)) throw;
  return refuse(problem.what());
}

}  // namespace

// The memo has only a digest of the secret, since whoever learned it could enrol any key.
Outcome enrol_through_agent(const MachineContext& context, const kube::Client& cluster,
                            const Dependencies& dependencies) {
  const Json memo = memo_of(context);
  if (memo.empty()) return remember_request({AgentTask::identify, random_word(nonce_length)});
  const auto reply = reply_to(memo["request"], context, cluster);
  if (!reply) return awaiting_agent();
  if (!reply->error.empty()) return step_failed("{}", reply->error);
  if (!memo.contains("keys")) {
    const std::string secret = random_word(nonce_length);
    const auto [blob, seed] = attestation::make_credential(decoded(reply->endorsement_key),
                                                           decoded(reply->attestation_key), secret);
    const api::Attestation::Spec keys{reply->endorsement_key, reply->attestation_key};
    return remember_request(
        {AgentTask::activate, random_word(nonce_length), to_base64(blob), to_base64(seed)},
        {{"keys", keys.to_json()}, {"secret", sha256_hex(secret)}});
  }
  if (memo["secret"] != sha256_hex(reply->secret))
    return step_failed("its TPM does not have the keys that its agent gave");
  const auto keys = Field(memo)["keys"].as<api::Attestation::Spec>();
  store(dependencies.management, {api::system_namespace, context.name()}, keys, context.machine);
  return {.kind = Outcome::Kind::done, .tpm = sha256_hex(decoded(keys.endorsement_key))};
}

Outcome attest_through_agent(AgentTask task, const MachineContext& context,
                             const kube::Client& cluster, const Dependencies& dependencies) {
  const Json memo = memo_of(context);
  if (memo.empty()) return remember_request({task, random_word(nonce_length)});
  if (task == AgentTask::erase && context.status().host.attested == WallTime())
    return step_failed("it has not been attested, so its agent's word does not count");
  const auto reply = reply_to(memo["request"], context, cluster);
  if (!reply)
    return task == AgentTask::erase ? step_pending("its agent is erasing") : awaiting_agent();
  if (!reply->error.empty()) return step_failed("{}", reply->error);

  auto record = attestation_of(context.machine, dependencies.management);
  if (!record) return refuse("the record of its TPM, its Attestation in nimbus-system, is lost");
  record->evidence = reply->evidence;
  record->time = context.now;
  Outcome outcome = judge(*record, reply->nonce, context, dependencies);
  record->mismatch = outcome.message;
  if (!outcome.needs_more)
    store(dependencies.management, {api::system_namespace, context.name()}, *record,
          context.machine);
  return outcome;
}

void share_attestation(const MachineContext& context, const kube::Client& management) {
  if (const auto record = attestation_of(context.machine, management))
    store(management, {context.status().holder.tenant, context.name()}, *record, context.machine);
}

void withdraw_attestation(const MachineContext& context, const kube::Client& management) {
  if (const api::Holder& holder = context.status().holder; holder.is_a_tenant())
    management.remove(api::Attestation::kind, {.id = {holder.tenant, context.name()}});
}

}  // namespace nimbus::controller
