#include "dataplane/esp/key_file.h"

#include <sys/stat.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "net/hex.h"

namespace nimbus::dataplane {
namespace {

constexpr int key_format = 1;

std::string path_in(const std::string& directory) { return directory + "/keys.json"; }

// Far beyond any use, and with room to count on.
uint64_t read_counter(const Field& field) {
  return static_cast<uint64_t>(field.in_range<int64_t>(0, int64_t{1} << 62));
}

KeyFile::Pair read_pair(const Field& field) {
  return {must(hex_array<sizeof(Secret)>(field["privateKey"].text())),
          field["made"].in_range<int64_t>(0, latest_time.time_since_epoch() / 1s),
          read_counter(field["firstEpoch"])};
}

std::optional<std::set<uint64_t>> read_channels(const Field& field) {
  if (!field) return std::nullopt;
  std::set<uint64_t> ids;
  for (const Field& id : field.items())
    ids.insert(parse_number<uint64_t>(id.text(), 16).value_or(0));
  return ids;
}

std::string stamp_path_in(const std::string& directory) { return directory + "/keys.stamp"; }

// No tool that copies a file back can keep its time of last change.
std::string stamp_of(const std::string& path) {
  struct stat about{};
  checked(stat(path.c_str(), &about), "look at {}", path);
  return fmt::format("{}.{:09}", about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
}

bool is_a_copy(const std::string& directory) {
  return file_exists(stamp_path_in(directory)) &&
         read_file(stamp_path_in(directory)) != stamp_of(path_in(directory));
}

// Peers would refuse the numbers that were used after the copy was made. Any receiver follows a
// leap of less than 2^32 packets (RFC 4303 appendix A2.2).
void leap_ahead(KeyFile& file) {
  log::warning(
      "keys.json has been replaced, perhaps by an older one; skipping numbers that may have been "
      "used");
  file.next_epoch += uint64_t{1} << 20;
  for (auto& [digest, last] : file.reservations) last += uint64_t{1} << 31;
  file.channels.reset();
}

// One wrong digit in a counter could have a nonce used again.
std::string digest_of(Json file) {
  file.erase("digest");
  return sha256_hex(serialise(file));
}

}  // namespace

KeyFile KeyFile::load(const std::string& directory) {
  if (directory.empty() || !file_exists(path_in(directory))) return {};
  const std::string text = read_file(path_in(directory));
  try {
    const Field saved = Field::parse_json(text);
    saved["format"].in_range(key_format, key_format);
    if (saved["digest"] && saved["digest"].text() != digest_of(saved.json()))
      saved["digest"].refuse("does not match");
    KeyFile file{.pairs = saved["pairs"].each(read_pair, 2)};
    file.next_epoch = read_counter(saved["nextEpoch"]);
    file.rotation = saved["rotation"].text();
    for (const auto& [digest, field] : saved["reservations"].members())
      file.reservations[digest] = read_counter(field["lastSequence"]);
    file.channels = read_channels(saved["channels"]);
    if (is_a_copy(directory)) leap_ahead(file);
    return file;
  } catch (const Failure&) {
    // The cause might quote a key.
    log::warning("{} is damaged, or not in format {}; making a new key pair", path_in(directory),
                 key_format);
    replace_file(path_in(directory) + ".unread", text, 0600);
    return {};
  }
}

void KeyFile::save(const std::string& directory) const {
  if (directory.empty()) return;
  const auto pair = [](const Pair& one) {
    return Json{{"privateKey", Hex::of(one.private_key)},
                {"made", one.made},
                {"firstEpoch", one.first_epoch}};
  };
  Json json{{"format", key_format},
            {"pairs", json_list(pairs, pair)},
            {"nextEpoch", next_epoch},
            {"rotation", rotation}};
  // Format 1 has a firstIv. One that is stored could be used again, so none is read.
  for (const auto& [digest, last] : reservations)
    json["reservations"][digest] = {{"lastSequence", last}, {"firstIv", 0}};
  if (channels)
    json["channels"] = json_list(*channels, [](uint64_t id) { return fmt::format("{:016x}", id); });
  json["digest"] = digest_of(json);
  replace_file(path_in(directory), serialise(json), 0600);
  write_file(stamp_path_in(directory), stamp_of(path_in(directory)));
}

}  // namespace nimbus::dataplane
