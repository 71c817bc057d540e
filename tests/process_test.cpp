// The host's side of processes that run side by side, on the fake backend. The supervisor's side is
// tested in tests/engine/sandbox_test.cpp.

#include <csignal>
#include <future>
#include <thread>

#include "fakes/fake_backend.hpp"
#include "fakes/forgery.hpp"
#include "sandbox/backend_source.hpp"
#include "support.hpp"
#include "wait_for_exit.hpp"

namespace mayfly {
namespace {

class Processes : public testing::Test {
 protected:
  std::unique_ptr<Process> start(const std::string& script, std::string* output = nullptr) {
    const Command command{.program = wire::Spawn{.argv = {"script", script}},
                          .keeps_stdin_open = true};
    const auto keep = [output](Stream /*stream*/, std::string_view bytes) {
      if (output != nullptr) *output += bytes;
    };
    return sandbox->exec(command, {.on_output = keep}, {}).value();
  }

  const Policy policy;
  FakeHost host;
  FakeBackend backend{host, spec_of(policy)};
  std::unique_ptr<Sandbox> sandbox =
      BackendSource(backend, spec_of(policy)).acquire("bash", 0s, {}).value();
};

TEST_F(Processes, EachHasItsOwnStreamsOnItsOwnThread) {
  std::vector<std::jthread> threads;
  for (char letter = 'a'; letter < 'i'; ++letter) {
    threads.emplace_back([this, letter] {
      const std::string input(2 * wire::output_window, letter);
      std::string output;
      const auto cat = start("cat", &output);
      EXPECT_TRUE(cat->write(input, {}));
      cat->close_stdin();
      EXPECT_EQ(wait_for_exit(*cat).value().code, 0);
      EXPECT_TRUE(output == input);
    });
  }
}

TEST_F(Processes, OneThreadCanWriteWhileAnotherWaits) {
  std::string output;
  const auto cat = start("cat", &output);
  auto exit = std::async([&] { return wait_for_exit(*cat); });
  const std::string part(wire::stdin_window + 1, 'x');
  for (int count = 0; count < 10; ++count) ASSERT_TRUE(cat->write(part, {}));
  cat->close_stdin();
  EXPECT_TRUE(exit.get());
  EXPECT_EQ(output.size(), 10 * part.size());
}

TEST_F(Processes, AFloodThatNobodyReadsStopsAtItsWindowAndDelaysNoOther) {
  std::string flooded;
  const auto flood = start("flood", &flooded);
  std::string output;
  EXPECT_TRUE(wait_for_exit(*start("sleep 100\nout done", &output)));
  EXPECT_EQ(output, "done\n");
  flood->signal(SIGTERM);
  EXPECT_EQ(wait_for_exit(*flood).value().signal, SIGTERM);
  EXPECT_GT(flooded.size(), 0);
  EXPECT_LE(flooded.size(), 2 * wire::output_window);
}

TEST_F(Processes, OutputPastTheWindowBreaksTheProtocol) {
  std::string script;
  for (int count = 0; count < 17; ++count) {
    script += forged(wire::Type::out, std::string(wire::chunk_size, 'x'));
  }
  // It must outlast the forgery, which takes seconds on an emulated machine.
  const auto bystander = start("sleep 120000");
  const auto forger = start(script + "hang");
  EXPECT_EQ(error_code(wait_for_exit(*bystander)), "sandbox_lost");
}

TEST_F(Processes, TheLastFramesOfOneThatWasDroppedAreIgnored) {
  start("flood").reset();
  EXPECT_EQ(wait_for_exit(*start("exit 3")).value().code, 3);
}

TEST_F(Processes, EveryWaiterLearnsThatTheSandboxIsLost) {
  const auto first = start("hang");
  const auto second = start("hang");
  auto one = std::async([&] { return wait_for_exit(*first); });
  auto other = std::async([&] { return wait_for_exit(*second); });
  host.kill(sandbox->lease().id());
  EXPECT_EQ(error_code(one.get()), "sandbox_lost");
  EXPECT_EQ(error_code(other.get()), "sandbox_lost");
  EXPECT_EQ(error_code(sandbox->list("", 1, {})), "sandbox_lost");
}

TEST_F(Processes, StoppingTheThreadThatReadsHandsTheStreamToAnother) {
  const auto first = start("hang");
  const auto second = start("wait go\nexit 3");
  std::stop_source stop;
  auto reader = std::async([&] { return wait_for_exit(*first, stop.get_token()); });
  EXPECT_EQ(reader.wait_for(50ms), std::future_status::timeout);
  auto sleeper = std::async([&] { return wait_for_exit(*second); });
  EXPECT_EQ(sleeper.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(error_code(reader.get()), "cancelled");
  host.open_gate("go");
  EXPECT_EQ(sleeper.get().value().code, 3);
}

TEST_F(Processes, QueuedInputNeverWaitsForRoom) {
  const auto sleeper = start("hang");
  ASSERT_TRUE(sleeper->write(std::string(wire::stdin_window, 'x'), {}));
  auto queued = std::async([&] { sleeper->queue_input("more"); });
  EXPECT_EQ(queued.wait_for(5s), std::future_status::ready);
  sandbox->abandon();
}

TEST_F(Processes, AWriteThatIsNotReadCanBeCancelledAndFailsAfterTheEnd) {
  const auto sleeper = start("wait go");
  const std::string input(2 * wire::stdin_window, 'x');
  std::stop_source stop;
  auto write = std::async([&] { return sleeper->write(input, stop.get_token()); });
  EXPECT_EQ(write.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(error_code(write.get()), "cancelled");
  host.open_gate("go");
  EXPECT_EQ(error_code(sleeper->write(input, {})), "stdin_closed");
}

}  // namespace
}  // namespace mayfly
