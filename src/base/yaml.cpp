#include "base/yaml.h"

#include <yaml-cpp/yaml.h>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml_document.h"

namespace nimbus {
namespace {

// yaml-cpp does not take a lone carriage return for the end of a line.
std::string with_line_feeds(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

// The parser names only the symptom of these, and often on a later line.
void blame_invisible_slips(const std::string& name, const std::string& text) {
  const bool is_json = trim(text).starts_with('{');
  for (int number = 1; const std::string& line : split(text, '\n')) {
    if (!is_json && line.find('\t') < line.find_first_not_of(" \t"))
      fail("{}:{}: a tab indents this line; YAML needs spaces", name, number);
    if (line.find("\u00a0") < line.find('#'))
      fail("{}:{}: this line has a no-break space; type a plain one", name, number);
    if (line.starts_with("```")) fail("{}:{}: this is a Markdown fence; remove it", name, number);
    ++number;
  }
}

}  // namespace

void read_yaml(const std::string& name, const std::string& text,
               const std::function<void(const Field&)>& read) {
  const std::string lines = with_line_feeds(text);
  try {
    read(Field::owning(yaml::document_in(lines)));
  } catch (const YAML::Exception& problem) {
    if (dynamic_cast<const YAML::ParserException*>(&problem) != nullptr)
      blame_invisible_slips(name, text);
    fail("{}:{}: {}", name, problem.mark.line + 1, problem.msg);
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::bad_field)) throw;
    fail("{}:{}: {}", name, yaml::line_of(problem.path, lines), problem.what());
  }
}

}  // namespace nimbus
