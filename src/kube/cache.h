// A live, typed copy of a selection of objects.
#pragma once

#include <mutex>
#include <set>

#include "base/log.h"
#include "kube/reflector.h"

namespace nimbus::kube {

template <class T>
class Cache final : Store {
 public:
  // Calls `on_change`, if there is one, after each change that the server tells of. That should
  // only wake whoever uses the cache, and must not call it.
  Cache(const Client& client, std::function<void()> on_change, Selection selection = {})
      : scheduler_(client.scheduler()),
        on_change_(std::move(on_change)),
        selection_(of_our_kind(std::move(selection))),
        task_(reflect(client, selection_, *this)) {}

  // Until then, an absent object may only be late.
  bool synced() const {
    const std::scoped_lock lock(mutex_);
    return synced_;
  }

  // Whether it has been listed, and is still being watched.
  bool is_current() const { return watched_since().has_value(); }

  // Why what it holds is not being kept up to date; empty if it is.
  std::string trouble() const {
    const std::scoped_lock lock(mutex_);
    return trouble_;
  }

  // Whether it has had to list again since the last call. The server may then be another one.
  bool take_relisting() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(has_relisted_, false);
  }

  // Whether, since the last call, a list has been older than what it had, as after a restore.
  bool take_rollback() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(has_seen_rollback_, false);
  }

  // The version of its last list, if it has seen every change since.
  std::optional<uint64_t> watched_since() const {
    const std::scoped_lock lock(mutex_);
    return synced_ && trouble_.empty() ? std::optional(listed_version_) : std::nullopt;
  }

  // One that cannot be read is there too, with a meta.read_error.
  Objects<T> snapshot() const {
    const std::scoped_lock lock(mutex_);
    return current_.objects;
  }

  // Zero if it has no such object.
  uint64_t version_of(const Name& id) const {
    const std::scoped_lock lock(mutex_);
    const T* known = current_.objects.find(id);
    return known != nullptr ? known->meta.version : 0;
  }

  // Takes the reply to our own write, so that the next decision does not wait for the watch.
  void note_write(const Field& stored) {
    const Meta meta = Meta::read(stored);
    if (is_known(meta)) return;
    T object = read(stored);
    const size_t size = selection_.size_of(object, stored);
    const std::scoped_lock lock(mutex_);
    if (meta.version <= watched_version_) return;
    written_since_list_.insert(meta.id);
    put(std::move(object), size);
  }

  // Likewise, so that nothing comes to rely on an object that we have just deleted.
  void note_removal(const Meta& removed) {
    const std::scoped_lock lock(mutex_);
    if (!has_newer_than(removed)) current_.erase(removed.id);
  }

 private:
  struct Contents {
    Objects<T> objects;
    std::map<Name, size_t> sizes;  // These two are kept only where there is a limit.
    size_t bytes = 0;

    void put(T object, size_t size) {
      if (size > 0) bytes += size - std::exchange(sizes[object.meta.id], size);
      objects.put(std::move(object));
    }
    void erase(const Name& id) {
      if (const auto size = sizes.extract(id)) bytes -= size.mapped();
      objects.erase(id);
    }
  };

  // A type that serves for many kinds has none of its own.
  static Selection of_our_kind(Selection selection) {
    if constexpr (requires { T::kind; }) selection.kind = T::kind;
    return selection;
  }

  void begin_list() override {
    const std::scoped_lock lock(mutex_);
    written_since_list_.clear();
    listed_ = {};
  }

  // What is listed twice counts twice, so a list without end is cut short.
  void add_listed(const Field& item) override {
    T object = read(item);
    const size_t size = selection_.size_of(object, item);
    listed_.sizes.erase(object.meta.id);
    selection_.check_size(listed_.bytes + size);
    listed_.put(std::move(object), size);
  }

  void end_list(uint64_t version) override {
    const std::scoped_lock lock(mutex_);
    Contents before = std::exchange(current_, std::exchange(listed_, {}));
    has_seen_rollback_ |= version < watched_version_;
    for (const T& old : before.objects) {
      const T* listed = current_.objects.find(old.meta.id);
      if (old.meta.version > version && written_since_list_.contains(old.meta.id))
        current_.put(old, before.sizes[old.meta.id]);
      else if (listed != nullptr && listed->meta.version < old.meta.version)
        has_seen_rollback_ = true;
    }
    listed_version_ = watched_version_ = version;
    has_relisted_ = std::exchange(synced_, true);
    trouble_.clear();
    announce();
  }

  void mark_disconnected(const std::string& why) override {
    const std::scoped_lock lock(mutex_);
    listed_ = {};
    if (!trouble_.empty()) return;
    trouble_ = why;
    announce();
  }

  // An object is read before the lock is taken, as a large one takes long.
  void update(const Field& item, bool deleted) override {
    const Meta meta = Meta::read(item);
    std::optional<T> object;
    if (!deleted && !is_known(meta)) object = read(item);
    const size_t size = object ? selection_.size_of(*object, item) : 0;
    {
      const std::scoped_lock lock(mutex_);
      watched_version_ = meta.version;
      if (object) put(std::move(*object), size);
      if (deleted && !has_newer_than(meta)) {
        current_.erase(meta.id);
        written_since_list_.erase(meta.id);
      }
    }
    announce();
  }

  void announce() const {
    if (on_change_) scheduler_.post(on_change_);
  }

  bool is_known(const Meta& meta) const {
    return meta.version != 0 && version_of(meta.id) == meta.version;
  }

  bool has_newer_than(const Meta& meta) const {
    const T* known = current_.objects.find(meta.id);
    return known != nullptr && known->meta.version > meta.version;
  }

  T read(const Field& item) const {
    const Field meta = item["metadata"];
    const Name id{meta["namespace"].text_or_empty(), meta["name"].text()};
    T object = read_or_salvage(item, snapshot().find(id), selection_.is_trusted());
    if (const auto& error = object.meta.read_error; error && selection_.is_trusted())
      log::warning("cannot read {} {}: {}", selection_.kind.name, id.text(), error->message);
    return object;
  }

  void put(T object, size_t size) {
    if (has_newer_than(object.meta)) return;
    selection_.check_size(current_.bytes + size);
    current_.put(std::move(object), size);
  }

  Scheduler& scheduler_;
  const std::function<void()> on_change_;
  const Selection selection_;
  Contents listed_;  // Only the reflector touches this.
  mutable std::mutex mutex_;
  Contents current_;
  std::set<Name> written_since_list_;
  uint64_t listed_version_ = 0;
  uint64_t watched_version_ = 0;
  bool synced_ = false;
  bool has_relisted_ = false;
  bool has_seen_rollback_ = false;
  std::string trouble_;
  Task task_;
};

}  // namespace nimbus::kube
