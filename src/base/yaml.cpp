#include "base/yaml.h"

#include <yaml-cpp/yaml.h>

#include "base/json.h"
#include "base/text.h"

namespace nimbus {
namespace {

// Aliases let a small file expand without end, or contain itself.
constexpr size_t most_values = 4'000'000;
constexpr int deepest_nesting = 32;

// Converts to JSON, and remembers the line of each path as Field spells it.
class Converter {
 public:
  Json convert(const YAML::Node& node, const std::string& path, int depth) {
    if (++values_ > most_values || depth > deepest_nesting)
      throw YAML::Exception(node.Mark(), fmt::format("the limit is {} values, nested {} deep",
                                                     most_values, deepest_nesting));
    if (node.IsScalar()) return scalar(node);
    if (node.IsMap()) return map(node, path, depth);
    if (!node.IsSequence()) return nullptr;
    Json list = Json::array();
    for (const YAML::Node& item : node) {
      const std::string item_path = fmt::format("{}[{}]", path, list.size());
      lines_[item_path] = item.Mark().line + 1;
      list.push_back(convert(item, item_path, depth + 1));
    }
    return list;
  }

  // An absent field is reported at its nearest ancestor.
  int line_of(std::string path) const {
    while (!lines_.contains(path)) {
      const size_t parent_end = path.find_last_of(".[");
      if (parent_end == std::string::npos) return 1;
      path.resize(parent_end);
    }
    return lines_.at(path);
  }

 private:
  static Json scalar(const YAML::Node& node) {
    const std::string& text = node.Scalar();
    const bool quoted = node.Tag() != "?";
    if (quoted) return text;
    if (text == "true" || text == "True" || text == "TRUE") return true;
    if (text == "false" || text == "False" || text == "FALSE") return false;
    const auto number = parse_number<int64_t>(text);
    return number && std::to_string(*number) == text ? Json(*number) : Json(text);
  }

  Json map(const YAML::Node& node, const std::string& path, int depth) {
    Json members = Json::object();
    Json inherited = Json::object();
    for (const auto& member : node) {
      const std::string& key = member.first.Scalar();
      if (key == "<<") {
        const Json merged = convert(member.second, path, depth + 1);
        for (const Json& base : merged.is_array() ? merged : Json::array({merged})) {
          if (!base.is_object()) throw YAML::Exception(member.first.Mark(), "'<<' needs a map");
          inherited.insert(base.begin(), base.end());
        }
        continue;
      }
      if (members.contains(key))
        throw YAML::Exception(member.first.Mark(), fmt::format("the key '{}' is repeated", key));
      const std::string member_path = path.empty() ? key : fmt::format("{}.{}", path, key);
      lines_[member_path] = member.first.Mark().line + 1;
      members[key] = convert(member.second, member_path, depth + 1);
    }
    members.insert(inherited.begin(), inherited.end());
    return members;
  }

  std::map<std::string, int> lines_;
  size_t values_ = 0;
};

YAML::Node only_document(const std::string& text) {
  std::vector<YAML::Node> documents;
  for (const YAML::Node& document : YAML::LoadAll(text))
    if (!document.IsNull()) documents.push_back(document);
  if (documents.size() > 1)
    throw YAML::Exception(documents[1].Mark(), "a second document starts; keep only one");
  return documents.empty() ? YAML::Node() : documents.front();
}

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
  Converter converter;
  try {
    read(Field::owning(converter.convert(only_document(with_line_feeds(text)), "", 0)));
  } catch (const YAML::Exception& problem) {
    if (dynamic_cast<const YAML::ParserException*>(&problem) != nullptr)
      blame_invisible_slips(name, text);
    fail("{}:{}: {}", name, problem.mark.line + 1, problem.msg);
  } catch (const BadField& problem) {
    fail("{}:{}: {}", name, converter.line_of(problem.path), problem.what());
  }
}

}  // namespace nimbus
