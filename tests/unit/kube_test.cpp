// The client against a scripted server, for orders of events that a real one gives only by chance.
#include <condition_variable>

#include "api/vpc.h"
#include "base/files.h"
#include "base/json.h"
#include "base/notifier.h"
#include "kube/cache.h"
#include "kube/https.h"
#include "kube/lease.h"
#include "literals.h"

namespace nimbus::kube {
namespace {

using testing::HasSubstr;

Json vpc(const std::string& name, int version, const Json& zone = "LAB-01A") {
  return {{"metadata",
           {{"namespace", "acme"}, {"name", name}, {"resourceVersion", std::to_string(version)}}},
          {"spec", {{"zone", zone}}}};
}

Json page(int version, const std::vector<Json>& items, const std::string& next = "") {
  return {{"metadata", {{"resourceVersion", std::to_string(version)}, {"continue", next}}},
          {"items", items}};
}

Json event(const std::string& type, const Json& object) {
  return {{"type", type}, {"object", object}};
}

// Each request waits until the test gives its answer.
class ScriptedServer {
 public:
  Response serve(const Request& request) {
    std::unique_lock lock(mutex_);
    waiting_ = request.path;
    changed_.notify_all();
    if (!changed_.wait(lock, request.stop, [&] { return answer_.has_value(); })) fail("stopped");
    const std::vector<Json> lines = *std::exchange(answer_, std::nullopt);
    if (!request.on_line) return {200, serialise(lines.at(0))};
    for (const Json& line : lines) request.on_line(serialise(line));
    return {200};
  }

  std::string next_request() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, 60s, [&] { return !waiting_.empty(); })) fail("no request came");
    return waiting_;
  }

  // Returns once the client has taken it in and asked again.
  void answer(const std::vector<Json>& lines) {
    next_request();
    {
      const std::scoped_lock lock(mutex_);
      waiting_.clear();
      answer_ = lines;
      changed_.notify_all();
    }
    next_request();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string waiting_;
  std::optional<std::vector<Json>> answer_;
};

struct Watching : testing::Test {
  ScriptedServer server;
  Client client{[this](const Request& request) { return server.serve(request); }, "test"};
  Notifier notifier;
  Cache<api::Vpc> cache{client, notifier.as_callback()};
  const Json gone = event("ERROR", {{"code", 410}, {"message", "too old"}});

  std::optional<uint64_t> version_of(const std::string& name) const {
    const auto all = cache.snapshot();
    const api::Vpc* found = all.find(Name{"acme", name});
    return found ? std::optional(found->meta.version) : std::nullopt;
  }
};

TEST_F(Watching, IsNotSyncedUntilTheLastPage) {
  server.answer({page(5, {vpc("a", 1)}, "next/page")});
  EXPECT_FALSE(cache.synced());
  EXPECT_THAT(server.next_request(), HasSubstr("continue=next%2Fpage"));
  server.answer({page(5, {vpc("b", 2)})});
  EXPECT_TRUE(cache.synced());
  EXPECT_EQ(cache.snapshot().size(), 2);
}

TEST_F(Watching, ResumesFromTheLastBookmark) {
  server.answer({page(5, {})});
  EXPECT_THAT(server.next_request(), HasSubstr("resourceVersion=5&"));
  server.answer(
      {event("ADDED", vpc("a", 6)), event("BOOKMARK", {{"metadata", {{"resourceVersion", "9"}}}})});
  server.answer({page(9, {})});
  EXPECT_THAT(server.next_request(), HasSubstr("resourceVersion=9&"));
  EXPECT_EQ(version_of("a"), 6);
  EXPECT_FALSE(cache.take_relisting());
}

TEST_F(Watching, ListsAgainIfTheServerHasGoneBackBetweenWatches) {
  server.answer({page(5, {})});
  server.answer({event("ADDED", vpc("a", 6)), event("ADDED", vpc("b", 7))});
  server.answer({page(4, {})});
  server.answer({page(4, {vpc("a", 3)})});
  EXPECT_EQ(version_of("a"), 3);
  EXPECT_EQ(version_of("b"), std::nullopt);
  EXPECT_TRUE(cache.take_relisting());
  EXPECT_THAT(server.next_request(), HasSubstr("resourceVersion=4&"));
}

TEST_F(Watching, ASnapshotStaysAsItWasTaken) {
  server.answer({page(5, {vpc("a", 1)})});
  const auto before = cache.snapshot();
  server.answer({event("DELETED", vpc("a", 6)), event("ADDED", vpc("b", 7))});
  ASSERT_EQ(before.size(), 1);
  EXPECT_EQ((*before.begin()).meta.id.name, "a");
}

TEST_F(Watching, FieldCaseK1AVpcDeletedBetweenWatchesLeavesTheCache) {
  server.answer({page(5, {})});
  server.answer({event("ADDED", vpc("brief", 6)), gone});
  ASSERT_EQ(version_of("brief"), 6);
  notifier.clear();

  EXPECT_THAT(server.next_request(), HasSubstr("limit="));
  server.answer({page(20, {})});
  EXPECT_TRUE(notifier.clear()) << "whoever acts on the cache is told";
  EXPECT_EQ(version_of("brief"), std::nullopt);
}

TEST_F(Watching, OurOwnWriteIsNotUndoneByOlderNews) {
  server.answer({page(5, {vpc("a", 1)})});
  cache.note_write(Field::owning(vpc("a", 8)));
  server.answer({event("MODIFIED", vpc("a", 7)), gone});
  EXPECT_EQ(version_of("a"), 8);

  cache.note_write(Field::owning(vpc("b", 12)));
  server.answer({page(10, {vpc("a", 8)})});
  EXPECT_EQ(version_of("b"), 12);
}

TEST_F(Watching, ALateReplyToOurWriteDoesNotReviveTheDead) {
  server.answer({page(5, {vpc("a", 1)})});
  server.answer({event("DELETED", vpc("a", 9))});
  cache.note_write(Field::owning(vpc("a", 8)));
  EXPECT_EQ(version_of("a"), std::nullopt);
}

TEST_F(Watching, T3AnUnreadableObjectStaysAndIsMarked) {
  server.answer({page(5, {vpc("a", 1)})});
  server.answer({event("MODIFIED", vpc("a", 6, true)), gone});
  server.answer({page(7, {vpc("a", 6, true), vpc("b", 6, true)})});
  const auto found = cache.snapshot();
  EXPECT_EQ(found.find(Name{"acme", "a"})->spec.zone, "LAB-01A");
  for (const char* name : {"a", "b"})
    EXPECT_EQ(found.find(Name{"acme", name})->meta.read_error,
              ReadError{"spec.zone: must be text"});
}

TEST_F(Watching, S13AListThatIsOlderThanWhatWasSeenIsARollback) {
  server.answer({page(5, {vpc("a", 4)})});
  server.answer({gone});
  server.answer({page(6, {vpc("a", 4)})});
  EXPECT_FALSE(cache.take_rollback());
  server.answer({gone});
  server.answer({page(900, {vpc("a", 3)})});
  EXPECT_TRUE(cache.take_rollback());
}

TEST(Listing, T8AListWithoutEndIsCutShortAtItsLimit) {
  int pages = 0;
  const Client client(
      [&](const Request&) {
        return Response{200, serialise(page(1, {vpc(std::to_string(++pages), 1)}, "more"))};
      },
      "test");
  EXPECT_THAT(failure_of([&] { client.list_all<api::Vpc>({.max_bytes = 1 << 20}); }),
              HasSubstr("1 MiB"));
  EXPECT_LT(pages, 5000);
}

TEST(Listing, T1ObjectsTooLargeForOnePageAreAskedForFewerAtATime) {
  const Client client(
      [](const Request& request) {
        if (request.path.find("limit=500") != std::string::npos)
          fail(ErrorKind::too_large, "too large");
        return Response{200, serialise(page(1, {vpc("a", 1)}))};
      },
      "test");
  EXPECT_EQ(client.list_all<api::Vpc>().size(), 1);
}

// A server with one Lease. The heartbeat's own thread beats once, as the next is hours away.
struct Beating : testing::Test {
  Json stored;
  int versions = 0;
  bool loses_replies = false;
  std::atomic<bool> has_begun;
  Client client{[this](const Request& request) { return serve(request); }, "test"};
  Heartbeat heartbeat{client, {"leases", "dpu"}, 24h};

  Response serve(const Request& request) {
    const Json body = Json::parse(request.body);
    if (body.is_array() && body[0]["value"] != stored["metadata"]["resourceVersion"]) return {409};
    if (!body.empty())
      stored = {{"metadata", {{"name", "dpu"}, {"resourceVersion", std::to_string(++versions)}}},
                {"spec", (body.is_array() ? stored.patch(body) : body)["spec"]}};
    has_begun = true;
    return {loses_replies ? 504 : 200, serialise(stored)};
  }

  void SetUp() override {
    ASSERT_TRUE(eventually([&] { return has_begun.load(); }, 60s, 1ms));
  }
};

TEST_F(Beating, ALostReplyIsNoBreak) {
  ASSERT_TRUE(heartbeat.renew());
  const Json since = stored["spec"]["acquireTime"];
  loses_replies = true;
  EXPECT_FALSE(heartbeat.renew());
  loses_replies = false;
  EXPECT_TRUE(heartbeat.renew());
  EXPECT_EQ(stored["spec"]["acquireTime"], since);
  EXPECT_FALSE(heartbeat.take_rollback());
}

TEST_F(Beating, ALeaseFromABackupIsNoticedAndBegunAnew) {
  ASSERT_TRUE(heartbeat.renew());
  const Json backup = stored;
  ASSERT_TRUE(heartbeat.renew());
  stored = backup;
  EXPECT_TRUE(heartbeat.renew());
  EXPECT_NE(stored["spec"]["acquireTime"], backup["spec"]["acquireTime"]);
  EXPECT_TRUE(heartbeat.take_rollback());
}

TEST(Client, OneThatIsGuardedReadsButDoesNotWriteOnceDeposed) {
  std::vector<std::string> sent;
  bool leads = true;
  const auto serve = [&](const Request& out) { return sent.push_back(out.method), Response{404}; };
  const Client client(guarded(serve, [&] { return leads; }), "test");
  client.evict({"acme", "pod"});
  leads = false;
  EXPECT_THAT(failure_of([&] { client.evict({"acme", "pod"}); }), HasSubstr("no longer leads"));
  client.get(api::Vpc::kind, {"acme", "a"});
  EXPECT_THAT(sent, testing::ElementsAre("POST", "GET"));
}

TEST(Client, NamesStayNamesInAPath) {
  std::string path;
  const Client client([&](const Request& request) { return path = request.path, Response{404}; },
                      "test");
  EXPECT_FALSE(client.get(api::Vpc::kind, {"a/b", "../c?d"}).has_value());
  EXPECT_EQ(path, "/apis/nimbus.dev/v1alpha1/namespaces/a%2Fb/vpcs/..%2Fc%3Fd");
}

TEST(Kubeconfig, TakesTheCurrentContextWithFilesBesideIt) {
  const TemporaryDirectory directory;
  const std::string path = directory / "config";
  const auto load = [&](const std::string& user) {
    write_file(path, R"(current-context: second
contexts:
  - {name: first, context: {cluster: other, user: other}}
  - {name: second, context: {cluster: c, user: u, namespace: acme}}
clusters: [{name: c, cluster: {server: "https://[::1]:6443/", certificate-authority: ca.pem}}]
users: [{name: u, user: )" +
                         user + "}]");
    return find_credentials(path);
  };
  write_file(directory / "ca.pem", "authority");

  const Credentials found = load("{client-key-data: a2V5IQ==, tokenFile: token}");
  EXPECT_EQ(found.server, "https://[::1]:6443");
  EXPECT_EQ(found.authority_pem, "authority");
  EXPECT_EQ(found.key_pem, "key!");
  EXPECT_EQ(found.token_file, directory / "token");
  EXPECT_EQ(found.default_namespace, "acme");
  EXPECT_THAT(load("{exec: {apiVersion: v1, command: ./login, args: [a b]}}").plugin->command,
              testing::ElementsAre(testing::StartsWith(directory.path()), "a b"));
}

TEST(Kubeconfig, H15OneFromASecretNamesNoProgram) {
  EXPECT_THAT(failure_of([] {
                parse_kubeconfig("secret", R"(current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://[::1]:6443/"}}]
users: [{name: u, user: {exec: {apiVersion: v1, command: id}}}])");
              }),
              HasSubstr("users[0].user.exec: may not name a program"));
}

TEST(RetryAfter, H16ARefusedRequestIsNotSentAgainEarlyAndOthersAre) {
  std::vector<std::string> sent;
  const Transport send = honouring_retry_after([&](const Request& request) {
    sent.push_back(request.path);
    return Response{429, "", {{"retry-after", "200"}}};
  });
  for (const char* path : {"/pods?limit=1", "/pods?limit=2", "/leases"})
    EXPECT_EQ(send({.path = path}).status, 429);
  EXPECT_THAT(sent, testing::ElementsAre("/pods?limit=1", "/leases"));
}

TEST(RetryAfter, H16AShortDelayIsWaitedOut) {
  std::vector<Instant> sent;
  const Transport send = honouring_retry_after([&](const Request&) {
    sent.push_back(Clock::now());
    return Response{sent.size() == 1 ? 429 : 200, "", {{"retry-after", "1"}}};
  });
  EXPECT_EQ(send({.timeout = 1h}).status, 200);
  EXPECT_GE(sent.at(1) - sent.at(0), 1s);
}

}  // namespace
}  // namespace nimbus::kube
