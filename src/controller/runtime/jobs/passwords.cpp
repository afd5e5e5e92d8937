#include "controller/runtime/jobs/passwords.h"

#include "api/bmc_secrets.h"
#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::controller {
namespace {

namespace key = api::bmc_secret::key;

char random_character(std::string_view among) {
  while (true)
    if (const char one = random_word(1).front(); among.find(one) != std::string_view::npos)
      return one;
}

// It suits every recorded vendor: 13 to 19 characters, of all four classes, with no run such as
// "abc" or "aaa". It has 71 random bits.
std::string new_password() {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
  std::string password;
  for (int group = 0; group < 6; ++group)
    password += upper_case({random_character(letters)}) + random_character(letters) +
                random_character("234567");
  return password.insert(9, "-");
}

Json encoded(const kube::SecretData& data) {
  return json_map(data, [](const std::string& value) {
    return value.empty() ? Json() : Json(to_base64(value));
  });
}

// It fails if the Secret is no longer as we have seen it. An empty value is removed.
void change(const kube::Client& client, const kube::Secret& seen, const kube::SecretData& data) {
  client.merge(kube::Secret::kind, seen.meta.id,
               {{"metadata", {{"resourceVersion", std::to_string(seen.meta.version)}}},
                {"data", encoded(data)}});
}

void create(const kube::Client& client, const Name& id, const BmcCredentials& credentials,
            const std::string& rotation) {
  const std::string& inherited = credentials.uefi_password;
  const kube::SecretData data{{key::url, credentials.address.url},
                              {key::username, credentials.login.username},
                              {key::next_password, new_password()},
                              {key::rotation, rotation},
                              {key::uefi_password, inherited.empty() ? new_password() : inherited}};
  client.create(kube::Secret::kind, id,
                {{"metadata", {{"labels", {{api::bmc_secret::label, "true"}}}}},
                 {"data", without_nulls(encoded(data))}});
}

}  // namespace

Result<BmcCredentials> BmcCredentials::of(const api::Machine& machine, const std::string& part,
                                          const Objects<kube::Secret>& secrets) try {
  const api::BmcAccess access = machine.bmcs().at(part);
  const kube::Secret* given = secrets.find(Name{api::system_namespace, access.secret});
  if (given == nullptr) fail("there is no Secret {}/{}", api::system_namespace, access.secret);
  BmcCredentials found{must(redfish::Address::parse(access.address)),
                       must(redfish::Login::parse(given->data, given->meta.id.text()))};
  std::vector<const kube::Secret*> ours = api::bmc_secret::made_for(found.address.url, secrets);
  if (const kube::Secret* own = secrets.find(api::bmc_secret::name_of(machine, part))) {
    found.own = *own;
    std::erase(ours, own);
    ours.insert(ours.begin(), own);
  }
  if (!ours.empty()) found.uefi_password = ours.front()->value(key::uefi_password);
  found.login.try_first(api::bmc_secret::passwords_in(ours));
  return found;
} catch (const Failure& problem) {
  return tl::unexpected(problem);
}

// It acts only on a Secret that has come back from the API server, and so is known to be stored.
Outcome replace_password(const MachineContext& context, redfish::Bmc& bmc,
                         const BmcCredentials& credentials, const kube::Client& management) {
  std::string present;
  try {
    present = bmc.password();
  } catch (const Failure& problem) {
    return step_pending("{}", problem);  // The admin may yet mend the Secret that it was given.
  }
  const std::string& rotation = context.status().progress.memo;
  if (!credentials.own) {
    create(management, api::bmc_secret::name_of(context.machine, context.step().part), credentials,
           rotation);
    return step_pending("storing a new password");
  }
  const kube::Secret& own = *credentials.own;
  const std::string next = own.value(key::next_password);
  if (next.empty() && own.value(key::rotation) != rotation) {
    change(management, own, {{key::next_password, new_password()}, {key::rotation, rotation}});
    return step_pending("storing a new password");
  }
  const std::string wanted = next.empty() ? own.value(key::password) : next;
  if (present != wanted) {
    bmc.set_password(wanted);
    if (bmc.password() != wanted) return step_pending("the BMC does not take its new password yet");
  }
  if (!next.empty() || own.value(key::url) != credentials.address.url)
    change(
        management, own,
        {{key::password, wanted}, {key::next_password, ""}, {key::url, credentials.address.url}});
  return own.value(key::rotation) == rotation ? step_done()
                                              : step_pending("finishing an earlier change");
}

}  // namespace nimbus::controller
