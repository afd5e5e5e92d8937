// What all Kubernetes objects have in common.
#pragma once

#include <algorithm>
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
  bool needs_migration = false;         // Its status has a field under a former name.

  static Meta read(const Field& object);
  bool operator==(const Meta&) const = default;
};

// The metadata of an object that Kubernetes is to delete once that one has gone.
Json owned_by(const Kind& kind, const Meta& owner);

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
// their contents until one is changed, so a snapshot costs nothing. The first change after it
// copies one array of pointers.
template <class T>
class Objects {
 public:
  using Sorted = std::vector<std::shared_ptr<const T>>;  // By name.

  const T* find(const Name& id) const {
    const size_t at = place_of(id);
    return is_at(at, id) ? all()[at].get() : nullptr;
  }
  const T* find(const std::string& name) const { return find(Name{.name = name}); }

  // Appends those in a namespace to `found`.
  void find_in(const std::string& namespace_name, std::vector<const T*>& found) const {
    for (size_t at = place_of({namespace_name});
         at < size() && all()[at]->meta.id.namespace_name == namespace_name; ++at)
      found.push_back(all()[at].get());
  }

  void put(T object) { put(std::make_shared<const T>(std::move(object))); }
  // Shares an object that `other` has.
  void put_from(const Objects& other, const Name& id) { put(other.all()[other.place_of(id)]); }
  void erase(const Name& id) {
    const size_t at = place_of(id);
    if (!is_at(at, id)) return;
    Sorted& sorted = own();
    sorted.erase(sorted.begin() + std::ptrdiff_t(at));
  }
  size_t size() const { return all().size(); }
  // Whether one is a copy of the other, and neither has changed since.
  bool is_copy_of(const Objects& other) const { return sorted_ == other.sorted_; }

  // Adding or erasing an object invalidates it.
  struct Iterator {
    typename Sorted::const_iterator place;

    const T& operator*() const { return **place; }
    void operator++() { ++place; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {all().begin()}; }
  Iterator end() const { return {all().end()}; }

 private:
  void put(std::shared_ptr<const T> object) {
    const size_t at = place_of(object->meta.id);
    const bool is_known = is_at(at, object->meta.id);
    Sorted& sorted = own();
    if (!is_known) sorted.emplace(sorted.begin() + std::ptrdiff_t(at));
    sorted[at] = std::move(object);
  }

  const Sorted& all() const {
    static const Sorted none;
    return sorted_ ? *sorted_ : none;
  }

  size_t place_of(const Name& id) const {
    const auto is_before = [&](const auto& object) { return object->meta.id < id; };
    return size_t(std::partition_point(all().begin(), all().end(), is_before) - all().begin());
  }
  bool is_at(size_t at, const Name& id) const { return at < size() && all()[at]->meta.id == id; }

  Sorted& own() {
    if (sorted_.use_count() != 1) sorted_ = std::make_shared<Sorted>(all());
    // Another thread may have only just let go of it.
    std::atomic_thread_fence(std::memory_order_acquire);
    return *sorted_;
  }

  std::shared_ptr<Sorted> sorted_;
};

}  // namespace nimbus::kube
