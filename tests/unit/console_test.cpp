// What is kept of a serial console, and who may see it.
#include "console/console.h"

#include <sys/socket.h>

#include "base/files.h"
#include "literals.h"

namespace nimbus::console {
namespace {

TEST(ConsoleHistory, ATenantSeesNothingFromBeforeItsTimeEvenAfterARestart) {
  History history;
  history.hand_to("first");
  history.add("secret\n");
  history.hand_to("second");
  history.add("own\n");
  history = History::restored(history.saved());
  history.hand_to("second");
  EXPECT_EQ(history.current(), "own\n");
  EXPECT_EQ(history.all(), "secret\nown\n");
  history.hand_to("first");
  EXPECT_EQ(history.current(), "");
}

TEST(ConsoleHistory, TrimmingUncoversNothing) {
  for (const size_t own : {size_t{10}, History::max_bytes, 3 * History::max_bytes}) {
    History history;
    history.add(std::string(2 * History::max_bytes - 5, 's'));
    history.hand_to("tenant");
    history.add(std::string(own, 'o'));
    EXPECT_EQ(history.current(), std::string(std::min(own, History::max_bytes), 'o'));
  }
}

TEST(ConsoleHistory, ADamagedFileIsAnEmptyHistory) {
  for (const char* saved : {"", "tenant 0", "tenant 9\nshort", "tenant x\ntext", "0\ntext"})
    EXPECT_EQ(History::restored(saved).all(), "") << saved;
}

TEST(ConsoleHistory, ALogCannotSteerATerminal) {
  EXPECT_EQ(plain_text("\x1b[2J\x1b[1;31mred\r\n\x1b]0;title\a\x9b"), "red\n]0;title?");
  EXPECT_EQ(last_lines("one\r\n\r\ntwo\nthree\n", 11), "two | three");
}

TEST(ConsoleViewers, AreCutOffWhenTheTenantChangesOrCannotBeKnown) {
  const TemporaryDirectory work;
  Console console("machine", work / "history");
  const auto is_cut_off = [](const Fd& viewer) {
    char byte = 0;
    return recv(viewer.get(), &byte, 1, MSG_DONTWAIT) == 0;
  };
  console.set({}, "first");
  const Fd first = console.join("first");
  EXPECT_THROW(console.join("second"), Failure);
  console.set({}, "first");
  EXPECT_FALSE(is_cut_off(first));
  console.set({}, "second");
  EXPECT_TRUE(is_cut_off(first));
  const Fd second = console.join("second");
  console.suspend();
  EXPECT_TRUE(is_cut_off(second));
  EXPECT_THROW(console.log_for("second"), Failure);
}

}  // namespace
}  // namespace nimbus::console
