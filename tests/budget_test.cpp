// The byte budget, and the clock of a transfer.

#include "service/budget.hpp"

#include "http/transfer_clock.hpp"
#include "support.hpp"

namespace mayfly::service {
namespace {

Budget budget_of(std::int64_t capacity, Budget::Sharing sharing = Budget::Sharing::between_keys) {
  return {capacity, sharing, [] {}};
}

TEST(Budget, OneCallerMayUseAllOfItAndHalfForBodies) {
  Budget budget = budget_of(800, Budget::Sharing::one_caller);
  Budget::Account first(budget, "");
  Budget::Account second(budget, "");
  EXPECT_TRUE(first.try_add_body(200));
  EXPECT_TRUE(second.try_add_body(200));
  EXPECT_FALSE(second.try_add_body(1));
  EXPECT_TRUE(first.try_reserve_reply(200));
  EXPECT_TRUE(second.try_reserve_reply(200));
  EXPECT_FALSE(second.has_room_for_reply(1));
}

TEST(Budget, AKeyLeavesAQuarterForTheOthers) {
  Budget budget = budget_of(Budget::capacity_for_share(600));
  Budget::Account first(budget, "ann");
  Budget::Account second(budget, "ann");
  EXPECT_TRUE(first.try_add_body(150));
  EXPECT_TRUE(second.try_add_body(150));
  EXPECT_FALSE(second.try_add_body(1));
  EXPECT_TRUE(first.try_reserve_reply(150));
  EXPECT_TRUE(second.try_reserve_reply(150));
  EXPECT_FALSE(second.try_reserve_reply(1));

  Budget::Account other(budget, "bob");
  EXPECT_TRUE(other.try_add_body(100));
  EXPECT_TRUE(other.try_reserve_reply(100));
  EXPECT_FALSE(other.try_reserve_reply(1));
}

TEST(Budget, AKeysFirstBodyAndFirstReplyNeedOnlyFit) {
  Budget budget = budget_of(800);
  Budget::Account account(budget, "ann");
  EXPECT_TRUE(account.try_add_body(400));
  EXPECT_TRUE(account.try_reserve_reply(9000));
  EXPECT_EQ(budget.used(), 800);
}

TEST(Budget, AReplyBeyondItsReservationCountsOnlyAgainstItsOwnKey) {
  Budget budget = budget_of(800);
  Budget::Account large(budget, "ann");
  ASSERT_TRUE(large.try_reserve_reply(100));
  large.hold_reply(5000);
  EXPECT_EQ(budget.used(), 5000);
  EXPECT_FALSE(Budget::Account(budget, "ann").has_room_for_reply(1));
  EXPECT_TRUE(Budget::Account(budget, "bob").has_room_for_reply(400));
}

TEST(Budget, AnAccountGivesEverythingBackAndSaysSo) {
  int releases = 0;
  Budget budget(800, Budget::Sharing::between_keys, [&] { ++releases; });
  {
    Budget::Account account(budget, "ann");
    ASSERT_TRUE(account.try_add_body(10) && account.try_reserve_reply(100));
    account.hold_reply(30);
    EXPECT_EQ(budget.used(), 30);
  }
  EXPECT_EQ(budget.used(), 0);
  EXPECT_EQ(releases, 2);
}

TEST(TransferClock, EarnsASecondFor64KiBAndSavesUpOnlySoMuch) {
  const Deadline start = Clock::now();
  http::TransferClock clock(5s, 15s, start);
  clock.count(128 * kib, start + 1s);
  EXPECT_EQ(clock.deadline(), start + 7s);
  clock.count(30 * mib, start + 2s);
  EXPECT_EQ(clock.deadline(), start + 17s);
  // A trickle earns next to nothing.
  clock.count(1, start + 16s);
  EXPECT_LT(clock.deadline(), start + 18s);
}

}  // namespace
}  // namespace mayfly::service
