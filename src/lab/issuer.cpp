#include "lab/issuer.h"

#include "base/crypto.h"
#include "base/json.h"
#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

// As a JSON Web Key (RFC 7518 §6.3.1).
Json public_part_of(const std::string& key) {
  const std::string printed = run_checked({"openssl", "rsa", "-noout", "-modulus"}, key);
  const std::string hex = split(trim(printed), '=').back();
  std::string modulus;
  for (size_t at = 0; at < hex.size(); at += 2)
    modulus += static_cast<char>(parse_number<uint8_t>(hex.substr(at, 2), 16).value());
  return {{"kty", "RSA"},
          {"alg", "RS256"},
          {"use", "sig"},
          {"e", "AQAB"},
          {"n", to_base64url(modulus)}};
}

}  // namespace

Issuer Issuer::make() {
  return {Certificate::make("issuer", "IP:" + split(issuer_address, ':').front()),
          run_checked({"openssl", "genpkey", "-quiet", "-algorithm", "RSA"})};
}

void Issuer::install_in(Box& box) const {
  const std::string files = issuer_files;
  const Json discovery{{"issuer", issuer_url},
                       {"jwks_uri", fmt::format("{}/keys", issuer_url)},
                       {"id_token_signing_alg_values_supported", Json::array({"RS256"})}};
  box.files.insert({{files + "/tls.crt", tls.certificate},
                    {files + "/tls.key", tls.key},
                    {files + "/public/openid-configuration", serialise(discovery)},
                    {files + "/public/keys",
                     serialise({{"keys", Json::array({public_part_of(signing_key)})}})}});
  box.processes.push_back({"issuer", {program("nimbus-emulator"), "issuer"}});
}

std::string id_token(const Person& person, const std::string& signing_key_path) {
  const std::time_t now = WallClock::to_time_t(WallClock::now());
  const Json claims{{"iss", issuer_url},  {"aud", issuer_audience},
                    {"sub", person.name}, {"groups", person.groups},
                    {"iat", now},         {"exp", now + std::chrono::days(30) / 1s}};
  const std::string signed_part =
      to_base64url(R"({"alg":"RS256"})") + "." + to_base64url(serialise(claims));
  return signed_part + "." +
         to_base64url(
             run_checked({"openssl", "dgst", "-sha256", "-sign", signing_key_path}, signed_part));
}

}  // namespace nimbus::lab
