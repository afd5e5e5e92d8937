// A request for a client certificate that the API server will trust.
#pragma once

#include "base/crypto.h"
#include "base/x509.h"
#include "kube/object.h"

namespace nimbus::kube {

struct CertificateRequest {
  static constexpr Kind kind{"certificates.k8s.io/v1", "CertificateSigningRequest",
                             "certificatesigningrequests"};
  static constexpr const char* client_signer = "kubernetes.io/kube-apiserver-client";

  Meta meta;
  std::string requester;
  std::string signer;
  std::string subject;  // Its common name; empty if it asks for anything more, or is not sound.
  std::vector<std::string> usages;
  std::string verdict;  // Approved, Denied or Failed; empty until there is one.
  std::string message;
  std::string certificate;

  static CertificateRequest read(const Field& object) {
    const Field spec = object["spec"];
    CertificateRequest found{.meta = Meta::read(object)};
    found.requester = spec["username"].text_or_empty();
    found.signer = spec["signerName"].text();
    found.subject = x509::sole_name_in(from_base64(spec["request"].text()).value_or(""));
    found.usages = spec["usages"].list<std::string>();
    for (const Field& condition : object["status"]["conditions"].items()) {
      found.verdict = condition["type"].text();
      found.message = condition["message"].text_or_empty();
    }
    found.certificate = from_base64(object["status"]["certificate"].text_or_empty()).value_or("");
    return found;
  }
};

}  // namespace nimbus::kube
