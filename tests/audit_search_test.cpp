#include "audit/log_file.hpp"
#include "audit/search.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "support.hpp"

namespace mayfly::audit {
namespace {

class AuditSearch : public testing::Test {
 protected:
  void start(const std::string& id, const Json& more = Json::object()) {
    Json record{{"event", "start"}, {"id", id}, {"caller", "web"}, {"end_user", ""}};
    record.update(more);
    ASSERT_TRUE(log_.append(record));
  }
  void end(const std::string& id, const std::string& status = "ok") {
    ASSERT_TRUE(log_.append({{"event", "result"}, {"id", id}, {"status", status}}));
  }
  std::vector<Json> runs(const Query& query = {}, const std::vector<std::string>& names = {"log"}) {
    std::vector<std::string> files;
    for (const std::string& name : names) files.push_back(folder_.path(name));
    std::vector<Json> found;
    const auto keep = [&](const Json& run) {
      found.push_back(run);
      return true;
    };
    const auto note = [&](const std::string& gap) { gaps_.push_back(gap); };
    EXPECT_EQ(problem(search(files, query, {keep, note})), "no error");
    return found;
  }
  // Gives each run as ID:STATUS.
  std::string found(const Query& query = {}, const std::vector<std::string>& names = {"log"}) {
    std::vector<std::string> words;
    for (const Json& run : runs(query, names)) {
      words.push_back(text_of(member(run, "id")) + ":" + text_of(member(run, "status")));
    }
    return join(words, " ");
  }

  Scratch folder_;
  LogFile log_{folder_.path("log")};
  std::vector<std::string> gaps_;
};

TEST_F(AuditSearch, JoinsAStartAndItsResultAndLosesNoField) {
  start("a", {{"code", "print(1)"}, {"files", {"in"}}});
  ASSERT_TRUE(log_.append({{"event", "egress"}, {"id", "a"}}));
  ASSERT_TRUE(
      log_.append({{"event", "result"}, {"id", "a"}, {"status", "ok"}, {"files", {"out"}}}));
  Json run = runs().at(0);
  EXPECT_LE(parse_timestamp(text_of(run["time"])).value(),
            parse_timestamp(text_of(run["end_time"])).value());
  run.erase("time");
  run.erase("end_time");
  EXPECT_EQ(dump(run),
            R"json({"caller":"web","code":"print(1)","end_user":"","files":["out"],"id":"a",)json"
            R"json("input_files":["in"],"status":"ok"})json");
}

TEST_F(AuditSearch, EachFilterNarrowsTheRuns) {
  start("a", {{"end_user", "ann"}, {"session", "s"}});
  start("b", {{"caller", "cron"}});
  end("b", "timeout");
  std::this_thread::sleep_for(3ms);
  const Timestamp between = timestamp_now();
  start("c", {{"end_user", "ann"}});
  end("a");
  end("c", "timeout");
  EXPECT_EQ(found(), "b:timeout a:ok c:timeout");
  EXPECT_EQ(found({.caller = "cron"}), "b:timeout");
  EXPECT_EQ(found({.end_user = "ann"}), "a:ok c:timeout");
  EXPECT_EQ(found({.end_user = "ann", .status = "timeout"}), "c:timeout");
  EXPECT_EQ(found({.id = "c"}), "c:timeout");
  EXPECT_EQ(found({.id = "s"}), "a:ok");
  EXPECT_EQ(found({.since = between}), "c:timeout");
  EXPECT_EQ(found({.until = between}), "b:timeout a:ok");
}

TEST_F(AuditSearch, ARunWithoutAResultSaysWhy) {
  for (const char* id : {"a", "b", "c"}) start(id);
  ASSERT_TRUE(log_.append({{"event", "error"}, {"id", "b"}}));
  ASSERT_TRUE(log_.append({{"event", "crash"}, {"runs", {"c"}}}));
  EXPECT_EQ(found(), "b:failed c:crashed a:unfinished");
  EXPECT_EQ(found({.status = "crashed"}), "c:crashed");
}

TEST_F(AuditSearch, ARunMaySpanARotation) {
  start("a");
  std::filesystem::rename(folder_.path("log"), folder_.path("log.1"));
  end("a");
  EXPECT_EQ(found({.caller = "web"}, {"log", "log.1"}), "a:ok");
  EXPECT_EQ(found({}, {"log"}), "a:ok");
  EXPECT_EQ(found({.caller = "web"}, {"log"}), "");
}

TEST_F(AuditSearch, ARotationDuringTheSearchLosesNoRunUnnoticed) {
  std::vector<std::string> files{folder_.path("log")};
  for (int number = 0; number < 12; ++number) {
    const std::string id = std::to_string(number);
    start(id);
    end(id);
    files.push_back(folder_.path("log." + id));
    std::filesystem::rename(files.front(), files.back());
  }
  start("newest");
  end("newest");

  std::vector<std::string> ids;
  const auto rotate_at_first = [&](const Json& run) {
    if (ids.empty()) {
      std::filesystem::remove(files.front());
      folder_.write("log.1", "");
    }
    ids.push_back(run["id"]);
    return true;
  };
  const auto note = [&](const std::string& gap) { gaps_.push_back(gap); };
  EXPECT_EQ(problem(search(files, {}, {rotate_at_first, note})), "no error");
  EXPECT_EQ(join(ids, " "), "0 2 3 4 5 6 7 8 9 10 11 newest");
  EXPECT_THAT(gaps_, ElementsAre(HasSubstr("log.1' was replaced")));
}

TEST_F(AuditSearch, ACopyAndAFileThatCannotBeUnpackedAreNamed) {
  start("a");
  end("a");
  folder_.write("copy", contents(folder_.path("log")));
  folder_.write("cut.gz", std::string("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10) + "junk");
  EXPECT_EQ(found({}, {"cut.gz", "log", "copy"}), "a:ok a:ok");
  EXPECT_THAT(gaps_, ElementsAre(HasSubstr("cut short"), HasSubstr("found twice")));
}

TEST_F(AuditSearch, ADamagedLineIsNamedButOneThatIsBeingWrittenIsNot) {
  start("a");
  end("a");
  folder_.write("copy", "junk\n" + contents(folder_.path("log")) + R"({"version":1,"ti)");
  EXPECT_EQ(found({}, {"copy"}), "a:ok");
  EXPECT_THAT(gaps_, ElementsAre(HasSubstr("copy:1: this is no audit line")));
}

TEST_F(AuditSearch, SaysSoWhenTheOpenRunsOutgrowTheirRoom) {
  for (const char* id : {"a", "b", "c"}) start(id, {{"code", std::string(4000, 'x')}});
  end("c");
  EXPECT_EQ(found({.max_open_runs = {10 * kib}}), "a:unfinished c:ok b:unfinished");
  EXPECT_THAT(gaps_, ElementsAre(HasSubstr("log:3: the runs that are open here take more")));
}

TEST(Timestamps, AreReadInEachUsualForm) {
  const auto normal = [](const char* text) {
    const auto time = parse_timestamp(text);
    return time ? format_timestamp(*time) : "refused";
  };
  EXPECT_EQ(normal("2026-01-31"), "2026-01-31T00:00:00.000Z");
  EXPECT_EQ(normal("2026-01-31 09:30"), "2026-01-31T09:30:00.000Z");
  EXPECT_EQ(normal("2026-01-31t09:30:05.2509z"), "2026-01-31T09:30:05.250Z");
  EXPECT_EQ(normal("2026-01-01T00:30:00+01:00"), "2025-12-31T23:30:00.000Z");
  for (const char* bad : {"", "2026-02-30", "31-01-2026", "26-01-31", "2026-01-31T",
                          "2026-01-31T25:00", "2026-01-31 09:30 CET", "2026-01-31T09:30:00."}) {
    EXPECT_EQ(normal(bad), "refused") << bad;
  }
}

}  // namespace
}  // namespace mayfly::audit
