#include "fabric_agent/partitions_file.h"

#include <cstdlib>

#include "base/text.h"

namespace nimbus::fabric_agent {
namespace {

using api::PKey, api::SubnetPartition;

constexpr std::string_view banner =
    "# Nimbus keeps the partitions named nimbus-*, and undoes any edit of them. Add yours below.\n";
constexpr std::string_view marker_name = "nimbus-marker";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
// What OpenSM does with no file, or an empty one. Leaving it out would cut off ports that are not
// ours.
constexpr std::string_view usual_default =
    "# Change ALL=full to ALL=limited once every port that needs a partition has one.\n"
    "Default=0x7fff,ipoib : ALL=full, SELF=full ;\n";

// One definition, from its first word to its semicolon.
struct Definition {
  std::string before;  // The comments and blank lines since the last.
  std::string text;
  std::string words;  // The same without comments.

  std::vector<std::string> header() const { return split(split(words, ':').front(), ','); }
  std::string name() const { return std::string(trim(split(header().front(), '=').front())); }
  // Nothing if OpenSM is to choose it.
  std::optional<PKey> key() const {
    const auto parts = split(header().front(), '=');
    if (parts.size() < 2) return std::nullopt;
    return PKey{uint16_t(std::strtoul(parts[1].c_str(), nullptr, 0))}.base();
  }
};

// The last has no text, unless it lacks its semicolon. OpenSM would stumble on what Windows adds.
std::vector<Definition> definitions_in(std::string_view file) {
  if (file.starts_with(byte_order_mark)) file.remove_prefix(byte_order_mark.size());
  std::vector<Definition> all(1);
  bool is_comment = false;
  for (const char letter : file) {
    if (letter == '\r') continue;
    is_comment = letter == '#' || (is_comment && letter != '\n');
    Definition& last = all.back();
    const bool has_begun = !last.text.empty() || !(is_comment || trim({&letter, 1}).empty());
    (has_begun ? last.text : last.before) += letter;
    if (!has_begun || is_comment) continue;
    if (letter == ';')
      all.emplace_back();
    else
      last.words += letter;
  }
  return all;
}

void add_members(const Definition& definition, SubnetPartition& partition) {
  const bool is_at_index0 = std::ranges::any_of(
      definition.header(), [](const std::string& flag) { return trim(flag) == "indx0"; });
  for (const std::string& member : split(split(definition.words, ':').back(), ','))
    if (const auto guid = api::Guid::parse(trim(member)))
      partition.members.push_back({*guid, is_at_index0});
  std::ranges::sort(partition.members);
}

// OpenSM reads no line of over 4 KiB.
std::string definition_of(const SubnetPartition& partition, bool is_at_index0) {
  std::vector<std::string> lines;
  for (const SubnetPartition::Member& member : partition.members)
    if (member.is_at_index0 == is_at_index0) lines.push_back("\n  " + member.guid.text());
  if (lines.empty() && !is_at_index0) return {};
  return fmt::format("{}={},{}ipoib,defmember=full :{} ;\n", partition.name, partition.pkey,
                     is_at_index0 ? "indx0," : "", join(lines, ","));
}

}  // namespace

bool is_ours(const SubnetPartition& partition) {
  return partition.name.starts_with(SubnetPartition::prefix);
}

std::vector<SubnetPartition> partitions_in(std::string_view file) {
  std::map<PKey, SubnetPartition> by_key;
  for (const Definition& definition : definitions_in(file)) {
    const auto key = definition.key();
    if (!key || definition.name() == marker_name) continue;
    SubnetPartition& partition = by_key.try_emplace(*key, *key, definition.name()).first->second;
    if (is_ours(partition) && definition.name() == partition.name)
      add_members(definition, partition);
  }
  std::vector<SubnetPartition> all;
  for (auto& [key, partition] : by_key) all.push_back(std::move(partition));
  return all;
}

std::string others_in(std::string_view file, const std::set<PKey>& keys) {
  std::string others;
  bool has_any = false;
  bool follows_ours = false;
  for (Definition& definition : definitions_in(file)) {
    std::string& before = definition.before;
    if (follows_ours && before.starts_with('\n')) before.erase(0, 1);
    if (const size_t at = before.find(banner); at != std::string::npos)
      before.erase(at, banner.size());
    follows_ours =
        is_ours({.name = definition.name()}) || keys.contains(definition.key().value_or(PKey()));
    others += follows_ours ? before : before + definition.text;
    has_any |= !definition.text.empty();
  }
  if (!others.empty() && !others.ends_with('\n')) others += '\n';
  return has_any ? others : others + std::string(usual_default);
}

// Ours go first, where an admin's missing semicolon cannot run into them.
std::string write_partitions(const std::vector<SubnetPartition>& ours, PKey marker,
                             std::string_view others) {
  std::string file = fmt::format("{}{}={} : SELF=limited ;\n", banner, marker_name, marker);
  for (const SubnetPartition& partition : ours) {
    if (!is_ours(partition) || !is_word(partition.name, "-") || partition.pkey == PKey() ||
        partition.pkey.value > limits::max_pkey)
      fail("'{}' with the key {} is not a partition of Nimbus's", excerpt(partition.name, 80),
           partition.pkey);
    file += definition_of(partition, true) + definition_of(partition, false);
  }
  return file.append(others);
}

PKey next_marker(PKey last, std::string_view file, const std::vector<PKey>& own_table) {
  // OpenSM keeps each key's index for good, so few are used.
  constexpr unsigned count = 16;
  std::set<PKey> taken;
  for (const PKey entry : own_table) taken.insert(entry.base());
  for (const Definition& definition : definitions_in(file)) {
    taken.insert(definition.key().value_or(PKey()));
    if (definition.name() == marker_name) last = definition.key().value_or(last);
  }
  for (unsigned step = 1; step <= count; ++step)
    if (const PKey marker{uint16_t(limits::max_pkey + 1 + (last.value + step) % count)};
        !taken.contains(marker))
      return marker;
  fail("other partitions have the {} keys after {:#x}; free some", count, limits::max_pkey);
}

}  // namespace nimbus::fabric_agent
