#include "controller/hosting/secrets.h"

#include "base/crypto.h"
#include "controller/hosting/manifests.h"

namespace nimbus::controller {
namespace {

constexpr const char* server_config_yaml =
#include "server_config.yaml.inc"
    ;

// Collects one Secret's data.
class SecretPlan {
 public:
  SecretPlan(const ControlPlane& plane, std::string_view part, WallTime now)
      : name_(plane.name_of(part)), lifetime_(plane.hosting.certificate_lifetime), now_(now) {
    if (const kube::Applied* stored = plane.find("Secret", name_)) stored_ = stored->data;
  }

  SecretPlan& add(const std::string& file, const std::string& content) {
    data_[file] = content;
    return *this;
  }

  // As FILE.crt and FILE.key. FILE.profile says what they were made for.
  SecretPlan& certify(const std::string& file, const x509::Identity& authority,
                      const x509::Profile& profile) {
    const std::string summary =
        fmt::format("{} {} {} {}s", profile.common_name, profile.organisation, join(profile.names),
                    lifetime_ / 1s);
    x509::Identity identity{value_in(stored_, file + ".crt"), value_in(stored_, file + ".key")};
    if (value_in(stored_, file + ".profile") != summary || identity.certificate.empty() ||
        x509::validity_of(identity.certificate).last - now_ < lifetime_ / 3)
      identity = x509::issue(authority, profile, api::valid_for(lifetime_, now_));
    return add(file + ".crt", identity.certificate)
        .add(file + ".key", identity.key)
        .add(file + ".profile", summary);
  }

  Json manifest() const { return secret_manifest(name_, data_); }

 private:
  std::string name_;
  Duration lifetime_;
  WallTime now_;
  kube::SecretData stored_;
  kube::SecretData data_;
};

std::vector<std::string> endpoint_names(const ControlPlane& plane) {
  std::vector<std::string> names{"DNS:" + plane.service_host()};
  for (const std::optional<Ip4>& address : {plane.status().address, plane.status().public_address})
    if (address) names.push_back("IP:" + address->text());
  return names;
}

std::vector<std::string> api_server_names(const ControlPlane& plane) {
  std::vector<std::string> names = endpoint_names(plane);
  names.insert(names.end(),
               {"IP:127.0.0.1", "DNS:kubernetes", "DNS:kubernetes.default",
                "DNS:kubernetes.default.svc", "DNS:kubernetes.default.svc.cluster.local"});
  for (const Prefix& services : plane.prefixes(&api::Cluster::PrefixNames::services))
    names.push_back("IP:" + (services.first() + 1).text());
  return names;
}

Json etcd_secret(const ControlPlane& plane, const api::HostedKeys& keys, WallTime now) {
  std::vector<std::string> names{"IP:127.0.0.1"};
  for (const std::string& member : plane.etcd_members(plane.status().incarnation))
    names.push_back("DNS:" + plane.etcd_host(member));
  return SecretPlan(plane, "etcd", now)
      .add("etcd-ca.crt", keys.etcd_authority.certificate)
      .certify("member", keys.etcd_authority, {"etcd-member", "", names})
      .manifest();
}

Json authentication_config(const Manifests& configs, const std::optional<api::Oidc>& oidc) {
  Json issuers = Json::array();
  if (oidc)
    issuers.push_back(configs.fill("issuer", {{"url", oidc->issuer_url},
                                              {"audience", oidc->client_id},
                                              {"authority", oidc->ca_bundle},
                                              {"usernameClaim", oidc->username_claim},
                                              {"usernamePrefix", oidc->username_prefix},
                                              {"groupsClaim", oidc->groups_claim},
                                              {"groupsPrefix", oidc->groups_prefix}}));
  return configs.fill("authentication", {{"issuers", issuers}});
}

Json server_secret(const ControlPlane& plane, const api::HostedKeys& keys, WallTime now) {
  static const Manifests configs("server_config.yaml", server_config_yaml);
  const auto config = [&](const char* key, const Json& values = {}) {
    return serialise(configs.fill(key, values));
  };
  return SecretPlan(plane, "server", now)
      .add("ca.crt", keys.authority.certificate)
      .add("ca.key", keys.authority.key)
      .add("etcd-ca.crt", keys.etcd_authority.certificate)
      .add("front-proxy-ca.crt", keys.front_proxy_authority.certificate)
      .add("service-accounts.key", keys.service_account_key)
      .add("service-accounts.pub", x509::public_half_of(keys.service_account_key))
      .add("archive.token", keys.archive_token)
      .certify("apiserver", keys.authority, {"kube-apiserver", "", api_server_names(plane)})
      .certify("kubelet-client", keys.authority, {"kube-apiserver-kubelet-client"})
      .certify("controller-manager", keys.authority, {"system:kube-controller-manager"})
      .certify("scheduler", keys.authority, {"system:kube-scheduler"})
      .certify("etcd-client", keys.etcd_authority, {"kube-apiserver"})
      .certify("front-proxy-client", keys.front_proxy_authority, {"front-proxy-client"})
      .add("controller-manager.conf", config("kubeconfig", {{"user", "controller-manager"}}))
      .add("scheduler.conf", config("kubeconfig", {{"user", "scheduler"}}))
      .add("audit.json", config("audit"))
      .add("authentication.json", serialise(authentication_config(configs, plane.hosting.oidc)))
      .add("egress.json", config("egress"))
      .add("encryption.json", config("encryption", {{"key", keys.encryption_key}}))
      .manifest();
}

Json archive_secret(const ControlPlane& plane, const api::HostedKeys& keys, WallTime now) {
  return SecretPlan(plane, "archive", now)
      .add("ca.crt", keys.authority.certificate)
      .add("etcd-ca.crt", keys.etcd_authority.certificate)
      .add("archive.token", keys.archive_token)
      .certify("archive", keys.authority, {"nimbus-archive", "", endpoint_names(plane)})
      .certify("etcd-client", keys.etcd_authority, {"nimbus-archive"})
      .manifest();
}

}  // namespace

Json secret_manifest(const std::string& name, const kube::SecretData& data) {
  return {{"kind", "Secret"}, {"metadata", {{"name", name}}}, {"data", json_map(data, to_base64)}};
}

std::vector<Json> plan_secrets(const ControlPlane& plane, const api::HostedKeys& keys,
                               WallTime now) {
  // In system:masters, so that nothing which the tenant deletes can lock the controller out.
  const Json admin = SecretPlan(plane, "admin", now)
                         .certify("admin", keys.authority, {"nimbus-controller", "system:masters"})
                         .manifest();
  return {etcd_secret(plane, keys, now), server_secret(plane, keys, now),
          archive_secret(plane, keys, now), admin};
}

std::string admin_kubeconfig(const ControlPlane& plane) {
  const kube::Applied* admin = plane.find("Secret", plane.name_of("admin"));
  if (admin == nullptr) return {};
  return kube::write_kubeconfig({.server = "https://" + plane.cluster.endpoint().text(),
                                 .authority_pem = plane.status().authority,
                                 .certificate_pem = value_in(admin->data, "admin.crt"),
                                 .key_pem = value_in(admin->data, "admin.key")},
                                "nimbus-controller");
}

}  // namespace nimbus::controller
