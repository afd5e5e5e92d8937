// What the workers record. The system tests have nfdump read the IPFIX that is made of it.
#include "dataplane/flows/ipfix.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::IsEmpty;
using testing::SizeIs;
using Event = FlowRecord::Event;

struct FlowLogs : testing::Test {
  SimulatedZone zone{65'536, 1};
  SimulatedDpu& dpu = zone[Box::a];

  FlowLogs() {
    dpu.configure([](config::Network& network) { network.flow_logs = {{far4, 4739}, 20}; });
  }

  void wait(int seconds) {
    for (; seconds > 0; --seconds) zone.advance(1s);
  }
  std::vector<FlowRecord> take() {
    FlowLog log = dpu.flow_log();
    std::vector<FlowRecord> records(log.oldest().begin(), log.oldest().end());
    log.release(records.size());
    return records;
  }
};

TEST_F(FlowLogs, AFlowsRecordsJoinUpAndAddUpAcrossARestart) {
  const Seconds opened = whole_seconds(dpu.now);
  const Bytes packet = udp(a4, far4);
  IpAndPort seen;
  for (int second = 0; second < 70; ++second) {
    seen = zone.send(Host::a, packet).only().source();
    wait(1);
    if (second == 30) dpu.restart_workers();
  }
  wait(400);
  const std::vector<FlowRecord> records = take();
  ASSERT_GT(records.size(), 3U);
  uint64_t bytes = 0;
  for (Seconds until = opened; const FlowRecord& record : records) {
    EXPECT_EQ(std::exchange(until, record.end), record.start);
    EXPECT_EQ((IpAndPort{record.outer.address, record.outer.port.value()}), seen);
    EXPECT_EQ(record.event, &record == &records.back() ? Event::ended : Event::goes_on);
    bytes += record.bytes;
  }
  EXPECT_EQ(bytes, 70 * packet.size());
}

TEST_F(FlowLogs, AFlowThatEndsWithItsAttachmentIsStillThatOnes) {
  zone.send(Host::a, udp(a4, b4));
  const uint64_t identity = dpu.router.tables()->attachment(eth0).identity;
  zone.change(Host::a, [](auto&, config::Interface& interface) { interface.id = "next"; });
  const std::vector<FlowRecord> records = take();
  ASSERT_THAT(records, SizeIs(1));
  EXPECT_EQ(records[0].identity, identity);
}

TEST_F(FlowLogs, DenialsBeyondTheLimitAreCountedAsLost) {
  zone.set_policies(Host::a, {"egress: []"});
  zone.trace(Host::a, {{"to", b4}});
  EXPECT_THAT(take(), IsEmpty());
  for (unsigned nth = 0; nth < FlowLog::denials_per_second + 7; ++nth)
    zone.send(Host::a, udp(a4, b4));
  const std::vector<FlowRecord> records = take();
  ASSERT_THAT(records, SizeIs(FlowLog::denials_per_second));
  EXPECT_EQ(records[0].event, Event::denied);
  EXPECT_EQ(dpu.flow_log().take_lost(), 7U);
}

TEST_F(FlowLogs, ARecordNamesTheRuleThatNowAllowsItsFlow) {
  const auto names_of_next_record = [&] {
    zone.send(Host::a, udp(a4, b4));
    wait(70);
    IpfixEncoder encoder;
    encoder.follow(*dpu.router.tables(), dpu.now);
    encoder.add(take().at(0), {});
    const ByteView bytes = encoder.take().bytes;
    return std::string(bytes.begin(), bytes.end());
  };
  zone.set_policies(Host::a, {"egress: [{action: Deny, protocol: TCP}, {action: Allow}]"});
  EXPECT_THAT(names_of_next_record(), testing::HasSubstr("egress[1]"));
  zone.set_policies(Host::a, {"egress: [{action: Allow}, {action: Deny, protocol: TCP}]"});
  EXPECT_THAT(names_of_next_record(), testing::HasSubstr("egress[0]"));
}

TEST_F(FlowLogs, NoneAreKeptUnlessAskedFor) {
  dpu.configure([](config::Network& network) { network.flow_logs.reset(); });
  zone.send(Host::a, udp(a4, b4));
  wait(100);
  EXPECT_THAT(take(), IsEmpty());
}

TEST_F(FlowLogs, LostRecordsLeaveAGapInTheSequenceNumbers) {
  zone.send(Host::a, udp(a4, b4));
  wait(100);
  const FlowRecord record = take().at(0);
  IpfixEncoder encoder;
  encoder.follow(*dpu.router.tables(), dpu.now);
  const auto next_sequence = [&] {
    EXPECT_TRUE(encoder.add(record, {}));
    return Reader(encoder.take().bytes.subspan(8)).read<Be32>().value();
  };
  next_sequence();
  const uint32_t before = next_sequence();
  encoder.note_lost(5);
  EXPECT_EQ(next_sequence(), before + 6);
}

}  // namespace
}  // namespace nimbus::dataplane
