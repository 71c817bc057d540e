// Containers over the fake backend: their lives, limits, execs and files. The command `script` runs
// its arguments as the lines of a fake process's script.

#include <sys/stat.h>

#include <future>

#include "base/text.hpp"
#include "container/engine.hpp"
#include "fakes/fake_backend.hpp"
#include "support.hpp"

namespace mayfly::container {
namespace {

using Script = std::vector<std::string>;

class Containers : public testing::Test {
 protected:
  void start_engine(const std::string& yaml = "") {
    policy = policy_of("docker: {images: [app]}\n" + yaml);
    host.change([](FakeState& state) {
      state.images = {{.id = "sha256:" + std::string(64, 'a'),
                       .names = {"app:latest", "secret:1"},
                       .entrypoint = {"script"},
                       .command = {"out from the image"}},
                      {.id = "sha256:" + std::string(64, 'b'), .names = {"secret:2"}}};
    });
    std::vector<Runner> runners;
    runners.push_back(
        fake_runner(host, policy, {.pool_size = pool_size, .audit_file = audit_path}));
    service.emplace(std::move(runners), options);
    engine.emplace(*service, "test", limits);
    caller = service->caller_for(key_of(ann), {});
  }

  Config config_of(Script script) const {
    const PolicySpec& spec = spec_of(policy);
    return {.image = "app",
            .process = {.command = std::move(script)},
            .memory = spec.limits.memory,
            .nano_cpus = spec.limits.nano_cpus,
            .processes = spec.limits.processes,
            .shm = spec.filesystem.shm};
  }
  Expected<ContainerPtr> try_create(Config config, const std::string& name = "") {
    return engine->create(engine->context(), *caller, ann, name, std::move(config));
  }
  ContainerPtr create(Script script) { return try_create(config_of(std::move(script))).value(); }
  ContainerPtr started(Script script) {
    ContainerPtr container = create(std::move(script));
    EXPECT_EQ(container->start(*caller), true);
    return container;
  }
  static ContainerStatus wait_for(const ContainerPtr& container) {
    return container->wait(WaitCondition::not_running, container->status().exits, {}).value();
  }
  static std::string read_all(Streams& streams) {
    OutputLog::Position position;
    std::string text;
    while (const auto piece = streams.output().read(position, Clock::now() + 10s)) {
      text += piece->bytes;
    }
    return text;
  }
  static Expected<std::string> create_exec(const ContainerPtr& container, Script script) {
    script.insert(script.begin(), "script");
    return container->create_exec({.command = std::move(script)});
  }
  // Gives the exec's output and its exit code.
  std::pair<std::string, int> exec(const ContainerPtr& container, Script script) {
    const std::string id = create_exec(container, std::move(script)).value();
    const std::string output = read_all(*container->start_exec(id, *caller).value());
    return {output, container->execs().status(id).value().exit_code.value()};
  }
  bool has_no_sandbox() {
    return host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); });
  }
  static bool eventually(const std::function<bool()>& condition) {
    const Deadline deadline = Clock::now() + 10s;
    while (!condition() && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
    return condition();
  }

  const Peer ann{.uid = 1000, .gid = 1000};
  Scratch scratch;
  std::string audit_path = scratch.path("audit.log");
  std::size_t pool_size = 0;
  service::ServiceOptions options;
  EngineLimits limits;
  FakeHost host;
  Policy policy;
  std::optional<service::Service> service;
  std::unique_ptr<service::Caller> caller;
  std::optional<Engine> engine;
};

TEST_F(Containers, KeepsItsLogItsExitCodeAndItsFilesAfterItsSandboxHasGone) {
  start_engine();
  const ContainerPtr container = started({"out a", "write /tmp/f kept", "exit 3"});
  EXPECT_EQ(wait_for(container).exit_code, 3);
  EXPECT_TRUE(has_no_sandbox());
  EXPECT_EQ(read_all(*container->latest_streams()), "a\n");
  EXPECT_EQ(container->read("/tmp/f", *caller).value().front().content, "kept");
  EXPECT_EQ(error_code(container->read("/tmp/other", *caller)), "file_not_found");
}

TEST_F(Containers, TheImagesCommandAppliesUnlessTheClientSetsAnEntryPoint) {
  start_engine();
  EXPECT_EQ(read_all(*started({})->latest_streams()), "from the image\n");
  Config config = config_of({});
  config.entrypoint = Script{"other"};
  EXPECT_THAT(try_create(config).value()->blueprint().main.command, ElementsAre("other"));
  config.entrypoint = Script{};
  EXPECT_EQ(problem(try_create(config)), "no command specified");
}

TEST_F(Containers, OnlyAllowedImagesAndNamesAreKnown) {
  start_engine();
  Images images = engine->images();
  EXPECT_THAT(images.list({}).value().at(0).names, ElementsAre("app:latest"));
  EXPECT_EQ(images.list({})->size(), 1);
  EXPECT_THAT(images.find("aaaaaaaaaaaa", {}).value().names, ElementsAre("app:latest"));
  for (const std::string& other : Script{"secret:1", "sha256:" + std::string(64, 'b'), "bbbb"}) {
    EXPECT_EQ(error_code(images.find(other, {})), "forbidden") << other;
    EXPECT_EQ(error_code(images.pull(other, *caller)), "forbidden") << other;
  }
}

TEST_F(Containers, AWatchedOneIsKilledAtTheTimeoutAndASessionOnlyLosesItsExec) {
  start_engine("limits: {timeout: 50ms}");
  const ContainerPtr session = started({"wait never"});
  const std::string printed =
      "before\n"
      "mayfly: the process was killed because it passed the policy's limits.timeout of 50ms\n";
  EXPECT_EQ(exec(session, {"out before", "wait never"}), std::pair(printed, 137));
  session->mark_watched();

  const ContainerPtr run = started({"wait never"});
  run->mark_watched();
  const ContainerStatus status = wait_for(run);
  EXPECT_EQ(status.exit_code, 137);
  EXPECT_THAT(status.error, HasSubstr("limits.timeout"));
  EXPECT_EQ(exec(session, {"out alive"}).first, "alive\n");
}

TEST_F(Containers, ASessionGivesUpItsPlaceAmongTheRunsAndEndsWhenIdle) {
  options.max_running = 1;
  options.session.idle_timeout = 300ms;
  start_engine();
  const ContainerPtr session = started({"wait never"});
  EXPECT_EQ(exec(session, {"out a"}).second, 0);
  EXPECT_EQ(wait_for(started({"exit 4"})).exit_code, 4);
  EXPECT_THAT(wait_for(session).error, HasSubstr("idle"));
}

TEST_F(Containers, OneThatCannotBeASessionIsHeldToTheLimitsOfARun) {
  options.max_sessions_per_key = 0;
  start_engine("limits: {timeout: 50ms}");
  const ContainerPtr container = started({"wait never"});
  EXPECT_EQ(error_code(create_exec(container, {"out a"})), "too_many_sessions");
  ASSERT_TRUE(eventually([&] { return container->status().state == State::exited; }));
  EXPECT_THAT(container->status().error, HasSubstr("could not be a session"));
}

TEST_F(Containers, OneInAMicroVmCountsWithItsWholeMachine) {
  // Two such machines take 896MiB, and a session must leave room for a run.
  options.max_memory = 895 * mib;
  options.max_running = 4;
  options.max_waiting = 0;
  start_engine("runtime: firecracker");
  const ContainerPtr container = started({"wait never"});
  EXPECT_EQ(error_code(create({})->start(*caller)), "queue_full");
  EXPECT_EQ(error_code(create_exec(container, {"out a"})), "overloaded");
}

TEST_F(Containers, OutputPastTheLimitKillsIt) {
  start_engine("limits: {output: 1KiB}");
  const ContainerPtr container = started({"flood"});
  const ContainerStatus status = wait_for(container);
  EXPECT_EQ(status.exit_code, 137);
  EXPECT_THAT(status.error, HasSubstr("limits.output"));
  const OutputLog& output = container->latest_streams()->output();
  EXPECT_EQ(output.text(Stream::out).size(), 1024);
  EXPECT_THAT(output.text(Stream::err), HasSubstr("killed because it printed more"));
}

TEST_F(Containers, AKillForMemoryIsReported) {
  start_engine();
  const ContainerStatus status = wait_for(started({"oom"}));
  EXPECT_TRUE(status.out_of_memory);
  EXPECT_EQ(status.exit_code, 137);
  EXPECT_FALSE(wait_for(started({"die"})).out_of_memory);
}

TEST_F(Containers, InputThatComesBeforeTheStartIsHeld) {
  start_engine();
  Config config = config_of({"cat"});
  config.open_stdin = true;
  const ContainerPtr container = try_create(config).value();
  const std::shared_ptr<Streams> streams = container->streams_to_attach();
  const auto writer = std::async(std::launch::async, [&] {
    EXPECT_TRUE(streams->write_input("early\n", {}));
    streams->end_input();
  });
  ASSERT_EQ(container->start(*caller), true);
  EXPECT_EQ(read_all(*streams), "early\n");
  writer.wait();
}

TEST_F(Containers, FilesThatComeBeforeTheStartAreThereAtEachStart) {
  start_engine();
  const ContainerPtr container = create({"read /tmp/in"});
  const FileEntry file{.path = "in", .mode = S_IFREG | 0644, .content = "data"};
  ASSERT_EQ(problem(engine->write_files(*container, "/tmp", {file}, *caller)), "no error");
  EXPECT_THAT(problem(engine->write_files(*container, "/", {file}, *caller)),
              HasSubstr("read-only"));
  EXPECT_TRUE(host.state().launches.empty());
  for (int count = 0; count < 2; ++count) {
    ASSERT_EQ(container->start(*caller), true);
    EXPECT_THAT(read_all(*container->latest_streams()), HasSubstr("data"));
  }
}

TEST_F(Containers, AMissingProgramFailsTheStartAndIsToldInAnExecsStream) {
  start_engine();
  const ContainerPtr session = started({"wait never"});
  host.change([](FakeState& state) { state.missing_programs = {"script"}; });
  const auto [output, exit_code] = exec(session, {});
  EXPECT_THAT(output, HasSubstr("executable file not found"));
  EXPECT_EQ(exit_code, 126);

  Config config = config_of({});
  config.auto_remove = true;
  const ContainerPtr container = try_create(config).value();
  EXPECT_EQ(error_code(container->start(*caller)), "program_missing");
  EXPECT_EQ(container->wait(WaitCondition::removed, 0, {}).value().exit_code, 127);
}

TEST_F(Containers, ASupervisorThatIgnoresAKillLosesItsSandbox) {
  start_engine();
  const ContainerPtr container = started({"hang"});
  container->remove();
  EXPECT_EQ(container->status().exit_code, 137);
  EXPECT_TRUE(has_no_sandbox());
}

TEST_F(Containers, EachUserHasItsOwnNamesAndSeesNoOthers) {
  start_engine();
  const ContainerPtr anns = try_create(config_of({}), "one").value();
  EXPECT_EQ(error_code(try_create(config_of({}), "/one")), "conflict");
  const Peer bob{.uid = 1001, .gid = 1001};
  EXPECT_EQ(error_code(engine->find(bob.uid, anns->blueprint().id)), "no_such_container");
  EXPECT_FALSE(engine->events().next(bob.uid, 0, WallClock::now(), {}));
  EXPECT_EQ(engine->events().next(ann.uid, 0, WallClock::now(), {}).value().action, "create");
  const auto bobs = engine->create(engine->context(), *service->caller_for(key_of(bob), {}), bob,
                                   "one", config_of({}));
  EXPECT_EQ(engine->find(bob.uid, "one").value(), bobs.value());
  EXPECT_EQ(engine->find(ann.uid, anns->blueprint().id.substr(0, 12)).value(), anns);
}

TEST_F(Containers, WhatDoesNotRunIsBounded) {
  limits = {.never_started = 2, .ended = 1};
  start_engine();
  const ContainerPtr older = started({});
  wait_for(older);
  const ContainerPtr newer = started({});
  EXPECT_TRUE(eventually([&] { return older->status().state == State::removed; }));
  EXPECT_EQ(newer->status().state, State::exited);
  create({});
  create({});
  EXPECT_EQ(error_code(try_create(config_of({}))), "too_many_containers");
}

TEST_F(Containers, WhatDoesNotRunGoesAfterAWhile) {
  limits.keep_for = 100ms;
  start_engine();
  const ContainerPtr running = started({"wait never"});
  const ContainerPtr idle = create({});
  EXPECT_TRUE(eventually([&] { return idle->status().state == State::removed; }));
  EXPECT_EQ(running->status().state, State::running);
}

TEST_F(Containers, UnfinishedExecsAreBoundedAndFinishedOnesAreNot) {
  start_engine();
  const ContainerPtr container = started({"wait never"});
  for (int count = 0; count < 300; ++count) ASSERT_EQ(exec(container, {"out a"}).first, "a\n");
  for (int count = 0; count < 64; ++count) ASSERT_TRUE(create_exec(container, {}));
  EXPECT_EQ(error_code(create_exec(container, {})), "too_many_execs");
}

TEST_F(Containers, UnderScanRejectOnlyInlineCodeThatPassesTheScanRuns) {
  start_engine("scan: reject");
  const auto create_with = [&](const Script& command) {
    Config config = config_of({});
    config.entrypoint = command;
    return error_code(try_create(config));
  };
  EXPECT_EQ(create_with({"python", "-c", "print(1)"}), "no error");
  EXPECT_EQ(create_with({"python", "-c", "import os; os.system('id')"}), "forbidden");
  EXPECT_EQ(create_with({"sh", "-c", "id"}), "forbidden");
}

TEST_F(Containers, TheCodeIsInTheAuditLogWithItsCallerAndItsResult) {
  start_engine();
  wait_for(started({"out logged"}));
  std::vector<Json> lines;
  const std::string log = contents(audit_path);
  for (const std::string_view line : split(trim(log), '\n')) lines.push_back(Json::parse(line));
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0]["event"], "container");
  EXPECT_EQ(lines[1]["caller"], "uid:1000");
  EXPECT_EQ(lines[1]["args"], Json::array({"script", "out logged"}));
  EXPECT_EQ(lines[2]["stdout"]["text"], "logged\n");
}

TEST_F(Containers, AResultThatCannotBeLoggedSaysSoOnStderr) {
  start_engine();
  const ContainerPtr container = started({"wait end"});
  const auto streams = container->start_exec(create_exec(container, {"wait go"}).value(), *caller);
  // The log looks rotated, and its new file cannot be made.
  std::filesystem::remove(audit_path);
  std::filesystem::create_directory(audit_path);
  host.open_gate("go");
  EXPECT_THAT(read_all(*streams.value()), HasSubstr("mayfly: its result is not in the audit log"));
  host.open_gate("end");
  EXPECT_THAT(wait_for(container).error, HasSubstr("not in the audit log"));
}

TEST_F(Containers, ThePoolLearnsAShapeAndKeepsOnlyTheLatest) {
  pool_size = 1;
  start_engine("languages: {python: null}");
  const auto run_with_memory = [&](std::int64_t mebibytes) {
    Config config = config_of({});
    config.memory = {mebibytes * mib};
    const ContainerPtr container = try_create(config).value();
    EXPECT_EQ(container->start(*caller), true);
    wait_for(container);
  };
  const auto pools = [&](const std::multiset<std::int64_t>& wanted) {
    return host.eventually([&](const FakeState& state) {
      std::multiset<std::int64_t> live;
      for (const FakeLaunch& launch : state.launches) {
        if (state.live_sandboxes.contains(launch.sandbox_id)) {
          live.insert(launch.spec.limits.memory.count / mib);
        }
      }
      return live == wanted && service->runner_of("test")->pooled() == wanted.size();
    });
  };
  run_with_memory(10);
  ASSERT_TRUE(pools({10}));
  const std::string pooled = host.state().launches.back().sandbox_id;
  run_with_memory(10);
  EXPECT_EQ(host.state().runs.back().sandbox_id, pooled);

  for (std::int64_t mebibytes = 11; mebibytes <= 18; ++mebibytes) run_with_memory(mebibytes);
  EXPECT_TRUE(pools({11, 12, 13, 14, 15, 16, 17, 18}));
  // Four times the policy's 256 MiB is the bound on their memory.
  for (std::int64_t mebibytes = 252; mebibytes <= 256; ++mebibytes) run_with_memory(mebibytes);
  EXPECT_TRUE(pools({253, 254, 255, 256}));
}

}  // namespace
}  // namespace mayfly::container
