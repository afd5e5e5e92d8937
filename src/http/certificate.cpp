#include "http/certificate.h"

#include <curl/curl.h>

#include "base/owned.h"

namespace nimbus::http {

std::optional<std::string> certificate_at(const std::string& url, Duration timeout) {
  const Owned<CURL, curl_easy_cleanup> curl(curl_easy_init());
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(timeout / 1ms));
  for (const CURLoption option : {CURLOPT_CONNECT_ONLY, CURLOPT_CERTINFO, CURLOPT_NOSIGNAL})
    curl_easy_setopt(curl.get(), option, 1L);
  for (const CURLoption option : {CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST})
    curl_easy_setopt(curl.get(), option, 0L);
  curl_certinfo* chain = nullptr;
  if (curl_easy_perform(curl.get()) != CURLE_OK ||
      curl_easy_getinfo(curl.get(), CURLINFO_CERTINFO, &chain) != CURLE_OK ||
      chain->num_of_certs == 0)
    return std::nullopt;
  constexpr std::string_view label = "Cert:";
  for (const curl_slist* item = chain->certinfo[0]; item != nullptr; item = item->next)
    if (const std::string_view text = item->data; text.starts_with(label))
      return std::string(text.substr(label.size()));
  return std::nullopt;
}

}  // namespace nimbus::http
