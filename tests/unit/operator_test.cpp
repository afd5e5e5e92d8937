#include "base/json.h"
#include "dpu_operator/flaps.h"
#include "dpu_operator/plan.h"
#include "literals.h"

namespace nimbus::dpu_operator {
namespace {

using testing::HasSubstr;

struct Reporting : testing::Test {
  api::Dpu dpu{
      .meta = {.uid = "uid", .generation = 7},
      .spec = {.vtep = "100.64.0.1"_ip4,
               .asn = 65001,
               .bindings = {{.vpc_uid = "kept", .vpc = {.name = "kept"}},
                            {.vpc_uid = "old", .releasing = true, .vpc = {.name = "old"}}}}};
  DataplaneState dataplane{.version = network_for(dpu, {}).version, .evpn_established = true};
  FabricState fabric{true, identity_for(dpu), {{"p0", true}, {"p1", true}}};

  api::Dpu::Status status() const { return status_for(dpu, dataplane, fabric); }
};

TEST_F(Reporting, TheConfigHasMembersAndNothingThatIsBeingReleased) {
  const config::Network network =
      network_for(dpu, {{"vpc-kept", {.members = {{"100.64.0.2"_ip4}}}}});
  ASSERT_EQ(network.vpcs.size(), 1);
  EXPECT_EQ(network.vpcs[0].members.size(), 1);
  EXPECT_NE(network.version, dataplane.version) << "a new member is a new version";
}

TEST_F(Reporting, APublicAddressIsReportedOnceAndOfASharedOneOnlyItsBlock) {
  const Field ports = Field::parse_json(R"({"ports": [{"name": "p0"},
      {"name": "eth0", "nat": {"address": "203.0.113.128", "ports": "1024-2023"}}]})");
  const Field routes = Field::parse_json(R"({"vpcs": [
      {"routes": [{"prefix": "10.0.1.1/32", "kind": "host", "port": "eth0"},
                  {"prefix": "203.0.113.1/32", "kind": "oneToOne", "port": "eth0"},
                  {"prefix": "203.0.113.2/32", "kind": "tunnel"}]},
      {"routes": [{"prefix": "203.0.113.1/32", "kind": "oneToOne", "port": "eth0"},
                  {"prefix": "203.0.113.128/32", "kind": "exposed", "port": "eth0"},
                  {"prefix": "2001:db8::/127", "kind": "exposed", "port": "eth1"}]}]})");
  dataplane.public_addresses = public_addresses_in(ports, routes);
  const std::vector<api::PublicAddress> expected{{"eth0", "203.0.113.1/32"_net},
                                                 {"eth0", "203.0.113.128/32"_net, {{1024, 2023}}},
                                                 {"eth1", "2001:db8::/127"_net}};
  const Json stored{{"metadata", {{"name", "a"}, {"resourceVersion", "1"}}},
                    {"spec", api::Dpu::Spec{.asn = 1, .route_target_asn = 1}.to_json()},
                    {"status", status().to_json()}};
  EXPECT_EQ(api::Dpu::read(Field(stored)).status.public_addresses, expected);
}

TEST_F(Reporting, TheAppliedGenerationIsTheDataPlanesWord) {
  EXPECT_TRUE(status().ready.ok);
  EXPECT_EQ(status().applied_generation, 7);
  dpu.meta.generation = 8;
  EXPECT_FALSE(status().ready.ok);
  EXPECT_EQ(status().applied_generation, 7);
  dpu.meta.uid = "made-again";
  EXPECT_EQ(status().applied_generation, 0);
}

TEST_F(Reporting, FieldCaseB2ARefusedConfigIsNotAcknowledged) {
  dpu.meta.generation = 8;
  dataplane.refusal = "VPC 'next' has no interfaces";
  EXPECT_EQ(status().applied_generation, 7);
  EXPECT_EQ(status().ready.reason, "ConfigRefused");
  EXPECT_THAT(status().ready.message, HasSubstr("has no interfaces"));
}

TEST_F(Reporting, OneUplinkIsEnoughButIsWorthAWord) {
  fabric.uplinks["p0"] = false;
  EXPECT_TRUE(status().ready.ok);
  EXPECT_THAT(status().ready.message, HasSubstr("p0 has no BGP session"));
  fabric.uplinks["p1"] = false;
  EXPECT_EQ(status().ready.reason, "FabricDown");
}

TEST_F(Reporting, ARetiredDpuConfirmsOnlyOnceFrrHasLeftTheFabric) {
  dpu.status.applied_generation = dpu.meta.generation++;
  dpu.spec.retired = true;
  dataplane.version = network_for(dpu, {}).version;
  EXPECT_EQ(status().applied_generation, 7);
  fabric.identity.reset();
  EXPECT_EQ(status().applied_generation, 8);
}

TEST_F(Reporting, AnObjectFromABackupIsNotObeyedEvenOnceItsGenerationHasCaughtUp) {
  dpu.status = status();
  EXPECT_FALSE(is_ahead(dpu, dataplane.version, false));
  EXPECT_TRUE(is_ahead(dpu, dataplane.version, true)) << "its Memberships may be older";
  --dpu.meta.generation;
  dataplane.is_ahead = is_ahead(dpu, dataplane.version, false);
  dpu.status = status();
  EXPECT_EQ(dpu.status.ready.reason, "Ahead");
  ++dpu.meta.generation;
  EXPECT_TRUE(is_ahead(dpu, dataplane.version, false));
  EXPECT_FALSE(dpu.has_applied(dpu.meta.generation));
}

TEST_F(Reporting, AnObjectThatWasDeletedAfterTheBackupIsToldFromANewOne) {
  dpu.status = status();
  dpu.meta.uid = "other";
  EXPECT_TRUE(is_ahead(dpu, dataplane.version, false));
  EXPECT_FALSE(is_ahead(dpu, "set by hand", false));
  dpu.status = {};
  EXPECT_FALSE(is_ahead(dpu, dataplane.version, true));
}

TEST(Certificate, IsRenewedOnceSeventyPercentOfItsLifeHasGone) {
  const x509::Validity validity{WallTime(), WallTime() + 100h};
  EXPECT_FALSE(is_due_for_renewal(validity, validity.first + 69h));
  EXPECT_TRUE(is_due_for_renewal(validity, validity.first + 70h));
}

TEST(Probes, ThatAreNestedTooDeepAreIgnored) {
  const auto probes_in = [](size_t depth) {
    Json dpu{{"metadata", {{"name", "d"}, {"resourceVersion", "1"}}},
             {"spec", api::Dpu::Spec{.asn = 1, .route_target_asn = 1}.to_json()}};
    dpu["metadata"]["annotations"][api::Dpu::probes_annotation] =
        R"({"a":)" + std::string(depth, '[') + std::string(depth, ']') + "}";
    return api::Dpu::read(Field(dpu)).probes.size();
  };
  EXPECT_EQ(probes_in(2), 1);
  EXPECT_EQ(probes_in(120'000), 0);
}

TEST(Flaps, ThreeLossesInAWindowFlapUntilAWindowIsQuiet) {
  const Instant start = Instant() + 1h;
  FlapDetector link(10s, false, start);
  EXPECT_FALSE(link.is_flapping(50, start));
  EXPECT_FALSE(link.is_flapping(52, start + 1s));
  EXPECT_FALSE(link.is_flapping(53, start + 11s));
  EXPECT_TRUE(link.is_flapping(55, start + 12s));
  EXPECT_TRUE(link.is_flapping(56, start + 21s));
  EXPECT_TRUE(link.is_flapping(56, start + 30s));
  EXPECT_FALSE(link.is_flapping(0, start + 31s));
  EXPECT_TRUE(FlapDetector(10s, true, start).is_flapping(0, start + 9s));
}

}  // namespace
}  // namespace nimbus::dpu_operator
