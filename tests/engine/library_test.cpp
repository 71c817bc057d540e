#include <fcntl.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <mayfly/runner.hpp>
#include <set>
#include <thread>

namespace {

using namespace std::chrono_literals;

mayfly::Policy test_policy() {
  const char* path = std::getenv("MAYFLY_TEST_POLICY");
  return mayfly::Policy::load(path == nullptr ? "(set MAYFLY_TEST_POLICY)" : path).value();
}

std::set<int> descriptors(bool inheritable_only) {
  std::set<int> open;
  for (int fd = 0; fd < 1024; ++fd) {
    const int flags = fcntl(fd, F_GETFD);
    if (flags == 0 || (flags > 0 && !inheritable_only)) open.insert(fd);
  }
  return open;
}

TEST(Runner, ServesManyThreadsAndLeavesNothingOpen) {
  const std::set<int> before = descriptors(false);
  {
    mayfly::Runner runner(test_policy());
    std::vector<std::jthread> threads(12);
    for (std::size_t number = 0; number < threads.size(); ++number) {
      threads[number] = std::jthread([&runner, text = std::to_string(number)] {
        const auto result = runner.run({.code = "print(input(), end='')", .stdin_data = text});
        EXPECT_EQ(result ? result->stdout_data : result.error().message, text);
      });
    }
  }
  EXPECT_EQ(descriptors(false), before);
}

TEST(Runner, IsAGoodGuestWhileItRunsAndStopsWhenAsked) {
  const std::set<int> before = descriptors(true);
  mayfly::Runner runner(test_policy());
  std::stop_source stop;
  const auto on_output = [&](mayfly::Stream /*stream*/, std::string_view /*bytes*/) {
    EXPECT_EQ(descriptors(true), before);
    for (const int number : {SIGPIPE, SIGCHLD, SIGINT, SIGALRM}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << number;
    }
    stop.request_stop();
  };
  const auto result =
      runner.run({.code = "print(1)\nwhile True: pass"}, on_output, stop.get_token());
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code, "cancelled");
}

TEST(Runner, RemovesTheContainerWhenTheCallbackThrows) {
  mayfly::Runner runner(test_policy());
  const auto on_output = [](auto /*stream*/, auto /*bytes*/) { throw std::range_error("mine"); };
  EXPECT_THROW(std::ignore = runner.run({.code = "print(1)\nwhile True: pass"}, on_output),
               std::range_error);
}

TEST(Session, KeepsStateAndFilesAndEndsWithItsRunner) {
  std::optional<mayfly::Runner> runner(std::in_place, test_policy());
  mayfly::Session session = runner->open_session().value();
  const auto value = [&](const mayfly::Request& request) {
    return session.run(request).value().results.at(0).forms.at("text/plain");
  };
  ASSERT_TRUE(session.put_file({"/home/user/a/n", "41"}));
  EXPECT_EQ(
      value({.code = "n = int(open('n').read()); n", .context = "c", .directory = "/home/user/a"}),
      "41");
  EXPECT_EQ(value({.code = "n + 1", .context = "c"}), "42");
  session.forget("c");
  EXPECT_EQ(value({.code = "'n' in globals()", .context = "c"}), "False");

  ASSERT_TRUE(session.make_folder("/tmp/x/y"));
  EXPECT_EQ(session.make_folder("/tmp/x").error().code, "file_exists");
  ASSERT_TRUE(session.move_file("/home/user/a", "/home/user/b/c"));
  EXPECT_EQ(session.list_files("/home/user", 1).value().at(0).path, "/home/user/b");
  EXPECT_EQ(session.get_file("/home/user/b/c/n").value(), "41");
  ASSERT_TRUE(session.remove_file("/home/user/b"));
  EXPECT_EQ(session.list_files("/home/user/b", 0).error().code, "file_not_found");
  EXPECT_EQ(session.put_file({"/etc/x", ""}).error().code, "file_refused");

  runner.reset();
  EXPECT_FALSE(session.alive());
  EXPECT_EQ(session.run({.code = "1"}).error().code, "session_ended");
}

TEST(Session, ContextsGetItsVariablesOnceAndCanBeForgotten) {
  mayfly::Runner runner(test_policy());
  mayfly::Session session =
      runner.open_session({.language = "javascript", .env = {{"A", "1"}}}).value();
  const auto printed = [&](const std::string& language, const std::string& code) {
    const mayfly::Request request{
        .code = code, .language = language, .context = "c", .directory = "/tmp"};
    const mayfly::Result result = session.run(request).value();
    return result.stdout_data + result.stderr_data;
  };
  const std::string javascript = "console.log(process.env.A++, process.cwd())";
  const std::string bash = "echo $((A++)) $PWD";
  for (const char* expected : {"1 /tmp\n", "2 /tmp\n"}) {
    EXPECT_EQ(printed("javascript", javascript), expected);
    EXPECT_EQ(printed("bash", bash), expected);
  }
  session.forget("c");
  EXPECT_EQ(printed("javascript", javascript), "1 /tmp\n");
  EXPECT_EQ(printed("bash", bash), "1 /tmp\n");
}

TEST(Runner, CallsATool) {
  mayfly::Runner runner(test_policy());
  const auto wrap = [](const mayfly::ToolCall& call) -> mayfly::Expected<std::string> {
    return "[" + call.arguments + "]";
  };
  const mayfly::Request request{.code = "print(tools.wrap(a=1))", .tools = {{"wrap", "", wrap}}};
  EXPECT_EQ(runner.run(request).value().stdout_data, "[{'a': 1}]\n");
}

TEST(Session, CloseEndsARunThatWouldNotStop) {
  mayfly::Runner runner(test_policy());
  mayfly::Session session = runner.open_session().value();
  const auto on_output = [&](mayfly::Stream /*stream*/, std::string_view /*bytes*/) {
    EXPECT_EQ(session.run({.code = "1"}).error().code, "session_busy");
    session.close();
  };
  EXPECT_EQ(session.run({.code = "print(1, end='')\nwhile True: pass"}, on_output).error().code,
            "session_ended");
}

}  // namespace
