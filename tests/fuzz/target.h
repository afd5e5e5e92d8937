// What a fuzz target is, and what all of them use.
#pragma once

#include <string>
#include <vector>

#include "base/field.h"
#include "net/bytes.h"

namespace nimbus::fuzz {

// One parser, and what must hold whatever it is given. An input's first byte picks the parser.
struct Parser {
  void (*run)(ByteView input);
  std::vector<Bytes> (*seeds)();
  bool takes_json = false;
};

using Target = std::vector<Parser>;

Target packets_target();
Target esp_target();
Target dhcp_target();
Target tftp_target();
Target bgp_target();
Target speaker_target();
Target config_target();
Target state_target();
Target watch_target();
Target redfish_target();
Target fabric_target();

// Unless `holds`, the input is a finding.
void require(bool holds, std::string_view rule);

// A Failure is a clear refusal. Any other exception is a finding.
template <class Action>
bool is_accepted(const Action& action) {
  try {
    action();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

// Several messages in one input have a mark between them, which survives mutation as lengths do
// not.
Bytes joined(const std::vector<Bytes>& messages);
std::vector<Bytes> messages_in(ByteView input);

inline Bytes as_bytes(std::string_view text) { return {text.begin(), text.end()}; }
inline std::string as_text(ByteView bytes) { return {bytes.begin(), bytes.end()}; }
Bytes json_bytes(const Json& document);

// `path` is from the root of the source.
std::string source_file(std::string_view path);
Json yaml_as_json(const std::string& text);

}  // namespace nimbus::fuzz
