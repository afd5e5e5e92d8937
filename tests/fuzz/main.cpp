// One program for every target. libFuzzer passes over flags that start with two dashes:
//
//   fuzzer                                  lists the targets
//   fuzzer --target=NAME --seeds=DIRECTORY  writes that target's seeds
//   fuzzer --target=NAME [libFuzzer's arguments]
#include <cstdio>
#include <map>

#include "base/files.h"
#include "json_mutator.h"
#include "target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace nimbus::fuzz {
namespace {

Target chosen_target;

const Parser& parser_for(uint8_t first_byte) {
  return chosen_target[first_byte % chosen_target.size()];
}

std::string flag_in(std::span<char*> arguments, std::string_view name) {
  for (const std::string_view argument : arguments)
    if (argument.starts_with(name)) return std::string(argument.substr(name.size()));
  return {};
}

void write_seeds(const std::string& directory) {
  make_directories(directory);
  for (size_t parser = 0; parser < chosen_target.size(); ++parser)
    for (int number = 0; const Bytes& seed : chosen_target[parser].seeds())
      write_file(fmt::format("{}/seed-{}-{}", directory, parser, number++),
                 as_text(Writer().u8(parser).bytes(seed)));
}

void start(std::span<char*> arguments) {
  const std::map<std::string, Target (*)()> targets{
      {"packets", packets_target}, {"esp", esp_target},        {"dhcp", dhcp_target},
      {"tftp", tftp_target},       {"bgp", bgp_target},        {"config", config_target},
      {"state", state_target},     {"watch", watch_target},    {"redfish", redfish_target},
      {"fabric", fabric_target},   {"speaker", speaker_target}};
  const std::string name = flag_in(arguments, "--target=");
  if (!targets.contains(name)) {
    for (const auto& [known, make] : targets) fmt::print("{}\n", known);
    std::exit(name.empty() ? 0 : 2);
  }
  chosen_target = targets.at(name)();
  if (const std::string directory = flag_in(arguments, "--seeds="); !directory.empty()) {
    write_seeds(directory);
    std::exit(0);
  }
}

void run_input(ByteView input) try {
  if (!input.empty()) parser_for(input[0]).run(input.subspan(1));
} catch (const std::exception& problem) {
  // Standard error is closed, since parsers log what they refuse.
  fmt::print("finding: {}\n", problem.what());
  std::fflush(stdout);
  std::abort();
}

size_t mutate_input(std::span<uint8_t> room, size_t size, unsigned seed) {
  if (size > 0 && parser_for(room[0]).takes_json && seed % 4 != 0) {
    const std::string text = mutated_json(as_text(room.subspan(1, size - 1)), seed);
    if (!text.empty() && text.size() < room.size()) {
      std::ranges::copy(text, room.begin() + 1);
      return text.size() + 1;
    }
  }
  return LLVMFuzzerMutate(room.data(), size, room.size());
}

}  // namespace
}  // namespace nimbus::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  nimbus::fuzz::start({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  nimbus::fuzz::run_input({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  return nimbus::fuzz::mutate_input({data, room}, size, seed);
}
