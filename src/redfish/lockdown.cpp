#include "redfish/lockdown.h"

#include "base/json.h"
#include "redfish/bmc.h"

namespace nimbus::redfish {
namespace {

constexpr const char* change_password = "Bios.ChangePassword";

bool is_offered(const Lock& lock) {
  return lock.resource && lock.resource.json().contains(Json::json_pointer(lock.pointer));
}

bool is_open(const Lock& lock) {
  return is_offered(lock) &&
         lock.resource.json().at(Json::json_pointer(lock.pointer)) != Json::parse(lock.closed);
}

void set(Session& session, const Lock& lock, const std::string& value) {
  Json change;
  change[Json::json_pointer(lock.pointer)] = Json::parse(value);
  session.patch(path_of(lock.resource), change);
}

}  // namespace

Locks host_interface_locks(Session& session, const Field& manager) {
  Locks locks;
  for (const Field& interface : session.members(manager["HostInterfaces"]))
    locks.push_back({"the host interface " + interface["Id"].text_or_empty(), interface,
                     "/InterfaceEnabled", "false"});
  return locks;
}

Locks standard_locks(Session& session, const Field& /*system*/, const Field& manager) {
  Locks locks = host_interface_locks(session, manager);
  locks.push_back({"in-band IPMI", Field::owning({})});
  return locks;
}

Locks Bmc::locks() {
  const Session::Reading reading(session_);
  return vendor().locks(session_, system(), manager());
}

Lockdown Bmc::lockdown() {
  Lockdown found;
  for (const Lock& lock : locks()) {
    if (!is_offered(lock)) found.gaps.push_back(lock.name);
    if (is_open(lock)) found.open.push_back(lock.name);
  }
  if (!takes_uefi_password()) found.gaps.emplace_back("the firmware's setup");
  return found;
}

void Bmc::lock() {
  Locks all = locks();
  const auto is_held_open = [](const Lock& lock) { return lock.opened.empty() && is_open(lock); };
  if (std::ranges::any_of(all, is_held_open) && lift_lockdown()) all = locks();
  for (const Lock& lock : all)
    if (is_open(lock)) set(session_, lock, lock.closed);
}

bool Bmc::lift_lockdown() {
  bool has_lifted = false;
  for (const Lock& lock : locks()) {
    if (lock.opened.empty() || !is_offered(lock) || is_open(lock)) continue;
    set(session_, lock, lock.opened);
    has_lifted = true;
  }
  return has_lifted;
}

bool Bmc::takes_uefi_password() {
  return bool(bios_of(system())["Actions"][std::string("#") + change_password]);
}

// It cannot be read back. If it has one already, changing ours for itself proves that it is ours.
void Bmc::set_uefi_password(const std::string& password) {
  const Field bios = bios_of(system());
  const auto change_from = [&](const std::string& old) {
    session_.post(target_of(bios, change_password), {{"PasswordName", vendor().uefi_password},
                                                     {"OldPassword", old},
                                                     {"NewPassword", password}});
  };
  try {
    change_from("");
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::refused)) throw;
    change_from(password);
  }
  vendor().apply_uefi_password(session_, bios, manager());
}

}  // namespace nimbus::redfish
