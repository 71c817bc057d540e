// The key file's two versions, rotation and expiry, and what a key's end does to its sessions.

#include "service/key_file.hpp"
#include "service/key_ring.hpp"
#include "service_support.hpp"

namespace mayfly::service {
namespace {

class KeyFile : public testing::Test {
 protected:
  [[nodiscard]] std::optional<Key> find(const std::string& secret) const {
    return KeyRing(path).find_by_secret(secret).value();
  }
  [[nodiscard]] StoredKey only_key() const { return read_keys(path).value().at(0); }
  [[nodiscard]] Json version() const { return parse_json(contents(path)).value()["version"]; }
  void make_expired() const {
    const auto expire = [](StoredKeys& keys) -> Expected<void> {
      keys.front().expires = timestamp_now();
      return {};
    };
    ASSERT_TRUE(edit_keys(path, expire));
  }

  Scratch folder;
  std::string path = folder.path("keys.json");
};

TEST_F(KeyFile, TheSampleOfVersion2Opens) {
  folder.write("keys.json", contents(SAMPLES "/keys-v2.json"));
  EXPECT_THAT(find("new").value().policies, ElementsAre("strict"));
  EXPECT_EQ(find("new").value().id, sha256("first"));
  EXPECT_EQ(find("old").value().id, sha256("first"));
  EXPECT_FALSE(find("first"));
  EXPECT_FALSE(find("expired"));
  EXPECT_TRUE(find("scraper").value().is_for_metrics);
  EXPECT_EQ(only_key().lifetime, std::chrono::days(90));
}

TEST_F(KeyFile, AKeyOfVersion1CanBeRotatedAndKeepsItsId) {
  folder.write("keys.json", contents(SAMPLES "/keys-v1.json"));
  const Key before = find("sample").value();
  const std::string secret = rotate_key(path, before.name, 1h).value();
  EXPECT_EQ(find(secret).value().id, before.id);
  EXPECT_EQ(find(secret).value().policies, before.policies);
  EXPECT_EQ(find("sample").value().id, before.id);
}

TEST_F(KeyFile, StaysAtVersion1WhileItCan) {
  ASSERT_TRUE(add_key(path, "plain", {.policies = {"strict"}}));
  EXPECT_EQ(version(), 1);
  ASSERT_TRUE(add_key(path, "brief", {.lifetime = 1h}));
  EXPECT_EQ(version(), 2);
  ASSERT_TRUE(revoke_key(path, "brief"));
  EXPECT_EQ(version(), 1);
}

TEST_F(KeyFile, ARotationShortensEveryEarlierGraceAndLengthensNone) {
  const std::string first = add_key(path, "app", {}).value();
  const std::string second = rotate_key(path, "app", 1h).value();
  const Timestamp first_ends = only_key().old_secrets.at(0).expires;
  const std::string third = rotate_key(path, "app", 24h).value();
  EXPECT_EQ(only_key().old_secrets.at(0).expires, first_ends);
  EXPECT_TRUE(find(first) && find(second) && find(third));
  const std::string fourth = rotate_key(path, "app", 0s).value();
  EXPECT_FALSE(find(first) || find(second) || find(third));
  EXPECT_TRUE(find(fourth));
}

TEST_F(KeyFile, ARotationRenewsAnExpiredKeyButNotItsOldSecret) {
  const std::string first = add_key(path, "app", {.lifetime = 48h}).value();
  make_expired();
  EXPECT_FALSE(find(first));
  const std::string second = rotate_key(path, "app", 1h).value();
  EXPECT_FALSE(find(first));
  EXPECT_TRUE(find(second));
  EXPECT_GT(only_key().expires.value(), timestamp_now() + 47h);
  ASSERT_TRUE(rotate_key(path, "app", 1h, forever));
  EXPECT_FALSE(only_key().expires);
}

TEST_F(KeyFile, AnEndThatWasWrittenByHandIsNotDroppedSilently) {
  ASSERT_TRUE(add_key(path, "app", {}));
  make_expired();
  EXPECT_THAT(problem(rotate_key(path, "app", 1h)), HasSubstr("no lifetime"));
}

TEST_F(KeyFile, ABadFieldIsNamed) {
  const auto problem_with = [&](int file_version, const Json& field) {
    Json entry{{"name", "a"}, {"sha256", sha256("a")}, {"policies", Json::array()}};
    entry.update(field);
    folder.write("keys.json", dump({{"version", file_version}, {"keys", Json::array({entry})}}));
    return problem(read_keys(path));
  };
  EXPECT_EQ(problem_with(2, {{"expires", "2030-01-01"}}), "no error");
  EXPECT_THAT(problem_with(1, {{"expires", "2030-01-01"}}), HasSubstr("version 1 lacks"));
  const Json bad_fields{{"expires", "soon"},     {"expiry", "2030-01-01"}, {"id", "1"},
                        {"metrics_only", "yes"}, {"lifetime", "9999d"},    {"old_secrets", {1}}};
  for (const auto& field : bad_fields.items()) {
    EXPECT_THAT(problem_with(2, {{field.key(), field.value()}}), HasSubstr(quote(field.key())));
  }
}

TEST_F(KeyFile, OneThatIsBeingWrittenEndsNoKey) {
  const std::string secret = add_key(path, "app", {}).value();
  folder.write("keys.json", "");
  EXPECT_FALSE(KeyRing(path).has_ended(sha256(secret)));
}

// Opens a session, and gives a path that only its owner can get.
std::string session_path(const TestServer& server, const std::string& key) {
  const HttpReply opened = server.post("/v1/sessions", Json::object(), key);
  return "/v1/sessions/" + text_of(opened.json()["id"]) + "/processes";
}

int status_with(const TestServer& server, const std::string& secret, const std::string& path) {
  return server.call({.path = path, .headers = {{"Authorization", "Bearer " + secret}}, .key = ""})
      .status;
}

TEST(KeysSessions, SurviveARotationAndEndWithTheirKey) {
  TestServer server;
  const std::string file = server.folder.path("keys.json");
  const std::string anns = session_path(server, "ann");
  const std::string bobs = session_path(server, "bob");
  const std::string rotated = rotate_key(file, "ann", 0s).value();
  ASSERT_TRUE(revoke_key(file, "bob"));
  const std::string new_bob = add_key(file, "bob", {}).value();

  EXPECT_EQ(server.get(anns, "ann").status, 401);
  EXPECT_EQ(status_with(server, new_bob, bobs), 404);
  ASSERT_TRUE(becomes_true([&] { return !server.audit_events("session_end").empty(); }));
  EXPECT_EQ(server.audit_events("session_end").at(0)["reason"], key_has_ended);
  EXPECT_TRUE(server.metric_becomes("mayfly_sessions", 1));
  EXPECT_EQ(status_with(server, rotated, anns), 200);
}

TEST(KeyForMetrics, ReadsThemAndDoesNothingElse) {
  const TestServer server;
  const std::string secret =
      add_key(server.folder.path("keys.json"), "scraper", {.is_for_metrics = true}).value();
  EXPECT_EQ(status_with(server, secret, "/metrics"), 200);
  for (const char* path : {"/v1/policies", "/v1/sessions", "/api/v2/runtimes", "/languages"}) {
    EXPECT_EQ(status_with(server, secret, path), 403) << path;
  }
  const HttpReply run = server.call({.method = "POST",
                                     .path = "/v1/runs",
                                     .body = R"({"code": "out hi"})",
                                     .headers = {{"Authorization", "Bearer " + secret}},
                                     .key = ""});
  EXPECT_EQ(run.status, 403);
  EXPECT_TRUE(server.host.state().runs.empty());
}

}  // namespace
}  // namespace mayfly::service
