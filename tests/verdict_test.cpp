// The pure parts of a run's end: the returned files and the verdict.

#include "runner/verdict.hpp"

#include "sandbox/returned_files.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

TEST(ReturnedFiles, RefusesWhatAnHonestSupervisorWouldNotSend) {
  Result result;
  ReturnedFiles files({10}, result);
  const auto open = [&](const std::string& path, wire::Number size) {
    return files.take({wire::Type::file, wire::encode(wire::FileHeader{path, size})});
  };
  for (const char* path : {"../a", "/a", "a/../b", "a//b", ""}) EXPECT_FALSE(open(path, 0)) << path;
  EXPECT_FALSE(open("a", 11));
  EXPECT_FALSE(open("a", -1));
  EXPECT_TRUE(open("a", 0));
  EXPECT_FALSE(open("a", 0));
  EXPECT_TRUE(open("b", 2));
  EXPECT_FALSE(files.take({wire::Type::file_data, "abc"}));
  EXPECT_EQ(result.files.size(), 1);
}

TEST(Verdict, TheFirstStatusThatAppliesWins) {
  const auto status = [](const Ending& ending, bool killed) {
    Result result;
    give_verdict(ending, killed ? MemoryKill::yes : MemoryKill::no, result);
    return result.status;
  };
  const wire::Exit failed{.code = 1};
  EXPECT_EQ(status({true, true, true, failed}, true), Status::memory_limit);
  EXPECT_EQ(status({true, true, true, failed}, false), Status::output_limit);
  EXPECT_EQ(status({true, true, false, failed}, false), Status::timeout);
  EXPECT_EQ(status({true, false, false, failed}, false), Status::compile_error);
  EXPECT_EQ(status({false, false, false, {}}, false), Status::error);
  EXPECT_EQ(status({false, false, false, wire::Exit{}}, false), Status::ok);
}

TEST(Verdict, AProgramThatEndedNearItsMemoryLimitIsWaitedFor) {
  Limits limits;
  limits.memory = {100 * mib};
  Ending ending{false, false, false, wire::Exit{.code = 1, .peak_memory = 95 * mib}};
  EXPECT_EQ(suspicion(ending, limits, 0, 1s), OomCheck::query_and_wait);
  ending.lives_on = true;
  EXPECT_EQ(suspicion(ending, limits, 0, 1s), OomCheck::query);
}

}  // namespace
}  // namespace mayfly
