#include "controller/runtime/batch.h"

namespace nimbus::controller {
namespace {

// Enough to hide the wait for etcd, and too few to crowd out the DPUs.
constexpr size_t max_writes_at_once = 8;
constexpr int max_tries_of_shared_objects = 64;

}  // namespace

void Batch::add(Write write) {
  if (is_due(write.kind, write.id, write.part)) writes_.push_back(std::move(write));
}

bool Batch::flush() {
  std::vector<Write> writes = std::exchange(writes_, {});
  size_t next = 0;
  bool are_all_sent = true;
  std::exception_ptr failure;
  const auto send = [&](const std::stop_token&) {
    try {
      while (!failure && next < writes.size()) {
        pass_.require_inputs();
        const Write write = std::move(writes[next++]);
        if (!writer_.perform(write, pass_.failures)) are_all_sent = false;
      }
    } catch (const Failure&) {
      failure = std::current_exception();
    }
  };
  std::vector<Task> helpers;
  for (size_t n = 1; n < std::min(writes.size(), max_writes_at_once); ++n)
    helpers.push_back(writer_.fibers.start(send));
  send({});
  helpers.clear();
  if (failure) std::rethrow_exception(failure);
  if (!are_all_sent) pass_.repeat_at(writer_.fibers.now());
  return are_all_sent;
}

void Batch::store_dpu(const std::string& name, const api::Dpu* stored, const api::Dpu::Spec& spec) {
  if (stored != nullptr && stored->spec == spec) return;
  const api::Meta seen = stored != nullptr ? stored->meta : api::Meta{.id = {.name = name}};
  const auto wanted = writer_.caches.unconfirmed().add(api::Dpu{seen, spec});
  const auto send = [&writer = writer_, wanted] {
    const Json body = readable<api::Dpu>({{"spec", wanted->spec.to_json()}});
    writer.caches.note_write<api::Dpu>(
        wanted->meta.version == 0
            ? writer.client.create(api::Dpu::kind, wanted->meta.id, body)
            : writer.client.set_spec(api::Dpu::kind, wanted->meta, body["spec"]));
  };
  add<api::Dpu>(seen, "spec", send, wanted);
}

void Batch::annotate(const api::Dpu& dpu, const char* key, const std::string& value) {
  write<api::Dpu>(dpu.meta, key, [&client = client_, id = dpu.meta.id, key, value] {
    return client.annotate(api::Dpu::kind, id, key, value);
  });
}

void Batch::store_record(const std::string& name, const api::AddressRecord* stored,
                         const api::AddressRecord::Spec& spec) {
  if (!is_unreadable(stored))
    publish({.name = name}, stored, spec, is_ready("Recorded", "it lists its grants"));
}

void store_shared(Pass& pass, const std::function<void(Batch&)>& plan) {
  for (int tries = 0; tries < max_tries_of_shared_objects; ++tries) {
    Batch batch(pass);
    plan(batch);
    if (batch.flush()) return;
  }
  fail("others keep changing an object that it has to write");
}

}  // namespace nimbus::controller
