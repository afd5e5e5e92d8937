// What all Kubernetes objects have in common.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/field.h"

namespace nimbus::kube {

struct Kind {
  std::string_view api_version;
  std::string_view name;
  std::string_view plural;
  // Whether the server is left to record who wrote each field. That is of no use where each has one
  // writer, and it costs a quarter of an object's size and more of the time to write it.
  bool has_field_owners = true;
};

// The namespace is empty for a cluster-scoped object.
struct Name {
  std::string namespace_name;
  std::string name;

  std::string text() const { return namespace_name.empty() ? name : namespace_name + "/" + name; }
  auto operator<=>(const Name&) const = default;
};

using Labels = std::map<std::string, std::string>;

// Why part of an object could not be read.
struct ReadError {
  std::string message;
  bool is_only_in_status = false;

  bool operator==(const ReadError&) const = default;
};

struct Meta {
  Name id;
  std::string uid;
  uint64_t version = 0;  // The resourceVersion, which only grows within one kind.
  int64_t generation = 0;
  std::string created;
  bool deleting = false;
  std::vector<std::string> finalizers;
  Labels labels;
  std::optional<ReadError> read_error;  // The object then has only the rest.

  static Meta read(const Field& object);
  bool operator==(const Meta&) const = default;
};

uint64_t resource_version(const Field& object_or_list);

// About how much memory a typed copy of `field` takes, without the bulky parts that no type keeps.
size_t footprint(const Field& field);

// The Ready condition.
struct Ready {
  bool ok = false;
  std::string reason;
  std::string message;
  int64_t observed_generation = 0;
  std::string since;

  static Ready read(const Field& status);
  Json conditions() const;
  bool operator==(const Ready&) const = default;
};

// T has `static constexpr Kind kind`, `Meta meta` and `static T read(const Field&)`. Copies share
// their contents until one is changed, so a snapshot costs nothing.
template <class T>
class Objects {
 public:
  using Map = std::map<Name, std::shared_ptr<const T>>;

  const T* find(const Name& id) const {
    const auto found = all().find(id);
    return found == all().end() ? nullptr : found->second.get();
  }
  const T* find(const std::string& name) const { return find(Name{.name = name}); }

  void put(T object) {
    const Name id = object.meta.id;
    own()[id] = std::make_shared<T>(std::move(object));
  }
  void erase(const Name& id) { own().erase(id); }
  size_t size() const { return all().size(); }

  struct Iterator {
    typename Map::const_iterator place;

    const T& operator*() const { return *place->second; }
    void operator++() { ++place; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {all().begin()}; }
  Iterator end() const { return {all().end()}; }

 private:
  const Map& all() const {
    static const Map none;
    return by_name_ ? *by_name_ : none;
  }

  Map& own() {
    if (by_name_.use_count() != 1) by_name_ = std::make_shared<Map>(all());
    // Another thread may have only just let go of it.
    std::atomic_thread_fence(std::memory_order_acquire);
    return *by_name_;
  }

  std::shared_ptr<Map> by_name_;
};

}  // namespace nimbus::kube
