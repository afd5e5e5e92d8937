// What every Nimbus program's command line has in common: --help, --version, and failures as one
// line with a non-zero status. CLI11 stays behind this header because it is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name
class App;
}

namespace nimbus {

class CommandLine {
 public:
  using Action = std::function<void()>;

  CommandLine(const std::string& program, const std::string& description);

  CommandLine subcommand(const std::string& name, const std::string& description);

  // `names` is "-n,--namespace" for an option and "BOX" for a positional argument.
  CommandLine& option(const std::string& names, std::string& value, const std::string& help);
  CommandLine& option(const std::string& names, std::vector<std::string>& values,
                      const std::string& help);
  CommandLine& number(const std::string& names, int& value, int minimum, int maximum,
                      const std::string& help);
  CommandLine& choice(const std::string& names, std::string& value,
                      const std::vector<std::string>& choices, const std::string& help);
  CommandLine& flag(const std::string& names, bool& value, const std::string& help);

  // Makes the option that was added last a required one.
  CommandLine& required();

  // What this command does. Its exit status is zero unless that throws.
  void action(const Action& action);
  // std::function would discard the status.
  template <class Body>
    requires std::is_invocable_r_v<int, Body>
  void action(Body body) = delete;
  void action_with_status(std::function<int()> action);

  // The same, for one that takes another program's command line after "--".
  void action_on_command(std::function<int(const std::vector<std::string>&)> action);

  int run(int argc, char** argv);

 private:
  struct Program;
  CommandLine(std::shared_ptr<Program> program, CLI::App* command);

  std::shared_ptr<Program> program_;
  CLI::App* command_;
};

}  // namespace nimbus
