#include "base/x509.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/error.h"
#include "base/owned.h"
#include "base/text.h"

namespace nimbus::x509 {
namespace {

using Buffer = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Request = Owned<X509_REQ, X509_REQ_free>;
using Certificate = Owned<X509, X509_free>;
using Subject = Owned<X509_NAME, X509_NAME_free>;

template <class Handle, class Reader>
Handle read_pem(const std::string& pem, Reader read) {
  const Buffer text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  return Handle(read(text.get(), nullptr, nullptr, nullptr));
}

template <class Writer>
std::string write_pem(const char* what, Writer write) {
  const Buffer text(BIO_new(BIO_s_mem()));
  if (write(text.get()) != 1) fail("cannot make {}", what);
  char* start = nullptr;
  const long size = BIO_get_mem_data(text.get(), &start);
  return {start, static_cast<size_t>(size)};
}

Certificate read_certificate(const std::string& pem) {
  auto certificate = read_pem<Certificate>(pem, PEM_read_bio_X509);
  if (!certificate) fail("that is not a certificate in PEM");
  return certificate;
}

Subject subject_of(const std::string& common_name) {
  Subject subject(X509_NAME_new());
  // As it is, since the checked forms stop at 64 characters and Kubernetes does not.
  X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, V_ASN1_UTF8STRING,
                             reinterpret_cast<const uint8_t*>(common_name.c_str()), -1, -1, 0);
  return subject;
}

// Byte for byte: X509_NAME_cmp would pass over case and spaces.
std::string common_name_in(const X509_NAME* subject) {
  const int position = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (position < 0) return {};
  const ASN1_STRING* value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, position));
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
          static_cast<size_t>(ASN1_STRING_length(value))};
}

WallTime wall_time(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return WallClock::from_time_t(timegm(&parts));
}

using Extensions = std::vector<std::pair<int, std::string>>;

// With no issuer, it signs itself.
std::string certify(const std::string& key, const Subject& subject, const Extensions& extensions,
                    Validity validity, const Identity* issuer = nullptr) {
  const auto own = read_pem<Key>(key, PEM_read_bio_PrivateKey);
  const auto signer = read_pem<Key>(issuer != nullptr ? issuer->key : key, PEM_read_bio_PrivateKey);
  const Certificate parent = issuer != nullptr ? read_certificate(issuer->certificate) : nullptr;
  const Certificate made(X509_new());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, parent ? parent.get() : made.get(), made.get(), nullptr, nullptr, 0);
  const auto extend = [&](const auto& given) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, given.first, given.second.c_str()));
    return extension && X509_add_ext(made.get(), extension.get(), -1) > 0;
  };
  return write_pem("a certificate", [&](BIO* out) {
    const bool is_made =
        own && signer && X509_set_version(made.get(), X509_VERSION_3) > 0 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), fingerprint(key)) > 0 &&
        X509_set_subject_name(made.get(), subject.get()) > 0 &&
        X509_set_issuer_name(made.get(),
                             parent ? X509_get_subject_name(parent.get()) : subject.get()) > 0 &&
        ASN1_TIME_set(X509_getm_notBefore(made.get()), WallClock::to_time_t(validity.first)) !=
            nullptr &&
        ASN1_TIME_set(X509_getm_notAfter(made.get()), WallClock::to_time_t(validity.last)) !=
            nullptr &&
        X509_set_pubkey(made.get(), own.get()) > 0 && std::ranges::all_of(extensions, extend) &&
        X509_sign(made.get(), signer.get(), EVP_sha256()) > 0;
    return is_made ? PEM_write_bio_X509(out, made.get()) : 0;
  });
}

}  // namespace

std::string new_key() {
  const Key key(EVP_EC_gen("P-256"));
  return write_pem("a key", [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string public_half_of(const std::string& key) {
  const auto own = read_pem<Key>(key, PEM_read_bio_PrivateKey);
  return write_pem("a public key",
                   [&](BIO* out) { return own ? PEM_write_bio_PUBKEY(out, own.get()) : 0; });
}

std::string request_for(const std::string& key, const std::string& common_name) {
  const auto own = read_pem<Key>(key, PEM_read_bio_PrivateKey);
  const Request request(X509_REQ_new());
  return write_pem("a certificate request", [&](BIO* out) {
    const bool made = own &&
                      X509_REQ_set_subject_name(request.get(), subject_of(common_name).get()) > 0 &&
                      X509_REQ_set_pubkey(request.get(), own.get()) > 0 &&
                      X509_REQ_sign(request.get(), own.get(), EVP_sha256()) > 0;
    return made ? PEM_write_bio_X509_REQ(out, request.get()) : 0;
  });
}

std::string sole_name_in(const std::string& request) {
  const auto asked = read_pem<Request>(request, PEM_read_bio_X509_REQ);
  if (!asked || X509_REQ_verify(asked.get(), X509_REQ_get0_pubkey(asked.get())) != 1) return {};
  const X509_NAME* subject = X509_REQ_get_subject_name(asked.get());
  if (X509_REQ_get_attr_count(asked.get()) > 0 || X509_NAME_entry_count(subject) != 1) return {};
  return common_name_in(subject);
}

std::string self_signed(const std::string& key, const std::string& common_name,
                        const std::string& address) {
  return certify(key, subject_of(common_name),
                 {{NID_basic_constraints, "critical,CA:TRUE"},
                  {NID_ext_key_usage, "serverAuth"},
                  {NID_subject_alt_name, "IP:" + address}},
                 {WallTime(), WallClock::now() + std::chrono::days(3650)});
}

Identity new_authority(const std::string& common_name, Validity validity) {
  const std::string key = new_key();
  const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE"},
                              {NID_key_usage, "critical,digitalSignature,keyCertSign"},
                              {NID_subject_key_identifier, "hash"}};
  return {certify(key, subject_of(common_name), extensions, validity), key};
}

Identity issue(const Identity& authority, const Profile& profile, Validity validity) {
  const std::string key = new_key();
  const Subject subject = subject_of(profile.common_name);
  if (!profile.organisation.empty())
    X509_NAME_add_entry_by_NID(subject.get(), NID_organizationName, MBSTRING_UTF8,
                               reinterpret_cast<const uint8_t*>(profile.organisation.c_str()), -1,
                               -1, 0);
  Extensions extensions{
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, "critical,digitalSignature"},
      {NID_authority_key_identifier, "keyid"},
      {NID_ext_key_usage, profile.names.empty() ? "clientAuth" : "clientAuth,serverAuth"}};
  if (!profile.names.empty())
    extensions.emplace_back(NID_subject_alt_name, join(profile.names, ","));
  return {certify(key, subject, extensions, validity, &authority), key};
}

std::string common_name_of(const std::string& certificate) {
  return common_name_in(X509_get_subject_name(read_certificate(certificate).get()));
}

Validity validity_of(const std::string& certificate) {
  const Certificate read = read_certificate(certificate);
  return {wall_time(X509_get0_notBefore(read.get())), wall_time(X509_get0_notAfter(read.get()))};
}

std::string public_key_of(const std::string& certificate) {
  const Certificate read = read_certificate(certificate);
  return write_pem("a public key", [&](BIO* out) {
    return PEM_write_bio_PUBKEY(out, X509_get0_pubkey(read.get()));
  });
}

}  // namespace nimbus::x509
