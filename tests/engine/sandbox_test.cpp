// A Sandbox's steps, with the real supervisor. integration/test_library.py runs this on each
// backend.

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>

#include "backend/engines.hpp"
#include "sandbox/backend_source.hpp"
#include "wait_for_exit.hpp"

namespace mayfly {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

RunnerOptions test_options() {
  const std::map<std::string, EngineKind> kinds{{"", EngineKind::docker},
                                                {"docker", EngineKind::docker},
                                                {"containerd", EngineKind::containerd},
                                                {"oci", EngineKind::oci}};
  return {.engine = kinds.at(variable("MAYFLY_ENGINE"))};
}

class RealSandbox : public testing::Test {
 protected:
  void SetUp() override {
    auto started = source.acquire("bash", 0s, {});
    ASSERT_TRUE(started) << started.error().message;
    sandbox = std::move(*started);
    // Whatever hangs, the test ends.
    sandbox->expire_within(180s);
  }

  std::unique_ptr<Process> start(const std::string& script, OutputCallback on_output = {}) {
    const Command command{.program = wire::Spawn{.argv = {"bash", "-c", script}},
                          .keeps_stdin_open = true};
    return sandbox->exec(command, {.on_output = std::move(on_output)}, {}).value();
  }

  static OutputCallback append_to(std::string& text) {
    return [&text](Stream /*stream*/, std::string_view bytes) { text += bytes; };
  }

  std::string output_of(const std::string& script) {
    std::string output;
    EXPECT_TRUE(wait_for_exit(*start(script, append_to(output))));
    return output;
  }

  // Writes a line to one process, and waits until another has printed it.
  static void pass_line(Process& from, Process& to, const std::string& printed,
                        const std::string& line) {
    ASSERT_TRUE(from.write(line, {}));
    while (!printed.ends_with(line)) {
      ASSERT_FALSE(to.has_ended()) << printed;
      ASSERT_EQ(to.advance({}), WaitEnd::satisfied);
    }
  }

  const Policy policy = Policy::load(variable("MAYFLY_TEST_POLICY")).value();
  const std::unique_ptr<Backend> backend = make_backend(spec_of(policy), test_options());
  BackendSource source{*backend, spec_of(policy)};
  std::unique_ptr<Sandbox> sandbox;
};

TEST_F(RealSandbox, TwoProcessesExchangeDataWhileAThirdFloodsAndKillingOneLeavesTheOthers) {
  ASSERT_EQ(output_of("mkfifo there back"), "");
  std::atomic<std::size_t> flooded = 0;
  const auto flood = start(
      "exec yes", [&](Stream /*stream*/, std::string_view bytes) { flooded += bytes.size(); });
  auto flood_exit = std::async([&] { return wait_for_exit(*flood); });
  // Nobody reads this one's output at all.
  const auto unread_flood = start("exec yes");

  // The first sends each line of its stdin to the second, and prints the answer.
  std::string answers;
  const auto asker = start(
      "exec 3>there 4<back; while read -r line; do echo $line >&3; read -r a <&4; echo $a; done",
      append_to(answers));
  std::string questions;
  const auto answerer = start(
      "exec 3<there 4>back; while read -r line <&3; do echo $line; echo \"re $line\" >&4; done",
      append_to(questions));

  int rounds = 0;
  while (rounds < 20 || flooded < 4 * wire::output_window) {
    ASSERT_NO_FATAL_FAILURE(pass_line(*asker, *asker, answers, std::to_string(++rounds) + "\n"));
  }
  EXPECT_TRUE(answers.starts_with("re 1\nre 2\n")) << answers;

  flood->signal(SIGKILL);
  EXPECT_EQ(flood_exit.get().value().signal, SIGKILL);
  ASSERT_NO_FATAL_FAILURE(pass_line(*asker, *asker, answers, "after the kill\n"));
  EXPECT_FALSE(unread_flood->has_ended());

  asker->close_stdin();
  EXPECT_EQ(wait_for_exit(*asker).value().signal, 0);
  EXPECT_EQ(wait_for_exit(*answerer).value().signal, 0);
  EXPECT_TRUE(questions.ends_with(std::to_string(rounds) + "\nafter the kill\n")) << questions;
  unread_flood->signal(SIGTERM);
  EXPECT_EQ(wait_for_exit(*unread_flood).value().signal, SIGTERM);
}

TEST_F(RealSandbox, OutputThatIsHeldBackAtTheExitIsNotLost) {
  // This is a little more than the window, so the rest is in the pipe when the process ends.
  const std::size_t size = wire::output_window + 1000;
  std::string output;
  const auto writer =
      start("head -c " + std::to_string(size) + " /dev/zero; touch written", append_to(output));
  EXPECT_EQ(output_of("for n in {1..50}; do [ -e written ] && break; sleep 0.1; done"), "");
  EXPECT_FALSE(writer->has_ended());
  EXPECT_EQ(wait_for_exit(*writer).value().code, 0);
  EXPECT_EQ(output.size(), size);
}

TEST_F(RealSandbox, DroppingAProcessKillsItsGroupAndAClosedStdinFailsAWrite) {
  std::string printed;
  auto parent = start("sleep 100 & echo $! >child; cat", append_to(printed));
  ASSERT_NO_FATAL_FAILURE(pass_line(*parent, *parent, printed, "ready\n"));
  parent.reset();
  EXPECT_EQ(output_of("while kill -0 $(<child) 2>&-; do sleep 0.05; done; echo gone"), "gone\n");

  const auto deaf = start("exec sleep 100 <&-");
  EXPECT_EQ(deaf->write(std::string(2 * wire::stdin_window, 'x'), {}).error().code, "stdin_closed");
  const Command missing{.program = wire::Spawn{.argv = {"no-such-program"}}};
  EXPECT_EQ(wait_for_exit(*sandbox->exec(missing, {}, {}).value()).error().code, "program_missing");
  EXPECT_FALSE(deaf->has_ended());
}

TEST_F(RealSandbox, ResetKillsEveryProcessAndRestoresTheFiles) {
  const std::vector<Upload> files{
      {.path = "in/run", .content = "echo ran", .mode = S_IFREG | 0750}};
  ASSERT_TRUE(sandbox->put(files, {}));
  ASSERT_EQ(output_of("mkdir empty; ln -s in/run link"), "");
  const std::string describe =
      "find /workspace /tmp /home/user /dev/shm -mindepth 1 -printf '%p %y %m %l\\n' | sort; "
      "./link";
  const std::string before = output_of(describe);
  ASSERT_TRUE(before.ends_with("/workspace/link l 777 in/run\nran\n")) << before;
  const Snapshot snapshot = sandbox->snapshot({mib}, {}).value();

  const auto sleeper = start("exec sleep 100");
  const std::string daemon = output_of(
      "setsid sleep 100 & echo -n $!; echo changed >in/run; rm link; mkdir -p a/b; mkfifo a/b/c; "
      "touch /tmp/t /dev/shm/s /home/user/h; chmod 0 a/b a /home/user");
  EXPECT_EQ(sandbox->snapshot({mib}, {}).error().code, "request_too_large");

  ASSERT_TRUE(sandbox->reset({}));
  ASSERT_TRUE(sandbox->put(snapshot.uploads(), {}));
  EXPECT_EQ(wait_for_exit(*sleeper).value().signal, SIGKILL);
  EXPECT_EQ(output_of("kill -0 " + daemon + " 2>&- || echo gone"), "gone\n");
  EXPECT_EQ(output_of(describe), before);
}

TEST_F(RealSandbox, CollectGivesAFolderWithinItsLimit) {
  ASSERT_EQ(output_of("mkdir -p /tmp/o/d; echo a >/tmp/o/d/small; seq 1000 >/tmp/o/large"), "");
  const CollectedFiles collected = sandbox->collect({"/tmp/o", {100}}, {}).value();
  ASSERT_EQ(collected.files.size(), 2);
  EXPECT_TRUE(S_ISDIR(collected.files[0].mode));
  EXPECT_EQ(collected.files[1].path, "d/small");
  EXPECT_EQ(collected.files[1].content, "a\n");
  EXPECT_EQ(collected.omitted.at(0).path, "large");
  EXPECT_EQ(sandbox->collect({"/proc/1", {mib}}, {}).error().code, "file_refused");
}

}  // namespace
}  // namespace mayfly
