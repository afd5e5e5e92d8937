// A label selector. An empty one selects everything.
#pragma once

#include <algorithm>

#include "base/text.h"
#include "kube/object.h"

namespace nimbus::kube {

struct Selector {
  enum class Operator : uint8_t { in, not_in, exists, does_not_exist, greater, less };

  struct Term {
    std::string key;
    Operator test{};
    std::vector<std::string> values;

    bool holds_for(const Labels& labels) const {
      const auto found = labels.find(key);
      if (test == Operator::exists || test == Operator::does_not_exist)
        return (found != labels.end()) == (test == Operator::exists);
      if (test == Operator::greater || test == Operator::less) {
        const auto own = parse_number<int64_t>(value_in(labels, key));
        const auto bound = values.empty() ? std::nullopt : parse_number<int64_t>(values.front());
        return own && bound && (test == Operator::greater ? *own > *bound : *own < *bound);
      }
      const bool is_listed = found != labels.end() && std::ranges::count(values, found->second) > 0;
      return is_listed == (test == Operator::in);
    }
    bool operator==(const Term&) const = default;
  };

  std::vector<Term> terms;

  static Selector read(const Field& field) {
    constexpr std::array<std::string_view, 6> operators{"In",           "NotIn", "Exists",
                                                        "DoesNotExist", "Gt",    "Lt"};
    Selector selector;
    for (const auto& [key, value] : field["matchLabels"].members())
      selector.terms.push_back({key, Operator::in, {value.text()}});
    for (const Field& item : field["matchExpressions"].items()) {
      Term term{.key = item["key"].text()};
      term.test = item["operator"].one_of<Operator>(operators);
      term.values = item["values"].list<std::string>();
      selector.terms.push_back(std::move(term));
    }
    return selector;
  }

  bool selects(const Labels& labels) const {
    return std::ranges::all_of(terms, [&](const Term& term) { return term.holds_for(labels); });
  }
  bool operator==(const Selector&) const = default;
};

}  // namespace nimbus::kube
