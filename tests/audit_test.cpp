#include <thread>

#include "audit/log_file.hpp"
#include "audit/records.hpp"
#include "audit/verify.hpp"
#include "base/text.hpp"
#include "support.hpp"

namespace mayfly::audit {
namespace {

class Audit : public testing::Test {
 protected:
  void append(int count) {
    LogFile log(path_);
    for (int at = 0; at < count; ++at) ASSERT_TRUE(log.append({{"event", "test"}, {"at", at}}));
  }
  // Writes the lines with those numbers, in that order.
  void keep(const std::string& text, const std::vector<std::size_t>& numbers) {
    std::string kept;
    for (const std::size_t number : numbers) kept.append(split(text, '\n').at(number - 1)) += '\n';
    folder_.write("log", kept);
  }
  Verification check(const std::string& head = "") { return verify({path_}, head).value(); }

  Scratch folder_;
  std::string path_ = folder_.path("log");
};

TEST_F(Audit, TheSampleOfVersion1VerifiesAndGoesOn) {
  folder_.write("log", contents(SAMPLES "/audit-v1.jsonl"));
  append(1);
  EXPECT_EQ(check().problem, "");
  EXPECT_EQ(check().last_seq, 4);
}

TEST_F(Audit, AStartRecordHasTheLimitsThatTheRequestSets) {
  using namespace std::chrono_literals;
  const Request request{.compile_timeout = 2s,
                        .cpu_time = 3ms,
                        .network = false,
                        .unwrap_fence = false,
                        .memory_bytes = 4096};
  const Json limits{{"compile_timeout_ms", 2000},
                    {"cpu_time_ms", 3},
                    {"memory_bytes", 4096},
                    {"network", false},
                    {"unwrap_fence", false}};
  const Json tightened = start_record("id", request, Policy());
  const Json plain = start_record("id", Request{}, Policy());
  for (const auto& limit : limits.items()) {
    EXPECT_EQ(member(tightened, limit.key()), limit.value());
    EXPECT_FALSE(plain.contains(limit.key()));
  }
}

TEST_F(Audit, AnyChangedByteIsFoundInItsLine) {
  append(3);
  const std::string whole = contents(path_);
  for (std::size_t at = 0; at + 1 < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    folder_.write("log", changed);
    const std::size_t line = split(std::string_view(whole).substr(0, at), '\n').size();
    ASSERT_THAT(check().problem, HasSubstr("log:" + std::to_string(line) + ": ")) << at;
  }
}

TEST_F(Audit, MissingRepeatedAndCutLinesAreNamed) {
  append(4);
  const std::string whole = contents(path_);
  const std::string head = check().head;
  keep(whole, {1, 2, 4});
  EXPECT_THAT(check().problem, HasSubstr("line 3 of the log is missing"));
  keep(whole, {2, 3, 4});
  EXPECT_THAT(check().problem, HasSubstr("line 1 of the log is missing"));
  keep(whole, {1, 2, 2});
  EXPECT_THAT(check().problem, HasSubstr("repeated"));
  keep(whole, {1, 2, 3});
  EXPECT_EQ(check().problem, "");
  EXPECT_THAT(check(head).problem, HasSubstr("cut"));
}

TEST_F(Audit, ALineTornAnywhereIsMended) {
  append(2);
  const std::string whole = contents(path_);
  for (std::size_t size = 1; size < whole.size(); size += size + 8 < whole.size() ? 7 : 1) {
    folder_.write("log", whole.substr(0, size));
    ASSERT_EQ(check().problem, "") << size;
    append(1);
    ASSERT_EQ(check().problem, "") << size;
    ASSERT_FALSE(check().torn);
  }
}

TEST_F(Audit, TheChainCrossesRotationAndRestarts) {
  LogFile open(path_);
  ASSERT_TRUE(open.append({{"event", "test"}}));
  std::filesystem::rename(path_, path_ + ".2");
  ASSERT_TRUE(open.append({{"event", "test"}}));
  std::filesystem::copy(path_, path_ + ".1");
  std::filesystem::resize_file(path_, 0);
  append(1);
  const Verification all = verify({path_, path_ + ".1", path_ + ".2"}, "").value();
  EXPECT_EQ(all.problem, "");
  EXPECT_EQ(all.last_seq, 5);
  EXPECT_EQ(check().problem, "");
  EXPECT_THAT(verify({path_, path_ + ".2"}, "")->problem,
              HasSubstr("line 2 of the log is missing"));
}

TEST_F(Audit, WritersTakeTurns) {
  {
    std::array<std::jthread, 4> writers;
    for (auto& writer : writers) writer = std::jthread([&] { append(200); });
  }
  EXPECT_EQ(check().problem, "");
  EXPECT_EQ(check().last_seq, 800);
}

TEST_F(Audit, SomeOtherFileIsLeftAlone) {
  folder_.write("log", "my notes");
  EXPECT_THAT(problem(LogFile(path_).append({{"event", "test"}})), HasSubstr("not an audit log"));
  EXPECT_EQ(contents(path_), "my notes");
}

TEST(AuditMark, KeepsASessionThatWasOpenedAfterAnothersRestarts) {
  const Scratch folder;
  audit::LogFile log(folder.path("log"));
  for (const char* event : {"session_start", "session_restart", "session_restart"}) {
    ASSERT_TRUE(log.append({{"event", event}, {"session", "first"}}));
  }
  ASSERT_TRUE(log.append({{"event", "session_start"}, {"session", "second"}}));
  ASSERT_TRUE(log.append({{"event", "file"}}));
  std::string marks;
  for (const auto& file : std::filesystem::directory_iterator(folder.path(""))) {
    if (file.path().filename().native().starts_with(".log.writer-")) marks += contents(file.path());
  }
  EXPECT_THAT(marks, HasSubstr("session second"));
}

}  // namespace
}  // namespace mayfly::audit
