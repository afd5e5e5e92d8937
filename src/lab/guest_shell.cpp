#include "lab/guest_shell.h"

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace nimbus::lab {
namespace {

// The terminal echoes what it is sent, and changes line ends. So a script and its results go in
// base64, and the results come between two copies of a word that no echo has.
std::optional<std::string> ask(const Fd& shell, const std::string& script, int timeout_ms) {
  const std::string mark = random_word(16);
  const std::string whole = fmt::format("r=$({}); echo {}$r{}\n", script, mark + ":", ":" + mark);
  write_all(shell.get(), fmt::format("\necho {} | base64 -d | sh\n", to_base64(whole)), "the VM");
  std::string heard;
  std::array<char, 4096> chunk{};
  while (heard.find(":" + mark) == std::string::npos) {
    pollfd more{shell.get(), POLLIN};
    if (poll(&more, 1, timeout_ms) == 0) return std::nullopt;
    const ssize_t got = read(shell.get(), chunk.data(), chunk.size());
    if (got <= 0) fail("the VM has lost its power");
    heard.append(chunk.data(), size_t(got));
  }
  const size_t start = heard.find(mark + ":") + mark.size() + 1;
  return heard.substr(start, heard.find(":" + mark) - start);
}

}  // namespace

int run_in_guest(const Command& command) {
  if (!file_exists(guest_shell_socket)) fail("the VM is off");
  const Fd shell = connect_unix(guest_shell_socket, 20s);
  if (!ask(shell, "true", 20'000)) fail("the VM does not answer; it may still be booting");
  std::string script = "set --";
  for (const std::string& word : command)
    script += fmt::format(R"sh(; w=$(echo {} | base64 -d); set -- "$@" "${{w%.}}")sh",
                          to_base64(word + "."));
  script += R"sh(; "$@" </dev/null >/run/lab.out 2>/run/lab.err; )sh"
            R"sh(echo $?,$(base64 -w0 /run/lab.out),$(base64 -w0 /run/lab.err))sh";
  const auto results = split(ask(shell, script, -1).value(), ',');
  if (results.size() != 3) fail("the VM's answer cannot be read");
  write_all(STDOUT_FILENO, from_base64(results[1]).value_or(""), "the output");
  write_all(STDERR_FILENO, from_base64(results[2]).value_or(""), "the output");
  return parse_number<int>(results[0]).value_or(1);
}

}  // namespace nimbus::lab
