// Single runs, from the request to the verdict, on the fake backend.

#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/fd.hpp"
#include "base/write_all.hpp"
#include "fakes/fake_backend.hpp"
#include "fakes/forgery.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::IsEmpty;
using wire::Type;

class SingleRun : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(host.state().live_sandboxes, IsEmpty()); }

  Result result_of(const Request& request) { return runner.run(request).value(); }
  std::string error_of(const Request& request) { return error_code(runner.run(request)); }

  FakeHost host;
  Runner runner = fake_runner(host, policy_of("limits: {output: 2MiB, files: 1KiB}"));
};

TEST_F(SingleRun, ReturnsTheStreamsTheExitCodeAndTheChangedFiles) {
  const Result result =
      result_of({.code = "cat\nerr oh\nwrite new x\nfill big 2000\nremove gone\nexit 3",
                 .stdin_data = "hi",
                 .files = {{"kept", "k"}, {"gone", "g"}}});
  EXPECT_EQ(result.status, Status::error);
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.stdout_data, "hi");
  EXPECT_EQ(result.stderr_data, "oh\n");
  ASSERT_EQ(result.files.size(), 1);
  EXPECT_EQ(result.files[0].path, "new");
  EXPECT_EQ(result.files_omitted.at(0).reason, "too_large");
  EXPECT_THAT(result.files_removed, ElementsAre("gone"));
  EXPECT_THAT(host.state().clean_exits, ElementsAre(result.sandbox_id));
}

TEST_F(SingleRun, PassesArgumentsAndVariablesToAnInterpreterThatWaitsAndToOneThatDoesNot) {
  EXPECT_THAT(result_of({.code = "args", .args = {"a"}}).stdout_data, HasSubstr("main.py a\n"));
  EXPECT_EQ(result_of({.code = "env A", .env = {{"A", "1"}}}).stdout_data, "1\n");
  EXPECT_THAT(result_of({.code = "args", .language = "bash", .args = {"a"}}).stdout_data,
              HasSubstr("main.sh a\n"));
}

TEST_F(SingleRun, MovesMoreInputAndOutputThanTheirWindowsHold) {
  const std::string input(wire::output_window + wire::stdin_window, 'x');
  EXPECT_EQ(result_of({.code = "cat", .stdin_data = input}).stdout_data, input);
}

TEST_F(SingleRun, ReadsADescriptorAfterTheGivenInput) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Fd read_end(ends[0]);
  const std::string piped(2 * wire::stdin_window, 'p');
  const std::jthread writer([&] { write_all(Fd(ends[1]).get(), piped); });
  EXPECT_EQ(result_of({.code = "cat", .stdin_data = "first", .stdin_fd = ends[0]}).stdout_data,
            "first" + piped);
}

TEST_F(SingleRun, ATimeoutKeepsTheOutputAndTheFiles) {
  const Result result = result_of({.code = "out so far\nwrite a b\nsleep 60000", .timeout = 300ms});
  EXPECT_EQ(result.status, Status::timeout);
  EXPECT_EQ(result.exit_code, std::nullopt);
  EXPECT_EQ(result.stdout_data, "so far\n");
  EXPECT_EQ(result.files.size(), 1);
}

TEST_F(SingleRun, ASupervisorThatDoesNotKillIsGivenUp) {
  EXPECT_EQ(result_of({.code = "hang", .timeout = 50ms}).status, Status::timeout);
  EXPECT_THAT(host.state().clean_exits, IsEmpty());
}

TEST_F(SingleRun, AFloodIsCutAtTheLimit) {
  std::size_t streamed = 0;
  const auto count = [&](Stream /*stream*/, std::string_view bytes) { streamed += bytes.size(); };
  const Result result = runner.run({.code = "flood"}, count).value();
  EXPECT_EQ(result.status, Status::output_limit);
  EXPECT_EQ(result.stdout_data.size(), 2 * mib);
  EXPECT_EQ(streamed, 2 * mib);
}

TEST_F(SingleRun, TheRequestsOwnLimitsDecideTheStatus) {
  EXPECT_EQ(result_of({.code = "spin", .cpu_time = 100ms}).status, Status::timeout);
  EXPECT_EQ(result_of({.code = "cpu 101", .cpu_time = 100ms}).status, Status::timeout);
  EXPECT_EQ(result_of({.code = "cpu 100", .cpu_time = 100ms}).status, Status::ok);
  EXPECT_EQ(result_of({.code = "peak 40000001", .memory_bytes = 40'000'000}).status,
            Status::memory_limit);
}

TEST_F(SingleRun, OnlyTheEngineCanSayThatADeathWasForMemory) {
  EXPECT_EQ(result_of({.code = "oom"}).status, Status::memory_limit);
  const Result died = result_of({.code = "die"});
  EXPECT_EQ(died.status, Status::error);
  EXPECT_EQ(died.signal, SIGKILL);
  EXPECT_THAT(died.warnings, ElementsAre(HasSubstr("tampered")));
}

TEST_F(SingleRun, ACompilersOutputIsTheResultsOnlyIfItFails) {
  const Result warned = result_of({.code = "compile-warning hm\nout ran", .language = "c"});
  EXPECT_EQ(warned.compile_output, "hm\n");
  EXPECT_EQ(warned.stdout_data + warned.stderr_data, "ran\n");
  const Result failed = result_of({.code = "compile-error no\nout ran", .language = "c"});
  EXPECT_EQ(failed.status, Status::compile_error);
  EXPECT_TRUE(failed.stopped_compiling);
  EXPECT_EQ(failed.stdout_data + failed.stderr_data, "no\n");
}

TEST_F(SingleRun, PythonsReportsBecomeResultsAndAnException) {
  const Result result = result_of({.code = "display text/html <b>\nraise KeyError k"});
  EXPECT_EQ(result.results.at(0).forms.at("text/html"), "<b>");
  EXPECT_EQ(result.exception.value().name, "KeyError");
}

TEST_F(SingleRun, AStopRequestCancelsIt) {
  std::stop_source stop;
  const auto on_output = [&](Stream /*stream*/, std::string_view /*bytes*/) {
    stop.request_stop();
  };
  EXPECT_EQ(error_code(runner.run({.code = "out a\nhang"}, on_output, stop.get_token())),
            "cancelled");
}

TEST_F(SingleRun, ACallbackThatThrowsLeavesNoSandbox) {
  const auto on_output = [](Stream /*stream*/, std::string_view /*bytes*/) {
    throw std::range_error("mine");
  };
  EXPECT_THROW(std::ignore = runner.run({.code = "out a\nhang"}, on_output), std::range_error);
}

TEST_F(SingleRun, ACallbackThatThrowsStillEndsTheRunInTheLog) {
  const Scratch folder;
  Runner logged = fake_runner(host, policy_of(""), {.audit_file = folder.path("audit.log")});
  const auto on_output = [](Stream /*stream*/, std::string_view /*bytes*/) {
    throw std::range_error("mine");
  };
  EXPECT_THROW(std::ignore = logged.run({.code = "out a"}, on_output), std::range_error);
  EXPECT_THAT(contents(folder.path("audit.log")), HasSubstr(R"("event":"error")"));
}

TEST_F(SingleRun, AFailedLaunchIsNotTriedAgain) {
  host.change([](FakeState& state) { state.launch_errors = {{"engine_error", "no", "", true}}; });
  EXPECT_EQ(error_of({.code = "out a"}), "engine_error");
  EXPECT_THAT(host.state().launches, IsEmpty());
}

TEST_F(SingleRun, ALooseSandboxGetsNoCode) {
  host.change([](FakeState& state) {
    state.edit_hello = [](wire::Hello& hello) { hello.interfaces.emplace_back("eth0"); };
  });
  EXPECT_EQ(error_of({.code = "out a"}), "sandbox_too_loose");
  EXPECT_THAT(host.state().runs, IsEmpty());
}

TEST_F(SingleRun, AHostWithNoQuickLoopbackIsAskedOnlyOnce) {
  host.change([](FakeState& state) {
    state.edit_hello = [](wire::Hello& hello) { hello.localhost = false; };
  });
  EXPECT_EQ(result_of({.code = "out a"}).status, Status::ok);
  EXPECT_EQ(result_of({.code = "out a"}).status, Status::ok);
  std::vector<bool> engine_loopbacks;
  for (const FakeLaunch& launch : host.state().launches) {
    engine_loopbacks.push_back(launch.spec.runtime.engine_loopback);
  }
  EXPECT_THAT(engine_loopbacks, ElementsAre(false, true, true));
}

TEST_F(SingleRun, WhatFailsBeforeTheCodeStartsIsMayflysError) {
  host.change([](FakeState& state) { state.missing_programs = {"python3", "gcc"}; });
  EXPECT_EQ(error_of({.code = "out a"}), "program_missing");
  EXPECT_EQ(error_of({.code = "out a", .language = "c"}), "program_missing");
  host.change([](FakeState& state) { state.dies_on_upload = true; });
  const Error died = runner.run({.code = "out a", .language = "bash"}).error();
  EXPECT_EQ(died.code, "start_failed");
  EXPECT_TRUE(died.retryable);
}

TEST_F(SingleRun, AFrameThatBreaksTheProtocolIsTheGuestsError) {
  const std::string oversized = forged(Type::out, std::string(wire::chunk_size + 1, 'x'));
  for (const std::string& forgery :
       {forged(Type::fault, wire::encode(wire::Fault{true, "x", ENOENT})),
        forged(Type::input_taken, wire::encode(wire::Count{1})),
        forged(Type::exit, wire::encode(wire::Exit{.code = 256})), forged(Type::hello, ""),
        forged(Type::spawn, ""), forged(Type::tunnel_open, ""), oversized,
        forged(Type::exit, wire::encode(wire::Exit{})) +
            forged(Type::file, wire::encode(wire::FileHeader{"../a"}))}) {
    const Result result = result_of({.code = "out so far\n" + forgery + "hang"});
    EXPECT_EQ(result.status, Status::error) << forgery.substr(0, 40);
    EXPECT_EQ(result.signal, SIGKILL);
    EXPECT_EQ(result.stdout_data, "so far\n");
    EXPECT_THAT(result.files, IsEmpty());
  }
}

}  // namespace
}  // namespace mayfly
