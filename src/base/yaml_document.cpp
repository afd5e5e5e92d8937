#include "base/yaml_document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>

#include "base/json.h"
#include "base/text.h"

namespace nimbus::yaml {
namespace {

using YAML::anchor_t;
using YAML::Mark;

constexpr size_t max_values = 4'000'000;
constexpr size_t deepest_nesting = 32;
// Aliases let a small file expand without end. This is in bytes of memory, roughly.
constexpr size_t max_repeated = size_t{16} << 20;

[[noreturn]] void refuse_shape(const Mark& mark) {
  throw YAML::Exception(
      mark, fmt::format("the limit is {} values, nested {} deep", max_values, deepest_nesting));
}

// The parser takes in all of a bracketed value before it tells of any. This count is rough, since
// it includes what is quoted, so it leaves a wide margin.
void check_brackets(std::string_view text) {
  Mark mark;
  size_t depth = 0;
  size_t values = 0;
  for (const char letter : text) {
    if (letter == '\n') ++mark.line;
    if (letter == '[' || letter == '{') ++depth;
    if ((letter == ']' || letter == '}') && depth > 0) --depth;
    if (letter == '[' || letter == '{' || letter == ',') ++values;
    if (depth > 100 * deepest_nesting || values > max_values) refuse_shape(mark);
  }
}

Json plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  const auto number = parse_number<int64_t>(text);
  return number && std::to_string(*number) == text ? Json(*number) : Json(text);
}

class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(std::string sought_path = {}) : sought_path_(std::move(sought_path)) {}

  Json build(const std::string& text) {
    check_brackets(text);
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) anchors_.clear();
    return std::move(root_);
  }

  int line_of_sought_path() const { return sought_line_; }

 private:
  struct Value {
    Json json;
    size_t size = sizeof(Json);
    size_t height = 0;
  };

  // A list or map that has not ended yet.
  struct Open {
    Value value;
    Mark mark;
    anchor_t anchor = YAML::NullAnchor;
    size_t path_size = 0;
    std::optional<std::string> key;  // Of the value that comes next.
    Json inherited = Json::object();
  };

  // At a stray comma, the parser would find empty documents for ever.
  void OnDocumentStart(const Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::Exception(mark, "no value can start with this character");
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, anchor_t anchor) override {
    if (!open_.empty()) add({}, mark, anchor);
  }

  void OnScalar(const Mark& mark, const std::string& tag, anchor_t anchor,
                const std::string& text) override {
    const bool is_text = tag != "?" || awaits_key();
    add({is_text ? Json(text) : plain_scalar(text), sizeof(Json) + text.size()}, mark, anchor);
  }

  void OnAlias(const Mark& mark, anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse_shape(mark);  // It is inside what it stands for.
    add(repeat(found->second, mark), mark, YAML::NullAnchor);
  }

  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Json::array(), mark, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Json::object(), mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  bool awaits_key() const {
    return !open_.empty() && open_.back().value.json.is_object() && !open_.back().key;
  }

  Value repeat(const Value& value, const Mark& mark) {
    if ((repeated_ += value.size) > max_repeated)
      throw YAML::Exception(
          mark, fmt::format("aliases repeat more than the limit of {} MiB", max_repeated >> 20));
    return value;
  }

  void step_to(const std::string& step, const Mark& mark) {
    path_.resize(open_.back().path_size);
    path_ += path_.empty() && step.starts_with('.') ? step.substr(1) : step;
    if (!sought_path_.starts_with(path_)) return;
    const char next = sought_path_[path_.size()];
    if (next == '\0' || next == '.' || next == '[') sought_line_ = mark.line + 1;
  }

  void begin_value(const Mark& mark, size_t height) {
    if (++values_ > max_values || open_.size() + height > deepest_nesting) refuse_shape(mark);
    if (open_.empty() && !root_.is_null())
      throw YAML::Exception(mark, "a second document starts; keep only one");
    if (!open_.empty() && open_.back().value.json.is_array())
      step_to(fmt::format("[{}]", open_.back().value.json.size()), mark);
  }

  void open(Json empty, const Mark& mark, anchor_t anchor) {
    begin_value(mark, 1);
    Value value{.json = std::move(empty), .height = 1};
    open_.push_back({std::move(value), mark, anchor, path_.size()});
  }

  void close() {
    Open ended = std::move(open_.back());
    open_.pop_back();
    for (auto& [key, value] : ended.inherited.get_ref<Json::object_t&>())
      ended.value.json.emplace(key, std::move(value));
    place(std::move(ended.value), ended.mark, ended.anchor);
  }

  void add(Value value, const Mark& mark, anchor_t anchor) {
    begin_value(mark, value.height);
    place(std::move(value), mark, anchor);
  }

  void place(Value value, const Mark& mark, anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = repeat(value, mark);
    if (open_.empty()) {
      root_ = std::move(value.json);
      return;
    }
    Value& parent = open_.back().value;
    parent.size += value.size;
    parent.height = std::max(parent.height, value.height + 1);
    if (parent.json.is_array())
      parent.json.push_back(std::move(value.json));
    else if (awaits_key())
      take_key(value.json, mark);
    else
      take_member(std::move(value.json), mark);
  }

  void take_key(const Json& key, const Mark& mark) {
    if (key.is_structured()) throw YAML::Exception(mark, "a key must be text");
    Open& map = open_.back();
    map.key = key.is_string() ? key.get<std::string>() : serialise(key);
    if (map.value.json.contains(*map.key))
      throw YAML::Exception(mark, fmt::format("the key '{}' is repeated", *map.key));
    step_to("." + *map.key, mark);
  }

  void take_member(Json value, const Mark& mark) {
    Open& map = open_.back();
    const std::string key = *std::exchange(map.key, std::nullopt);
    if (key != "<<") {
      map.value.json[key] = std::move(value);
      return;
    }
    for (const Json& base : value.is_array() ? std::move(value) : Json::array({std::move(value)})) {
      if (!base.is_object()) throw YAML::Exception(mark, "'<<' needs a map");
      map.inherited.insert(base.begin(), base.end());
    }
  }

  Json root_;
  std::vector<Open> open_;
  std::map<anchor_t, Value> anchors_;
  size_t values_ = 0;
  size_t repeated_ = 0;
  int document_start_ = -1;

  std::string path_;
  std::string sought_path_;
  int sought_line_ = 1;
};

}  // namespace

Json document_in(const std::string& text) { return Builder().build(text); }

int line_of(const std::string& path, const std::string& text) {
  Builder builder(path);
  builder.build(text);
  return builder.line_of_sought_path();
}

}  // namespace nimbus::yaml
