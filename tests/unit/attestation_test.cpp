// The agent and the verifier, with swtpm as each host's TPM.
#include <random>

#include "attestation/authenticode.h"
#include "attestation/tpm.h"
#include "base/crypto.h"
#include "controller/machines/measurements.h"
#include "fake_host.h"
#include "literals.h"

namespace nimbus::attestation {
namespace {

using namespace std::string_literals;
using AgentTask = api::AgentRequest::Task;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string unpacked(const std::string& base64) { return from_base64(base64).value(); }

Event variable(uint32_t pcr, EventType type, const std::string& name, const std::string& value) {
  std::string data = std::string(16, '\0') + char(name.size()) + std::string(15, '\0');
  for (const char letter : name) data += {letter, '\0'};
  return {pcr, type, sha256(name + value), data};
}

EventLog usual_boot() {
  return {{{pcr::firmware, EventType::platform_firmware_blob, sha256("BIOS 1.0")},
           variable(pcr::secure_boot, EventType::variable_driver_config, "db", "the factory's"),
           variable(pcr::settings, EventType::variable_boot, "BootOrder", "1"),
           variable(pcr::settings, EventType::variable_boot, "Boot0001", "PXE"),
           {pcr::loaders, EventType::boot_services_application, sha256("shim")},
           {pcr::files, EventType::ipl, sha256("config"), "/grub.cfg"},
           {pcr::files, EventType::ipl, sha256("initrd"), "/image"}}};
}

struct HostWithTpm : agent::FakeHost {
  const Child swtpm{
      {"swtpm", "socket", "--tpm2", "--tpmstate=dir=" + root.path(),
       "--server=type=unixio,path=" + root / "tpm", "--flags=not-need-init,startup-clear"},
      "/dev/null"};
  const agent::Host host{root.path(),
                         "cmd:exec socat - UNIX-CONNECT:" + root / "tpm,retry=300,interval=0.1"};

  HostWithTpm() {
    Tpm tpm(host.tpm);
    for (const Event& event : usual_boot().events) tpm.extend(event);
    put("sys/kernel/security/tpm0/binary_bios_measurements", usual_boot().encode());
  }

  api::AgentReply ask(const api::AgentRequest& request) const {
    return agent::perform(request, host);
  }
  std::string signing_key() const { return unpacked(ask({AgentTask::identify}).attestation_key); }
};

void check(const api::Evidence& evidence, const std::string& key, const std::string& nonce) {
  verify({unpacked(evidence.quote), unpacked(evidence.signature)}, key,
         sha256(nonce + evidence.report), EventLog::parse(unpacked(evidence.event_log)));
}

TEST(Attestation, OnlyTheTpmThatHasBothKeysOpensACredential) {
  const HostWithTpm one;
  const HostWithTpm other;
  const std::string identity = unpacked(one.ask({AgentTask::identify}).endorsement_key);
  const auto request_for = [&](const std::string& key) {
    const Credential credential = make_credential(identity, key, "the secret");
    return api::AgentRequest{AgentTask::activate, "", to_base64(credential.blob),
                             to_base64(credential.seed)};
  };
  EXPECT_EQ(one.ask(request_for(one.signing_key())).secret, "the secret");
  for (const HostWithTpm* host : {&one, &other})
    EXPECT_THAT(host->ask(request_for(other.signing_key())).error, HasSubstr("cannot activate"));

  auto unrestricted = unmarshal(Tss2_MU_TPM2B_PUBLIC_Unmarshal, one.signing_key(), "it");
  unrestricted.publicArea.objectAttributes &= ~TPMA_OBJECT_RESTRICTED;
  EXPECT_THAT([&] { request_for(marshal(Tss2_MU_TPM2B_PUBLIC_Marshal, unrestricted)); },
              fails_as(ErrorKind::invalid, "not of the kind"));
}

TEST(Attestation, AReplayedQuoteAnotherHostsAndAnyChangeToTheEvidenceAreRefused) {
  const HostWithTpm one;
  const std::string key = one.signing_key();
  const api::Evidence evidence = one.ask({AgentTask::report, "first"}).evidence;
  check(evidence, key, "first");
  EXPECT_THAT([&] { check(evidence, key, "second"); },
              fails_as(ErrorKind::invalid, "another challenge"));
  EXPECT_THAT(
      [&] { check(HostWithTpm().ask({AgentTask::report, "first"}).evidence, key, "first"); },
      fails_as(ErrorKind::invalid, "not signed by the TPM"));

  api::Evidence forged = evidence;
  forged.report = R"({"erasures": {"0": {"method": "Overwrite"}}})";
  EXPECT_THAT([&] { check(forged, key, "first"); }, fails_as(ErrorKind::invalid, "or report"));
  Tpm(one.host.tpm).extend({pcr::loaders, {}, sha256("what the log leaves out")});
  EXPECT_THAT([&] { check(one.ask({AgentTask::report, "third"}).evidence, key, "third"); },
              fails_as(ErrorKind::invalid, "not what the TPM has measured"));
}

TEST(Attestation, AnErasureIsSignedForByTheSameKeyThoughTheTpmIsCleared) {
  const HostWithTpm one;
  one.add_drive("vda", "0000:04:00.0/virtio1", {{"serial", "V1"}});
  const std::string key = one.signing_key();
  const api::Evidence evidence = one.ask({AgentTask::erase, "now"}).evidence;
  check(evidence, key, "now");
  EXPECT_THAT(evidence.report,
              HasSubstr(R"({"0000:04:00.0":{"method":"Overwrite","serial":"V1"}})"));
  EXPECT_TRUE(one.is_blank("vda"));
}

TEST(Attestation, EachChangeThatCountsIsNamedWhateverTheLogCallsIt) {
  const api::Bootable image{.image = {"", sha256_hex("initrd")}, .grub = http::Artifact()};
  const auto unknown_after = [&](const std::function<void(std::vector<Event>&)>& change) {
    EventLog log = usual_boot();
    change(log.events);
    std::vector<std::string> names;
    for (const auto& one : controller::without(controller::measurements_in(log, image),
                                               controller::measurements_in(usual_boot(), image)))
      names.push_back(one.component);
    return names;
  };
  const auto with_other = [&](size_t nth) {
    return unknown_after([&](auto& events) { events[nth].digest = sha256("other"); });
  };
  EXPECT_THAT(with_other(0), ElementsAre("the firmware"));
  EXPECT_THAT(with_other(1), ElementsAre("the secure-boot variable db"));
  EXPECT_THAT(with_other(2), IsEmpty());
  EXPECT_THAT(with_other(3), ElementsAre("the boot entry Boot0001"));
  EXPECT_THAT(with_other(5), ElementsAre("the file /grub.cfg"));
  EXPECT_THAT(with_other(6), ElementsAre("the file /image", "the initrd"));
  EXPECT_THAT(unknown_after([](auto& events) {
                events.push_back({pcr::loaders, EventType::ipl, sha256("other")});
              }),
              ElementsAre("a boot loader or kernel"));
  EXPECT_THAT(unknown_after([](auto& events) {
                events.push_back({pcr::files, EventType::ipl, sha256("options")});
              }),
              IsEmpty());
}

TEST(Attestation, ADamagedLogOrProgramIsRefusedOrReadAndNeverOverrun) {
  const std::string log = usual_boot().encode();
  const std::string program =
      read_file(NIMBUS_SOURCE_DIR "/build/tools/loaders/kernel").substr(0, 2048);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    const auto damaged = [&](std::string bytes) {
      bytes[random() % bytes.size()] = char(random());
      return bytes.substr(0, round % 2 == 0 ? bytes.size() : random() % bytes.size());
    };
    authenticode_digest(damaged(program));
    refused += ignoring(
                   ErrorKind::invalid,
                   [&] {
                     return controller::measurements_in(EventLog::parse(damaged(log)), {});
                   }).empty()
                   ? 1
                   : 0;
  }
  EXPECT_GT(refused, 900);
}

// A signature holds the digest that its signer worked out.
TEST(Attestation, AProgramsDigestIsTheOneThatMicrosoftOrDebianSigned) {
  for (const std::string name : {"shim", "grub", "kernel"}) {
    const std::string program = read_file(NIMBUS_SOURCE_DIR "/build/tools/loaders/" + name);
    const std::string digest = authenticode_digest(program);
    EXPECT_TRUE(digest.size() == 32 && program.find("\x04\x20"s + digest) != std::string::npos)
        << name;
  }
}

}  // namespace
}  // namespace nimbus::attestation
