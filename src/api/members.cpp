#include "api/members.h"

#include <set>

#include "base/text.h"

namespace nimbus::api {
namespace {

std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

void read_name(std::string_view word, config::Member& member) {
  member.name = take_until(',', word);
  while (!word.empty()) member.addresses.push_back(must(Ip::parse(take_until(',', word))));
  if (!is_word(member.name, "-.") || member.addresses.size() > 2)
    fail("a name is letters, digits, '-' and '.', and has at most two addresses");
}

config::Member member_in(std::string_view line) {
  config::Member member{must(Ip4::parse(take_until(' ', line)))};
  if (member.vtep == Ip4{} || member.vtep.is_multicast_or_broadcast())
    fail("{} is not a unicast address", member.vtep);
  while (!line.empty()) {
    const std::string_view word = take_until(' ', line);
    if (word.starts_with('@'))
      read_name(word.substr(1), member);
    else if (word.find('/') != std::string_view::npos)
      member.prefixes.push_back(must(Prefix::parse(word)));
    else
      member.public_keys.push_back(must(config::PublicKey::parse(word)));
  }
  if (member.prefixes.size() + member.public_keys.size() > limits::max_member_words ||
      member.public_keys.size() > limits::max_public_keys)
    fail("the limit is {} prefixes and keys, of which {} may be keys", limits::max_member_words,
         limits::max_public_keys);
  return member;
}

}  // namespace

std::string line_of(const config::Member& member) {
  std::string line = member.vtep.text();
  for (const Prefix& prefix : member.prefixes) line += " " + prefix.text();
  for (const config::PublicKey& key : member.public_keys) line += " " + key.text();
  if (!member.name.empty()) line += " @" + member.name;
  for (const Ip& address : member.addresses) line += "," + address.text();
  return line + "\n";
}

std::vector<config::Member> read_member_lines(const Field& lines) {
  const std::string text = lines.text_or_empty();
  std::vector<config::Member> members;
  try {
    for (std::string_view rest = text; !rest.empty();)
      members.push_back(member_in(take_until('\n', rest)));
  } catch (const Failure& problem) {
    lines.refuse("line {}: {}", members.size() + 1, problem.what());
  }
  return members;
}

std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members) {
  std::set<std::string> keys;
  for (const config::Member& member : members)
    if (member.public_keys.size() > (mode == config::EncryptionMode::accept ? 0 : 1))
      keys.insert(member.vtep.text() + " " + member.public_keys.back().text());
  return fmt::format("{:016x}", fingerprint(join(keys)));
}

std::string nat_digest(const std::vector<config::NatHolder>& holders) {
  std::set<std::string> lines;
  for (const auto& [vtep, block] : holders) lines.insert(vtep.text() + " " + block.ports.text());
  return fmt::format("{:016x}", fingerprint(join(lines)));
}

}  // namespace nimbus::api
