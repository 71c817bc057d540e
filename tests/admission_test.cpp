// Keys, rates and the queue.

#include <thread>

#include "service/key_edits.hpp"
#include "service/key_ring.hpp"
#include "service/queue.hpp"
#include "service/rate_limiter.hpp"
#include "support.hpp"

namespace mayfly::service {
namespace {

TEST(Keys, TheSampleOfVersion1Opens) {
  KeyRing ring(SAMPLES "/keys-v1.json");
  EXPECT_THAT(ring.find_by_secret("sample").value().value().policies, ElementsAre("strict"));
  EXPECT_FALSE(ring.find_by_secret("sampl").value());
}

TEST(Keys, NoneIsLostWhenManyAreAddedAtOnce) {
  const Scratch folder;
  const std::string path = folder.path("keys");
  {
    std::array<std::jthread, 8> adders;
    for (auto& adder : adders)
      adder = std::jthread([&] { EXPECT_TRUE(add_key(path, random_hex(8), {})); });
  }
  EXPECT_EQ(read_keys(path)->size(), 8);
}

TEST(Keys, AFileThatCannotBeReadIsNotOverwritten) {
  const Scratch folder;
  const std::string path = folder.write("keys", R"({"version": 3, "keys": []})");
  EXPECT_THAT(problem(add_key(path, "app", {})), HasSubstr("version 1"));
  EXPECT_THAT(contents(path), HasSubstr("3"));
}

TEST(RateLimiter, RefillsEvenlyAndDoesNotCountRefusals) {
  RateLimiter limiter(parse_rate("2/min"), std::nullopt);
  const Deadline start = Clock::now();
  const auto wait_at = [&](auto time) { return limiter.admit("key", "user", start + time); };
  EXPECT_EQ(wait_at(0s) + wait_at(0s), 0s);
  EXPECT_EQ(wait_at(0s), 30s);
  EXPECT_EQ(wait_at(29s), 1s);
  EXPECT_EQ(wait_at(30s), 0s);
  EXPECT_EQ(wait_at(30s), 30s);
}

TEST(RateLimiter, InventedNamesMeetTheCeilingInBoundedMemory) {
  RateLimiter limiter(parse_rate("1/h"), parse_rate("25000/h"));
  const Deadline now = Clock::now();
  int admitted = 0;
  for (int name = 0; name < 30'000; ++name)
    admitted += limiter.admit("key", std::to_string(name), now) == 0s ? 1 : 0;
  EXPECT_EQ(admitted, 25'000);
  EXPECT_EQ(limiter.users(), RateLimiter::max_users);
}

// Lines up one-letter callers behind a running "a", then tells in which order they ran. A refused
// one is in capitals.
std::string order_of(const std::string& callers, std::size_t places, bool as_keys) {
  Queue queue({.running = 1, .waiting = places, .wait = 10s});
  std::mutex mutex;
  std::string order;
  const auto enter = [&](char name) {
    const std::string text(1, name);
    return queue.enter({.key = as_keys ? text : "key", .end_user = as_keys ? "" : text}, {});
  };
  auto first = enter('a');
  std::vector<std::jthread> threads;
  for (const char name : callers) {
    threads.emplace_back([&, name] {
      const auto slot = enter(name);
      const std::lock_guard lock(mutex);
      order += slot ? name : static_cast<char>(std::toupper(name));
    });
    for (bool lined_up = false; !lined_up; std::this_thread::yield()) {
      const std::lock_guard lock(mutex);
      lined_up = queue.waiting() + order.size() == threads.size();
    }
  }
  first->release();
  threads.clear();
  return order;
}

TEST(Queue, CallersTakeTurnsAndTheGreediestGivesWay) {
  for (const bool as_keys : {true, false}) {
    EXPECT_EQ(order_of("aaabbc", 9, as_keys), "bcabaa");
    EXPECT_EQ(order_of("aaaab", 3, as_keys), "AAbaa");
  }
}

}  // namespace
}  // namespace mayfly::service
