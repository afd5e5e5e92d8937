// A live, typed copy of a selection of objects.
#pragma once

#include <mutex>
#include <set>

#include "base/log.h"
#include "base/notifier.h"
#include "kube/reflector.h"

namespace nimbus::kube {

template <class T>
class Cache final : Store {
 public:
  // Wakes `notifier`, if there is one, after each change.
  Cache(const Client& client, const Notifier* notifier, Selection selection = {})
      : notifier_(notifier),
        selection_(of_our_kind(std::move(selection))),
        thread_(reflect(client, selection_, *this)) {}

  // Until then, an absent object may only be late.
  bool synced() const {
    const std::scoped_lock lock(mutex_);
    return synced_;
  }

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

  // Takes the reply to our own write, so that the next decision does not wait for the watch.
  void note_write(const Field& stored) {
    const std::scoped_lock lock(mutex_);
    const Meta meta = Meta::read(stored);
    if (meta.version <= watched_version_) return;
    written_since_list_.insert(meta.id);
    put(meta, stored);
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

  static Selection of_our_kind(Selection selection) {
    selection.kind = T::kind;
    return selection;
  }

  void begin_list() override {
    const std::scoped_lock lock(mutex_);
    written_since_list_.clear();
    listed_ = {};
  }

  // What is listed twice counts twice, so a list without end is cut short.
  void add_listed(const Field& item) override {
    T object = read(item, snapshot());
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
    if (notifier_ != nullptr) notifier_->notify();
  }

  void mark_disconnected(const std::string& why) override {
    const std::scoped_lock lock(mutex_);
    listed_ = {};
    if (!trouble_.empty()) return;
    trouble_ = why;
    if (notifier_ != nullptr) notifier_->notify();
  }

  void update(const Field& object, bool deleted) override {
    const std::scoped_lock lock(mutex_);
    const Meta meta = Meta::read(object);
    watched_version_ = meta.version;
    if (!deleted) {
      const T* known = current_.objects.find(meta.id);
      if (known == nullptr || known->meta.version != meta.version) put(meta, object);
    } else if (!has_newer_than(meta)) {
      current_.erase(meta.id);
      written_since_list_.erase(meta.id);
    }
    if (notifier_ != nullptr) notifier_->notify();
  }

  bool has_newer_than(const Meta& meta) const {
    const T* known = current_.objects.find(meta.id);
    return known != nullptr && known->meta.version > meta.version;
  }

  T read(const Field& item, const Objects<T>& known) const {
    const Field meta = item["metadata"];
    const Name id{meta["namespace"].text_or_empty(), meta["name"].text()};
    T object = read_or_salvage(item, known.find(id), selection_.is_trusted());
    if (const auto& error = object.meta.read_error; error && selection_.is_trusted())
      log::warning("cannot read {} {}: {}", T::kind.name, id.text(), error->message);
    return object;
  }

  void put(const Meta& meta, const Field& item) {
    if (has_newer_than(meta)) return;
    T object = read(item, current_.objects);
    const size_t size = selection_.size_of(object, item);
    selection_.check_size(current_.bytes + size);
    current_.put(std::move(object), size);
  }

  const Notifier* notifier_;
  const Selection selection_;
  Contents listed_;  // Only the reflector's thread touches this.
  mutable std::mutex mutex_;
  Contents current_;
  std::set<Name> written_since_list_;
  uint64_t listed_version_ = 0;
  uint64_t watched_version_ = 0;
  bool synced_ = false;
  bool has_relisted_ = false;
  bool has_seen_rollback_ = false;
  std::string trouble_;
  std::jthread thread_;
};

}  // namespace nimbus::kube
