#include "base/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/text.h"

namespace nimbus {

struct CommandLine::Program {
  CLI::App root;
  Action chosen;
};

CommandLine::CommandLine(const std::string& program, const std::string& description)
    : program_(std::make_shared<Program>()), command_(&program_->root) {
  command_->name(program)->description(description);
  command_->set_version_flag("--version", program + " " NIMBUS_VERSION);
}

CommandLine::CommandLine(std::shared_ptr<Program> program, CLI::App* command)
    : program_(std::move(program)), command_(command) {}

CommandLine CommandLine::subcommand(const std::string& name, const std::string& description) {
  command_->require_subcommand(0, 1);
  return {program_, command_->add_subcommand(name, description)};
}

CommandLine& CommandLine::option(const std::string& names, std::string& value,
                                 const std::string& help) {
  command_->add_option(names, value, help)->capture_default_str();
  return *this;
}

CommandLine& CommandLine::option(const std::string& names, std::vector<std::string>& values,
                                 const std::string& help) {
  // CLI11 would split an argument such as "[a,b]" into a list; keep each one as it was typed.
  CLI::Option* option = command_->add_option(names, CLI::callback_t(), help);
  option->expected(1, -1)->allow_extra_args(false);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  option->each([&values](const std::string& value) { values.push_back(value); });
  return *this;
}

CommandLine& CommandLine::number(const std::string& names, int& value, int least, int most,
                                 const std::string& help) {
  command_->add_option(names, value, help)->check(CLI::Range(least, most))->capture_default_str();
  return *this;
}

CommandLine& CommandLine::choice(const std::string& names, std::string& value,
                                 const std::vector<std::string>& choices, const std::string& help) {
  command_->add_option(names, value, help)->check(CLI::IsMember(choices))->capture_default_str();
  return *this;
}

CommandLine& CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  command_->add_flag(names, value, help);
  return *this;
}

CommandLine& CommandLine::required() {
  command_->get_options().back()->required();
  return *this;
}

void CommandLine::action(Action action) {
  command_->callback([program = program_.get(), action = std::move(action)] {
    if (!program->chosen) program->chosen = action;
  });
}

int CommandLine::run(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  CLI::App& root = program_->root;
  try {
    root.parse(argc, argv);
    if (!program_->chosen) throw CLI::ParseError("a command is required", 2);
    return program_->chosen();
  } catch (const CLI::Success& help) {
    return root.exit(help);
  } catch (const CLI::ParseError& problem) {
    fmt::print(stderr, "{}: {} (see --help)\n", root.get_name(), one_line(problem.what()));
    return 2;
  } catch (const std::exception& problem) {
    fmt::print(stderr, "{}: {}\n", root.get_name(), one_line(problem.what()));
    return 1;
  }
}

}  // namespace nimbus
