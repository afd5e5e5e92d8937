#include <gtest/gtest.h>

#include <random>

#include "dataplane/flows/flow_table.h"

namespace nimbus::dataplane {
namespace {

TEST(FlowPreview, AgreesWithATableThatGoesOnChanging) {
  constexpr size_t ports = 4;
  constexpr uint16_t keys = 600;
  const auto key_of = [](size_t number) {
    return FlowKey{.local_port = be16(number), .port = static_cast<PortId>(number % ports)};
  };
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const config::Platform platform{
        .ports = std::vector(ports, config::Port{.role = config::Port::Role::host}), .flows = 512};
    const FlowStore store(platform);
    std::optional<FlowTable> old(std::in_place, store.shard(0), platform);
    const auto open_and_close = [&] {
      for (size_t changes = random() % 1000; changes > 0; --changes) {
        const FlowKey key = key_of(random() % keys);
        if (Flow* found = old->find(key, old->hash(key)))
          old->erase(*found);
        else if (old->has_room(key.port))
          old->insert({.key = key});
      }
    };
    const auto expect_alike = [&](const FlowTable& one, const FlowTable& other) {
      for (size_t number = 0; number < keys; ++number) {
        const FlowKey key = key_of(number);
        ASSERT_EQ(one.find(key, one.hash(key)), other.find(key, one.hash(key))) << seed;
        ASSERT_EQ(one.count(key.port), other.count(key.port));
        ASSERT_EQ(one.has_room(key.port), other.has_room(key.port));
      }
    };
    open_and_close();
    FlowPreview preview(store.shard(0));
    open_and_close();
    preview.catch_up();
    FlowTable taken_over(store.shard(0), platform, &preview);
    expect_alike(taken_over, *old);

    // New records must go only where there is none.
    old.emplace(std::move(taken_over));
    open_and_close();
    expect_alike(*old, FlowTable(store.shard(0), platform));
  }
}

}  // namespace
}  // namespace nimbus::dataplane
