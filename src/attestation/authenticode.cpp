#include "attestation/authenticode.h"

#include <map>

#include "attestation/little_endian.h"
#include "base/crypto.h"

namespace nimbus::attestation {
namespace {

// The offsets are those of Microsoft's "PE Format", for a 64-bit program.
std::string digest_of_program(std::string_view file) {
  const auto at = [&](size_t offset) { return LittleEndian(file, "the program").skip(offset); };
  const size_t header = at(0x3c).read<uint32_t>();
  const size_t optional_header = header + 24;
  if (at(header).take(2) != "PE" || at(optional_header).read<uint16_t>() != 0x20b) return {};
  const size_t checksum = optional_header + 64;
  const size_t certificate_entry = optional_header + 144;
  size_t hashed = at(optional_header + 60).read<uint32_t>();

  Sha256 digest;
  const auto add = [&](size_t from, size_t to) { digest.add(at(from).take(to - from)); };
  add(0, checksum);
  add(checksum + 4, certificate_entry);
  add(certificate_entry + 8, hashed);

  std::multimap<size_t, size_t> sections;  // Sizes, by offset.
  LittleEndian table = at(optional_header + at(header + 20).read<uint16_t>());
  for (auto count = at(header + 6).read<uint16_t>(); count > 0; --count, table.skip(16)) {
    const size_t size = table.skip(16).read<uint32_t>();
    sections.emplace(table.read<uint32_t>(), size);
  }
  for (const auto& [offset, size] : sections) {
    add(offset, offset + size);
    hashed += size;
  }
  const size_t signatures = at(certificate_entry + 4).read<uint32_t>();
  if (file.size() > hashed + signatures) add(hashed, file.size() - signatures);
  return digest.bytes();
}

}  // namespace

std::string authenticode_digest(std::string_view file) {
  return ignoring(ErrorKind::invalid, [&] { return digest_of_program(file); });
}

}  // namespace nimbus::attestation
