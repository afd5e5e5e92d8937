#include "console/history.h"

#include <ranges>

#include "base/text.h"

namespace nimbus::console {

History History::restored(const std::string& saved) {
  const size_t end = saved.find('\n');
  const std::vector<std::string> head = split(saved.substr(0, end), ' ');
  const auto start = parse_number<size_t>(head.back());
  History history;
  if (end == std::string::npos || head.size() != 2 || !start || *start >= saved.size() - end)
    return history;
  history.tenant_ = head.front();
  history.text_ = saved.substr(end + 1);
  history.start_ = *start;
  return history;
}

std::string History::saved() const { return fmt::format("{} {}\n{}", tenant_, start_, text_); }

// It is trimmed by half, so that little is moved for each byte.
void History::add(std::string_view output) {
  text_ += output;
  if (text_.size() <= 2 * max_bytes) return;
  const size_t dropped = text_.size() - max_bytes;
  text_.erase(0, dropped);
  start_ -= std::min(start_, dropped);
}

void History::hand_to(const std::string& tenant) {
  if (std::exchange(tenant_, tenant) != tenant) start_ = text_.size();
}

// A control sequence is ESC, '[', and all up to a byte from '@' to '~' (ECMA-48 §5.4).
std::string plain_text(std::string_view output) {
  std::string text;
  for (size_t at = 0; at < output.size(); ++at) {
    const char next = output[at];
    if (output.substr(at).starts_with("\x1b["))
      for (at += 2; at < output.size() && (output[at] < '@' || output[at] > '~');) ++at;
    else if (next == '\n' || next == '\t' || (next >= ' ' && next <= '~'))
      text += next;
    else if (static_cast<uint8_t>(next) > 0x7f)
      text += '?';
  }
  return text;
}

std::string last_lines(std::string_view output, size_t max_bytes) {
  constexpr size_t enough = 8192;
  const std::vector<std::string> lines =
      split(plain_text(output.substr(output.size() - std::min(output.size(), enough))), '\n');
  std::string last;
  for (const std::string& line : lines | std::views::reverse) {
    if (last.size() >= max_bytes) break;
    if (const std::string words = one_line(line); !words.empty())
      last.insert(0, last.empty() ? words : words + " | ");
  }
  return last.substr(last.size() - std::min(last.size(), max_bytes));
}

}  // namespace nimbus::console
