// OpenSM's files, as admins write them and as nimbus-fabric-agent does.
#include "fabric_agent/opensm.h"

#include "fabric_agent/partitions_file.h"
#include "literals.h"

namespace nimbus::fabric_agent {
namespace {

using api::PKey, api::SubnetPartition;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr PKey marker{0x7fe0};
const std::vector<SubnetPartition> two_of_ours{
    {{0x1000}, "nimbus-one", {{{1}, true}, {{2}, false}}}, {{0x1001}, "nimbus-empty"}};
const std::string of_an_admin =
    "# Ours; ask first.\n"
    "Default=0x7fff : ALL=limited, SELF=full ;\n\n"
    "storage = 0x8100 , ipoib :  # Lustre; and backups\n"
    "  0x0002c90300a1b2c3=full ;\n";

std::string rewritten(const std::string& file) {
  return write_partitions(two_of_ours, marker, others_in(file, {{0x1000}, {0x1001}}));
}

TEST(PartitionsFile, ReadsBackOursAndKeepsTheRestToTheLetter) {
  const std::string file = rewritten(of_an_admin);
  EXPECT_THAT(file, EndsWith(of_an_admin));
  EXPECT_EQ(rewritten(file), file);
  EXPECT_THAT(partitions_in(file),
              ElementsAre(SubnetPartition{{0x100}, "storage"}, two_of_ours[0], two_of_ours[1],
                          SubnetPartition{api::default_pkey, "Default"}));
}

TEST(PartitionsFile, ReadsAFileFromWindowsOrWithNoLastNewlineLikeAClean) {
  std::string from_windows = "\xef\xbb\xbf";
  for (const char letter : of_an_admin)
    from_windows += letter == '\n' ? "\r\n" : std::string{letter};
  EXPECT_EQ(rewritten(from_windows), rewritten(of_an_admin));
  EXPECT_EQ(rewritten(of_an_admin.substr(0, of_an_admin.size() - 1)), rewritten(of_an_admin));
}

TEST(PartitionsFile, DropsWhatAnyoneAddsToOneOfOurKeysHoweverItIsWritten) {
  for (const char* extra : {"more=0x1000 : ALL=full ;", "more = 4096 : ALL ;",
                            "x=0x9000,ipoib:ALL;", "nimbus-one : ALL=full ;", "=0x1001 :\n ALL ;"})
    EXPECT_EQ(rewritten(of_an_admin + extra + "\n"), rewritten(of_an_admin)) << extra;
}

TEST(PartitionsFile, WithNoneOfTheAdminsKeepsWhatOpenSmWouldDo) {
  EXPECT_THAT(rewritten(""), HasSubstr("Default=0x7fff,ipoib : ALL=full"));
  EXPECT_EQ(rewritten(rewritten("")), rewritten(""));
}

TEST(PartitionsFile, HasNoLineThatOpenSmWouldCutAndNoNameThatIsNotJustAName) {
  SubnetPartition large{{1}, "nimbus-large"};
  for (uint64_t guid = 1; guid <= 8000; ++guid) large.members.push_back({{guid}, true});
  const std::string file = write_partitions({large}, marker, "");
  EXPECT_THAT(split(file, '\n'), Each(testing::SizeIs(testing::Lt(4096))));
  EXPECT_THAT(partitions_in(file), ElementsAre(large));
  for (const SubnetPartition& wrong : {SubnetPartition{{1}, "nimbus-a=1:ALL;b"},
                                       {{1}, "storage"},
                                       {api::default_pkey, "nimbus-a"},
                                       {{0}, "nimbus-a"}})
    EXPECT_THAT(failure_of([&] { write_partitions({wrong}, marker, ""); }),
                HasSubstr("is not a partition"));
}

TEST(PartitionsFile, ANewMarkerIsNeitherInTheFileNorInTheManagersTable) {
  const std::string file = write_partitions({}, marker, "other=0x7fe1 : ALL ;\n");
  EXPECT_EQ(next_marker({}, file, {{0x7fe2}}), PKey{0x7fe3});
}

TEST(OpenSmOptions, EachUnsafeSettingIsNamedAndNoKeyIsQuoted) {
  const std::string safe =
      "m_key 0xfeed01\r\nsa_key 0xfeed02 # Secret\n  sm_key\t77\nm_key_protection_level 2\n";
  EXPECT_THAT(hazards_in(read_options(safe)), IsEmpty());
  EXPECT_EQ(hazards_in(read_options("")).size(), 4);
  for (const auto& [line, remedy] : {std::pair("m_key 0x0000000000000000", "set m_key in"),
                                     {"sa_key 0x0000000000000001", "set sa_key in"},
                                     {"sm_key 1", "set sm_key in"},
                                     {"m_key_protection_level 1", "m_key_protection_level 2"},
                                     {"part_enforce in", "part_enforce both"},
                                     {"no_partition_enforcement TRUE", "part_enforce both"}})
    EXPECT_THAT(hazards_in(read_options(safe + line)),
                ElementsAre(AllOf(HasSubstr(remedy), Not(HasSubstr("feed")))));
}

}  // namespace
}  // namespace nimbus::fabric_agent
