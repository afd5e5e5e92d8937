#include "attestation/event_log.h"

#include <tss2/tss2_tpm2_types.h>

#include "attestation/little_endian.h"
#include "base/crypto.h"

namespace nimbus::attestation {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view agile_format = "Spec ID Event03\0"sv;
constexpr std::string_view locality_event = "StartupLocality\0"sv;

// By algorithm. They are in the first event, which has the form that TPM 1.2 had.
std::map<uint16_t, uint16_t> read_digest_sizes(LittleEndian& log) {
  log.skip(8 + TPM2_SHA1_DIGEST_SIZE);
  LittleEndian header(log.take(log.read<uint32_t>()), "the event log's header");
  if (header.take(agile_format.size()) != agile_format)
    fail(ErrorKind::invalid, "the event log is not that of a TPM 2.0");
  std::map<uint16_t, uint16_t> sizes;
  for (auto count = header.skip(8).read<uint32_t>(); count > 0; --count) {
    const auto algorithm = header.read<uint16_t>();
    sizes[algorithm] = header.read<uint16_t>();
  }
  return sizes;
}

template <class Number>
std::string little_endian(Number number) {
  std::string bytes;
  for (size_t i = 0; i < sizeof number; ++i)
    bytes += static_cast<char>(uint64_t(number) >> (8 * i));
  return bytes;
}

std::string with_size(const std::string& data) {
  return little_endian(uint32_t(data.size())) + data;
}

}  // namespace

// A GUID, the lengths of the name and of the value, and the name in UTF-16.
std::string Event::variable_name() const {
  LittleEndian variable(data, "a UEFI variable in the event log");
  auto length = variable.skip(16).read<uint64_t>();
  std::string name;
  for (variable.skip(8); length > 0; --length) name += static_cast<char>(variable.read<uint16_t>());
  return name;
}

EventLog EventLog::parse(std::string_view bytes) {
  LittleEndian reader(bytes, "the event log");
  const std::map<uint16_t, uint16_t> sizes = read_digest_sizes(reader);
  EventLog log;
  while (!reader.is_at_end()) {
    Event event{reader.read<uint32_t>(), reader.read<EventType>()};
    for (auto count = reader.read<uint32_t>(); count > 0; --count) {
      const auto algorithm = reader.read<uint16_t>();
      if (!sizes.contains(algorithm))
        fail(ErrorKind::invalid, "the event log has a digest of an unknown kind");
      const std::string_view digest = reader.take(sizes.at(algorithm));
      if (algorithm == TPM2_ALG_SHA256) event.digest = digest;
    }
    event.data = reader.take(reader.read<uint32_t>());
    if (event.digest.size() != TPM2_SHA256_DIGEST_SIZE)
      fail(ErrorKind::invalid, "the firmware does not measure with SHA-256; turn that PCR bank on");
    if (event.type != EventType::no_action)
      log.events.push_back(std::move(event));
    else if (event.data.starts_with(locality_event))
      log.startup_locality = static_cast<uint8_t>(event.data.back());
  }
  return log;
}

std::string EventLog::encode() const {
  const std::string one_sha256 = little_endian(uint32_t{1}) + little_endian(TPM2_ALG_SHA256);
  constexpr std::string_view class_and_version = "\0\0\0\0\0\2\0\2"sv;
  std::string bytes =
      little_endian(uint32_t{0}) + little_endian(EventType::no_action) +
      std::string(TPM2_SHA1_DIGEST_SIZE, '\0') +
      with_size(fmt::format("{}{}{}{}{}", agile_format, class_and_version, one_sha256,
                            little_endian(uint16_t{TPM2_SHA256_DIGEST_SIZE}), '\0'));
  for (const Event& event : events)
    bytes += little_endian(event.pcr) + little_endian(event.type) + one_sha256 + event.digest +
             with_size(event.data);
  return bytes;
}

std::string EventLog::replay(uint32_t pcr) const {
  std::string value(TPM2_SHA256_DIGEST_SIZE, '\0');
  if (pcr == pcr::firmware) value.back() = static_cast<char>(startup_locality);
  for (const Event& event : events)
    if (event.pcr == pcr) value = Sha256().add(value).add(event.digest).bytes();
  return value;
}

}  // namespace nimbus::attestation
