#include "base/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <span>

#include "base/text.h"

namespace nimbus {
namespace {

// Unlike fmt::print, this does not throw if no one is left to read it.
void complain(const std::string& program, const std::string& cause) {
  std::fputs(fmt::format("{}: {}\n", program, cause).c_str(), stderr);
}

}  // namespace

struct CommandLine::Program {
  CLI::App root;
  std::function<int()> chosen;
  std::vector<std::string> after_dashes;
  std::map<const CLI::Option*, std::vector<std::string>> choices;

  std::vector<std::string> what_may_follow(std::span<char*> words, bool is_option) const;
  void complete(std::span<char*> words) const;
};

std::vector<std::string> CommandLine::Program::what_may_follow(std::span<char*> words,
                                                               bool is_option) const {
  const CLI::App* command = &root;
  const CLI::Option* awaiting = nullptr;
  for (const std::string word : words) {
    if (word == "--") return {};
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    const CLI::Option* option =
        word.starts_with('-') ? command->get_option_no_throw(word) : nullptr;
    if (option != nullptr && option->get_items_expected_max() > 0) awaiting = option;
    for (const CLI::App* inner : command->get_subcommands({}))
      if (inner->get_name() == word) command = inner;
  }
  std::vector<std::string> offered;
  for (const CLI::Option* option : command->get_options()) {
    const bool takes_next = awaiting != nullptr ? option == awaiting : option->get_positional();
    if (takes_next && choices.contains(option))
      std::ranges::copy(choices.at(option), std::back_inserter(offered));
    if (awaiting == nullptr && is_option) offered.push_back(option->get_name());
  }
  if (awaiting == nullptr)
    for (const CLI::App* inner : command->get_subcommands({})) offered.push_back(inner->get_name());
  return offered;
}

// The last word is the one being typed.
void CommandLine::Program::complete(std::span<char*> words) const {
  const std::string_view typed = words.back();
  for (const auto& word : what_may_follow(words.first(words.size() - 1), typed.starts_with('-')))
    if (word.starts_with(typed)) fmt::print("{}\n", word);
}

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
  command_->add_option(names, values, help);
  return *this;
}

CommandLine& CommandLine::number(const std::string& names, int& value, int minimum, int maximum,
                                 const std::string& help) {
  command_->add_option(names, value, help)
      ->check(CLI::Range(minimum, maximum))
      ->capture_default_str();
  return *this;
}

CommandLine& CommandLine::choice(const std::string& names, std::string& value,
                                 const std::vector<std::string>& choices, const std::string& help) {
  command_->add_option(names, value, help)->check(CLI::IsMember(choices))->capture_default_str();
  program_->choices[command_->get_options().back()] = choices;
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

void CommandLine::action(const Action& action) {
  action_with_status([action] {
    action();
    return 0;
  });
}

void CommandLine::action_with_status(std::function<int()> action) {
  command_->callback([program = program_.get(), action = std::move(action)] {
    if (!program->chosen) program->chosen = action;
  });
}

void CommandLine::action_on_command(std::function<int(const std::vector<std::string>&)> action) {
  command_->callback([program = program_.get(), action = std::move(action)] {
    if (program->after_dashes.empty()) throw CLI::ParseError("give a command after --", 2);
    program->chosen = std::bind_front(action, std::exchange(program->after_dashes, {}));
  });
}

int CommandLine::run(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  CLI::App& root = program_->root;
  try {
    if (argc > 2 && std::string_view(argv[1]) == "--complete") {
      program_->complete({argv + 2, argv + argc});
      return 0;
    }
    // CLI11 would go on to read these words itself.
    char** dashes = std::find(argv, argv + argc, std::string_view("--"));
    if (dashes != argv + argc) program_->after_dashes.assign(dashes + 1, argv + argc);
    root.parse(static_cast<int>(dashes - argv), argv);
    if (!program_->after_dashes.empty()) throw CLI::ExtrasError(program_->after_dashes);
    if (!program_->chosen) throw CLI::ParseError("a command is required", 2);
    return program_->chosen();
  } catch (const CLI::Success& help) {
    return root.exit(help);
  } catch (const CLI::ParseError& problem) {
    complain(root.get_name(), one_line(problem.what()) + " (see --help)");
    return 2;
  } catch (const std::exception& problem) {
    complain(root.get_name(), one_line(problem.what()));
    return 1;
  }
}

}  // namespace nimbus
