#include "dataplane/ports/cryptodev.h"

#include <rte_cryptodev.h>
#include <rte_dev.h>
#include <rte_errno.h>

#include "base/error.h"
#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {
namespace {

// A key that finds none free is used on the CPU.
constexpr unsigned max_sessions = 4096;
constexpr uint32_t queue_descriptors = 4 * Batch::capacity;

// It follows each operation, where the driver looks for the nonce.
struct OperationData {
  alignas(16) GcmKey::Nonce nonce;
  alignas(16) std::array<uint8_t, 16> associated;
};
constexpr uint16_t data_offset = sizeof(rte_crypto_op) + sizeof(rte_crypto_sym_op);

class DeviceSession final : public Gcm::Session {
 public:
  DeviceSession(uint8_t device, void* handle) : device_(device), handle_(handle) {}
  DeviceSession(DeviceSession&&) = delete;
  ~DeviceSession() override {
    if (handle_ != nullptr) rte_cryptodev_sym_session_free(device_, handle_);
  }

  void* handle() const { return handle_; }

 private:
  uint8_t device_;
  void* handle_;
};

class CryptodevEngine final : public CipherEngine {
 public:
  CryptodevEngine(uint8_t device, uint16_t queue, rte_mempool* sessions)
      : device_(device), queue_(queue), sessions_(sessions) {
    rte_mempool* pool = rte_crypto_op_pool_create(fmt::format("ciphers-{}", queue).c_str(),
                                                  RTE_CRYPTO_OP_TYPE_SYMMETRIC, Batch::capacity, 0,
                                                  sizeof(OperationData), SOCKET_ID_ANY);
    if (pool == nullptr || rte_crypto_op_bulk_alloc(pool, RTE_CRYPTO_OP_TYPE_SYMMETRIC,
                                                    operations_.data(), Batch::capacity) == 0)
      fail("cannot make crypto operations: {}", rte_strerror(rte_errno));
  }

  void seal(std::span<CipherJob> jobs) override { run(jobs, RTE_CRYPTO_AEAD_OP_ENCRYPT); }

  void open(std::span<CipherJob> jobs) override {
    run(jobs, RTE_CRYPTO_AEAD_OP_DECRYPT);
    for (const CipherJob& job : jobs)
      if (!job.has_succeeded) std::ranges::fill(job.text(), 0);
  }

 private:
  // A key is used in one direction only.
  void* session_of(const CipherJob& job, rte_crypto_aead_operation direction) const {
    std::unique_ptr<Gcm::Session>& session = job.key->session;
    if (!session) {
      rte_crypto_sym_xform settings{.type = RTE_CRYPTO_SYM_XFORM_AEAD};
      const ByteView secret = job.key->secret();
      settings.aead = {.op = direction,
                       .algo = RTE_CRYPTO_AEAD_AES_GCM,
                       .key = {secret.data(), static_cast<uint16_t>(secret.size())},
                       .iv = {data_offset, sizeof(GcmKey::Nonce)},
                       .digest_length = Gcm::tag_size,
                       .aad_length = static_cast<uint16_t>(ByteView(job.associated).size())};
      session = std::make_unique<DeviceSession>(
          device_, rte_mempool_empty(sessions_) != 0
                       ? nullptr
                       : rte_cryptodev_sym_session_create(device_, &settings, sessions_));
    }
    return static_cast<const DeviceSession&>(*session).handle();
  }

  static void describe(const CipherJob& job, void* session, rte_crypto_op& operation) {
    auto* buffer = static_cast<rte_mbuf*>(job.buffer);
    const std::span text = job.text();
    const auto length = static_cast<uint32_t>(text.size() - Gcm::tag_size);
    // The buffer is fitted to its frame again before it is sent.
    buffer->data_off = static_cast<uint16_t>(text.data() - static_cast<uint8_t*>(buffer->buf_addr));
    buffer->pkt_len = buffer->data_len = static_cast<uint16_t>(length);

    auto& data = *rte_crypto_op_ctod_offset(&operation, OperationData*, data_offset);
    data.nonce = job.key->nonce_for(job.header().iv);
    std::ranges::copy(ByteView(job.associated), data.associated.begin());
    operation.status = RTE_CRYPTO_OP_STATUS_NOT_PROCESSED;
    rte_crypto_op_attach_sym_session(&operation, session);
    rte_crypto_sym_op& symmetric = operation.sym[0];
    symmetric.m_src = buffer;
    symmetric.aead.data = {0, length};
    symmetric.aead.digest = {&text[length], rte_pktmbuf_iova_offset(buffer, length)};
    symmetric.aead.aad = {data.associated.data(),
                          operation.phys_addr + data_offset + offsetof(OperationData, associated)};
  }

  void run(std::span<CipherJob> jobs, rte_crypto_aead_operation direction) {
    std::array<CipherJob*, Batch::capacity> given;
    uint16_t count = 0;
    for (CipherJob& job : jobs) {
      if (void* session = session_of(job, direction)) {
        describe(job, session, *operations_[count]);
        given[count++] = &job;
      } else if (direction == RTE_CRYPTO_AEAD_OP_ENCRYPT) {
        job.seal_here();
      } else {
        job.open_here();
      }
    }
    // The queue is empty and has room for all, so the device refuses only one that is at fault.
    std::array<rte_crypto_op*, Batch::capacity> done;
    for (uint16_t next = 0; next < count; ++next) {
      uint16_t pending = rte_cryptodev_enqueue_burst(device_, queue_, &operations_[next],
                                                     static_cast<uint16_t>(count - next));
      for (next += pending; pending > 0;)
        pending -= rte_cryptodev_dequeue_burst(device_, queue_, done.data(), pending);
    }
    for (size_t nth = 0; nth < count; ++nth)
      given[nth]->has_succeeded = operations_[nth]->status == RTE_CRYPTO_OP_STATUS_SUCCESS;
  }

  uint8_t device_;
  uint16_t queue_;
  rte_mempool* sessions_;
  std::array<rte_crypto_op*, Batch::capacity> operations_{};
};

bool can_do_esp(uint8_t device) {
  rte_cryptodev_sym_capability_idx wanted{.type = RTE_CRYPTO_SYM_XFORM_AEAD};
  wanted.algo.aead = RTE_CRYPTO_AEAD_AES_GCM;
  const auto* found = rte_cryptodev_sym_capability_get(device, &wanted);
  return found != nullptr && rte_cryptodev_sym_capability_check_aead(found, 32, Gcm::tag_size, 8,
                                                                     sizeof(GcmKey::Nonce)) == 0;
}

}  // namespace

std::vector<std::unique_ptr<CipherEngine>> open_cryptodev(const std::string& device,
                                                          uint16_t workers) {
  const auto require = [&](int result, std::string_view action) {
    if (result < 0)
      fail("platform.cryptoDevice: cannot {} {}: {}", action, device, rte_strerror(-result));
  };
  if (const int result = rte_dev_probe(device.c_str()); result != -EEXIST) require(result, "open");
  if (rte_cryptodev_count() == 0) fail("platform.cryptoDevice: {} is no crypto device", device);
  const auto id = static_cast<uint8_t>(rte_cryptodev_count() - 1);
  if (!can_do_esp(id)) fail("platform.cryptoDevice: {} has no AES-256-GCM", device);
  rte_cryptodev_info about{};
  rte_cryptodev_info_get(id, &about);
  if (about.max_nb_queue_pairs < workers)
    fail("platform.cryptoDevice: {} needs a queue pair for each of the {} workers", device,
         workers);

  rte_mempool* sessions = rte_cryptodev_sym_session_pool_create(
      "sessions", max_sessions, rte_cryptodev_sym_get_private_session_size(id), 0, 0,
      SOCKET_ID_ANY);
  if (sessions == nullptr) require(-rte_errno, "make the sessions of");
  rte_cryptodev_config settings{.socket_id = SOCKET_ID_ANY, .nb_queue_pairs = workers};
  require(rte_cryptodev_configure(id, &settings), "configure");
  const rte_cryptodev_qp_conf queue_settings{queue_descriptors, sessions};
  std::vector<std::unique_ptr<CipherEngine>> engines;
  for (uint16_t queue = 0; queue < workers; ++queue) {
    require(rte_cryptodev_queue_pair_setup(id, queue, &queue_settings, SOCKET_ID_ANY), "set up");
    engines.push_back(std::make_unique<CryptodevEngine>(id, queue, sessions));
  }
  require(rte_cryptodev_start(id), "start");
  return engines;
}

}  // namespace nimbus::dataplane
