#include "dpu_operator/identity.h"

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "dpu_operator/plan.h"
#include "kube/certificate_request.h"

namespace nimbus::dpu_operator {
namespace {

constexpr Duration lifetime = 24h * 30;

}  // namespace

Identity::Identity(const std::string& directory)
    : dpu_(trim(read_file(directory + "/dpu"))),
      bootstrap_(kube::find_credentials(directory + "/bootstrap.kubeconfig")),
      user_path_(directory + "/user"),
      identity_path_(directory + "/identity.pem"),
      next_key_path_(directory + "/next.key"),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::string Identity::enrolment() const { return split(bootstrap_.token, '.').front(); }

bool Identity::exists() const { return file_exists(identity_path_); }

kube::Credentials Identity::credentials() const {
  return {.server = bootstrap_.server,
          .authority_pem = bootstrap_.authority_pem,
          .identity_file = identity_path_,
          .server_name = bootstrap_.server_name};
}

bool Identity::is_due() const {
  return !exists() || file_exists(next_key_path_) ||
         is_due_for_renewal(x509::validity_of(read_file(identity_path_)), WallClock::now());
}

// A controller of the previous release names none.
std::string Identity::user() const {
  if (exists()) return x509::common_name_of(read_file(identity_path_));
  return file_exists(user_path_) ? std::string(trim(read_file(user_path_)))
                                 : api::operator_user(dpu_);
}

// The key is saved first and names the request, so a restart finds the same request again.
bool Identity::request() {
  using kube::CertificateRequest;
  if (!file_exists(next_key_path_)) replace_file(next_key_path_, x509::new_key(), 0600);
  const std::string key = read_file(next_key_path_);
  const kube::Name id{.name = fmt::format("nimbus-{}-{}", dpu_, sha256_hex(key).substr(0, 12))};
  const kube::Client client(kube::https_transport(exists() ? credentials() : bootstrap_),
                            "nimbus-operator");
  auto stored = client.get(CertificateRequest::kind, id);
  if (!stored)
    stored = client.create(CertificateRequest::kind, id,
                           {{"metadata", {{"labels", {{api::dpu_label, dpu_}}}}},
                            {"spec",
                             {{"request", to_base64(x509::request_for(key, user()))},
                              {"signerName", CertificateRequest::client_signer},
                              {"expirationSeconds", lifetime / 1s},
                              {"usages", Json::array({"digital signature", "client auth"})}}}});
  const auto answer = CertificateRequest::read(*stored);
  if (!answer.verdict.empty() && answer.verdict != "Approved")
    fail("request {} was refused: {}", id.name, answer.message);
  if (answer.certificate.empty()) return false;
  replace_file(identity_path_, answer.certificate + key, 0600);
  remove_tree(next_key_path_);
  log::info("its certificate lasts until {}",
            timestamp(x509::validity_of(answer.certificate).last));
  return true;
}

void Identity::run(const std::stop_token& stop) {
  const std::stop_callback wake_to_stop(stop, [this] { renewal_asked_.notify(); });
  Backoff backoff(100ms, 1min);
  for (bool asked = false; !stop.stop_requested();) {
    try {
      if (!(asked || is_due()) || request()) {
        backoff.reset();
        asked = renewal_asked_.wait(10min);
        continue;
      }
    } catch (const Failure& problem) {
      log::warning("cannot get a certificate: {}", problem.what());
    }
    threads().sleep(stop, backoff.next());
  }
}

}  // namespace nimbus::dpu_operator
