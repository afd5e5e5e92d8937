// What one Machine's console has lately shown, and how much of that its tenant may see.
#pragma once

#include <string>

namespace nimbus::console {

class History {
 public:
  static constexpr size_t max_bytes = 256 << 10;

  // From what saved() gave. Anything else is an empty history.
  static History restored(const std::string& saved);
  std::string saved() const;

  void add(std::string_view output);
  // The UID of the tenant's Namespace, or empty while it has none.
  const std::string& tenant() const { return tenant_; }
  void hand_to(const std::string& tenant);

  const std::string& all() const { return text_; }
  // Since it last changed hands.
  std::string_view current() const { return std::string_view(text_).substr(start_); }

 private:
  std::string tenant_;
  std::string text_;
  size_t start_ = 0;
};

// Without what would steer a terminal.
std::string plain_text(std::string_view output);
// As one line of at most that size.
std::string last_lines(std::string_view output, size_t max_bytes);

}  // namespace nimbus::console
