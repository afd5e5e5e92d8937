// What a hosted cluster's archive keeps, and how the audit log gets there.
#include "archive/archive.h"

#include <filesystem>
#include <fstream>
#include <random>

#include "base/crypto.h"
#include "literals.h"

namespace nimbus::archive {
namespace {

using testing::ElementsAre;

struct ArchiveFiles : testing::Test {
  TemporaryDirectory work;
  WallTime now = parse_timestamp("2027-01-02T03:04:05Z").value();

  static Snapshots::Source whole(const std::string& content) {
    return [content](const auto& on_piece) {
      for (const char& byte : content + sha256(content)) on_piece({&byte, 1});
    };
  }
};

TEST_F(ArchiveFiles, OnlyTheNewestSnapshotsAreKeptEvenIfTheClockGoesBack) {
  Snapshots snapshots(work.path(), 2);
  EXPECT_EQ(snapshots.take(whole("first"), now), "20270102T030405Z");
  snapshots.take(whole("second"), now);
  const std::string last = snapshots.take(whole("third"), now - 1h);
  EXPECT_THAT(snapshots.files().names(), ElementsAre("20270102T030406Z", "20270102T030407Z"));
  EXPECT_EQ(read_file(work / last), "third" + sha256("third"));
}

TEST_F(ArchiveFiles, ASnapshotThatIsCutShortDisplacesNone) {
  Snapshots snapshots(work.path(), 1);
  const std::string good = snapshots.take(whole("good"), now);
  for (const std::string& bad : {std::string(), std::string(100, 'x')})
    EXPECT_THROW(snapshots.take([&](const auto& on_piece) { on_piece(bad); }, now + 1h), Failure);
  EXPECT_THAT(snapshots.files().names(), ElementsAre(good));
}

TEST_F(ArchiveFiles, ANameIsATimeAndNoPath) {
  EXPECT_TRUE(is_a_name("20270102T030405Z"));
  for (const char* text :
       {"", "partial", "../../secrets/ca", "20270102T030405/", "20271302T030405Z"})
    EXPECT_FALSE(is_a_name(text)) << text;
}

TEST_F(ArchiveFiles, TheAuditLogDropsItsOldestSegmentAndEndsABrokenLine) {
  AuditLog log(work.path(), 4, 2);
  for (const char* lines : {"aaaa\n", "bbbb\n", "c", "d\n"}) log.append(lines, now);
  std::string kept;
  for (const std::string& name : log.segments().names()) kept += read_file(work / name);
  EXPECT_EQ(kept, "bbbb\nc\nd\n");
}

TEST_F(ArchiveFiles, EachLineIsSentOnceThroughRotationsAndOutages) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it is to be repeatable
  std::string written;
  std::string received;
  const auto send = [&](const std::string& lines) {
    if (random() % 3 == 0) fail("the archive is down");
    ASSERT_TRUE(lines.ends_with('\n'));
    received += lines;
  };
  const auto try_to_send = [&] {
    try {
      return send_audit_log(work.path(), send);
    } catch (const Failure&) {
      return true;
    }
  };
  for (int number = 1000; number < 1200; ++number) {
    for (const std::string& half : {std::to_string(number), std::string("\n")}) {
      std::ofstream(work / "audit.log", std::ios::app) << half;
      written += half;
      if (random() % 4 == 0) try_to_send();
    }
    if (random() % 5 == 0)
      std::filesystem::rename(work / "audit.log", work / fmt::format("audit-{}.log", number));
  }
  while (try_to_send()) {
  }
  EXPECT_EQ(received, written);
}

}  // namespace
}  // namespace nimbus::archive
