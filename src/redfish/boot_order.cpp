#include "redfish/boot_order.h"

#include "base/json.h"
#include "net/hex.h"

namespace nimbus::redfish {
namespace {

// Firmware writes a MAC address in either case, with or without separators.
std::string without_separators(const std::string& text) {
  std::string plain = lower_case(text);
  std::erase_if(plain, [](char c) { return c == ':' || c == '-'; });
  return plain;
}

// Lower is earlier. One that names none of them has the size of `macs`.
std::pair<size_t, bool> rank_of(const std::string& description, const Macs& macs) {
  const std::string text = without_separators(description);
  for (size_t place = 0; place < macs.size(); ++place)
    if (text.find(Hex::of(macs[place].bytes).text()) != std::string::npos)
      return {place, text.find("v6") != std::string::npos};
  return {macs.size(), false};
}

// Leaves it alone if that is in force, and nothing else is pending.
void change_boot(Session& session, const Field& system, const std::string& path, const Json& boot) {
  const Field in_force = system["Boot"];
  const Field pending = path == path_of(system) ? in_force : session.find(path)["Boot"];
  for (const auto& [key, value] : boot.items())
    if (!in_force[key] || in_force[key].json() != value ||
        (pending[key] && pending[key].json() != value))
      return session.patch(path, {{"Boot", boot}});
}

}  // namespace

bool move_to_front(std::vector<std::string>& entries, const Macs& macs,
                   const std::map<std::string, std::string>& descriptions) {
  std::multimap<std::pair<size_t, bool>, std::string> by_rank;  // Equals keep their order.
  for (const std::string& entry : entries)
    by_rank.emplace(rank_of(entry + " " + value_in(descriptions, entry), macs), entry);
  entries.clear();
  for (const auto& [rank, entry] : by_rank) entries.push_back(entry);
  return !by_rank.empty() && by_rank.begin()->first.first < macs.size();
}

bool set_boot_order(Session& session, const Field& system, const Macs& macs) {
  auto order = system["Boot"]["BootOrder"].list<std::string>();
  std::map<std::string, std::string> descriptions;
  for (const Field& option : session.members(system["Boot"]["BootOptions"]))
    descriptions[option["BootOptionReference"].text_or_empty()] =
        option["DisplayName"].text_or_empty() + " " + option["UefiDevicePath"].text_or_empty();
  if (!move_to_front(order, macs, descriptions)) return false;
  change_boot(session, system, settings_path(system), {{"BootOrder", order}});
  return true;
}

bool set_boot_override(Session& session, const Field& system, bool as_a_setting) {
  const Field now = system["Boot"];
  const auto allows = [&](const char* name, const char* value) {
    return session.allows(now, std::string("BootSourceOverride") + name, value);
  };
  if (!allows("Target", "Pxe") && !allows("Target", "UefiHttp")) return false;
  Json boot{{"BootSourceOverrideTarget", allows("Target", "Pxe") ? "Pxe" : "UefiHttp"},
            {"BootSourceOverrideEnabled", allows("Enabled", "Continuous") ? "Continuous" : "Once"}};
  if (now["BootSourceOverrideMode"]) boot["BootSourceOverrideMode"] = "UEFI";
  change_boot(session, system, as_a_setting ? settings_path(system) : path_of(system), boot);
  return true;
}

}  // namespace nimbus::redfish
