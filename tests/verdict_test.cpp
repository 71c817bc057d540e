// A run's status, from what the host saw of its end.

#include "runner/verdict.hpp"

#include "support.hpp"

namespace mayfly {
namespace {

Status status_of(const Ending& ending, MemoryKill killed = MemoryKill::no,
                 std::optional<std::int64_t> memory_limit = std::nullopt) {
  Result result;
  give_verdict(ending, killed, memory_limit, result);
  return result.status;
}

TEST(Verdict, TheFirstStatusThatAppliesWins) {
  Ending ending{
      .compiling = true, .timed_out = true, .flooded = true, .exit = wire::Exit{.code = 1}};
  EXPECT_EQ(status_of(ending, MemoryKill::yes), Status::memory_limit);
  EXPECT_EQ(status_of(ending), Status::output_limit);
  ending.flooded = false;
  EXPECT_EQ(status_of(ending), Status::timeout);
  ending.timed_out = false;
  EXPECT_EQ(status_of(ending), Status::compile_error);
  EXPECT_EQ(status_of({}), Status::error);
  EXPECT_EQ(status_of({.exit = wire::Exit{}}), Status::ok);
}

TEST(Verdict, ARequestsMemoryLimitHoldsForTheProgramAndNotForItsCompiler) {
  Ending ending{.exit = wire::Exit{.code = 1, .peak_memory = 100}};
  EXPECT_EQ(status_of(ending, MemoryKill::no, 99), Status::memory_limit);
  EXPECT_EQ(status_of(ending, MemoryKill::no, 100), Status::error);
  ending.compiling = true;
  EXPECT_EQ(status_of(ending, MemoryKill::no, 99), Status::compile_error);
}

TEST(Verdict, AProgramThatEndedNearItsMemoryLimitIsWaitedFor) {
  Limits limits;
  limits.memory = {100 * mib};
  Ending ending{.exit = wire::Exit{.code = 1, .peak_memory = 95 * mib}};
  EXPECT_EQ(oom_check_for(ending, limits, 0, 1s), OomCheck::query_and_wait);
  ending.interpreter_lives_on = true;
  EXPECT_EQ(oom_check_for(ending, limits, 10 * mib, 1s), OomCheck::query_and_wait);
  EXPECT_EQ(oom_check_for(ending, limits, 95 * mib, 1s), OomCheck::query);
}

TEST(Verdict, AnInterpreterThatFailedInACellIsWaitedForThoughItsPeakIsUnknown) {
  Limits limits;
  limits.memory = {100 * mib};
  Ending ending{.exit = wire::Exit{.code = 1}, .interpreter_died = true};
  EXPECT_EQ(oom_check_for(ending, limits, 0, 1s), OomCheck::query_and_wait);
  ending.exit = wire::Exit{};
  EXPECT_EQ(oom_check_for(ending, limits, 0, 1s), OomCheck::query);
}

TEST(Verdict, OnlyACleanRunTooBriefToFillTheMemorySparesTheEngineAQuestion) {
  Limits limits;
  limits.memory = {256 * mib};
  const Ending clean{.exit = wire::Exit{}};
  EXPECT_EQ(oom_check_for(clean, limits, 0, 5ms), OomCheck::cached);
  EXPECT_EQ(oom_check_for(clean, limits, 0, 1s), OomCheck::query);
  EXPECT_EQ(oom_check_for(clean, limits, 200 * mib, 5ms), OomCheck::query);
}

}  // namespace
}  // namespace mayfly
