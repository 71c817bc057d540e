// Which of a policy's runtimes is used, when each has a backend of its own.

#include "backend/common/fallback.hpp"

#include <thread>

#include "fakes/fake_backend.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::IsEmpty;

Error error_with(const std::string& code, const std::string& message = "it is not there") {
  return {.code = code, .message = message, .fix = "Get it.", .retryable = false};
}

// The policy lists runsc, runc and bubblewrap, and each of them has a fake host.
class Fallback : public testing::Test {
 protected:
  Fallback() {
    std::vector<Choice> choices;
    choices.push_back(choice_of(runsc_, "runsc"));
    choices.push_back(choice_of(runc_, "runc"));
    choices.push_back(choice_of(bubblewrap_, "bubblewrap"));
    backend_ = first_available(std::move(choices), /*probe_interval=*/5ms);
  }

  static Choice choice_of(FakeHost& host, const std::string& runtime) {
    const Policy policy = policy_of("runtime: " + runtime);
    return {{runtime}, std::make_unique<FakeBackend>(host, spec_of(policy))};
  }

  static void fail_with(FakeHost& host, const Error& error) {
    host.change([&](FakeState& state) { state.outage = error; });
  }

  static void uninstall(FakeHost& host) { fail_with(host, error_with("runtime_missing")); }

  static void restore(FakeHost& host) {
    host.change([](FakeState& state) { state.outage.reset(); });
  }

  [[nodiscard]] const Language& python() const { return spec_of(policy_).languages.at("python"); }

  Expected<std::unique_ptr<Lease>> launch() { return backend_->launch_for(python(), {60s}, {}); }

  // Returns the runtime of a new sandbox, or the code of the error.
  std::string outcome_of_launch() {
    const auto lease = launch();
    return lease ? (*lease)->spec().runtime.name : lease.error().code;
  }

  const Policy policy_;
  FakeHost runsc_;
  FakeHost runc_;
  FakeHost bubblewrap_;
  std::unique_ptr<Backend> backend_;
};

TEST_F(Fallback, UsesTheFirstChoiceWithNoWarning) {
  const auto lease = launch().value();
  EXPECT_EQ(lease->spec().runtime.name, "runsc");
  EXPECT_THAT(lease->spec().warnings, IsEmpty());
  EXPECT_THAT(runc_.state().launches, IsEmpty());
}

TEST_F(Fallback, DescribesTheImagesOfTheChoiceInUse) {
  const auto give_image = [](FakeHost& host, const std::string& id) {
    host.change([&](FakeState& state) { state.images = {{.id = id, .names = {"app:latest"}}}; });
  };
  give_image(runc_, "of runc");
  give_image(bubblewrap_, "of bubblewrap");
  uninstall(runsc_);
  EXPECT_EQ(backend_->describe_image("app", {}).value().value().id, "of runc");
  EXPECT_EQ(backend_->list_images({}).value().at(0).id, "of runc");
  uninstall(runc_);
  EXPECT_EQ(error_code(backend_->describe_image("app", {})), "runtime_missing");
}

TEST_F(Fallback, UsesTheNextChoiceThatTheHostHas) {
  uninstall(runsc_);
  uninstall(runc_);
  EXPECT_EQ(outcome_of_launch(), "bubblewrap");
  restore(runc_);
  EXPECT_EQ(outcome_of_launch(), "runc");
}

TEST_F(Fallback, WarnsOfTheWeakerRuntimeAndSaysHowToGetTheFirst) {
  fail_with(runsc_, error_with("runtime_missing", "runsc is not on PATH"));
  uninstall(runc_);
  EXPECT_THAT(launch().value()->spec().warnings,
              ElementsAre("runsc is not to be had, so bubblewrap is used, which is for "
                          "development, and shares the host's kernel: runsc is not on PATH. "
                          "Get it."));
}

TEST_F(Fallback, GivesTheFirstChoicesErrorIfTheHostHasNone) {
  fail_with(runsc_, error_with("runtime_missing", "runsc is not on PATH"));
  uninstall(runc_);
  uninstall(bubblewrap_);
  EXPECT_EQ(problem(launch()), "runsc is not on PATH");
  EXPECT_EQ(problem(backend_->ping()), "runsc is not on PATH");
}

TEST_F(Fallback, NoFaultButAnAbsenceLeadsToALaterChoice) {
  for (const char* code : {"engine_unreachable", "engine_denied", "engine_timeout", "engine_error",
                           "start_failed", "image_missing", "limit_unenforceable"}) {
    fail_with(runsc_, error_with(code));
    EXPECT_EQ(outcome_of_launch(), code);
    EXPECT_FALSE(backend_->ping()) << code;
  }
  EXPECT_THAT(runc_.state().launches, IsEmpty());
}

TEST_F(Fallback, AnEngineThatWasNeverFoundCountsAsAbsent) {
  runsc_.change([](FakeState& state) { state.has_found_engine = false; });
  for (const char* code : {"engine_unreachable", "engine_denied"}) {
    fail_with(runsc_, error_with(code));
    EXPECT_EQ(outcome_of_launch(), "runc") << code;
  }
}

TEST_F(Fallback, AChoiceThatOnceWorkedIsNeverSkipped) {
  ASSERT_EQ(outcome_of_launch(), "runsc");
  uninstall(runsc_);
  EXPECT_EQ(outcome_of_launch(), "runtime_missing");
}

TEST_F(Fallback, ASandboxIsOutdatedOnceAnEarlierChoiceAppears) {
  uninstall(runsc_);
  const auto lease = launch().value();
  const auto is_current = [&] { return backend_->is_current(python(), lease->spec(), {}); };
  EXPECT_TRUE(is_current());

  restore(runsc_);
  const Deadline deadline = Clock::now() + 10s;
  while (is_current() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
  EXPECT_FALSE(is_current());
  EXPECT_THAT(runsc_.state().launches, IsEmpty());
}

TEST_F(Fallback, ASpecIsLaunchedByTheBackendOfItsRuntime) {
  uninstall(runsc_);
  const SandboxSpec spec = backend_->find_spec(python(), {}).value();
  EXPECT_TRUE(launch().value()->spec() == spec);
  EXPECT_TRUE(backend_->launch(spec, 60s, {}).value()->spec() == spec);
  EXPECT_EQ(runc_.state().launches.size(), 2);
}

TEST_F(Fallback, TheDoctorOnlyWarnsOfAnAbsentChoice) {
  uninstall(runsc_);
  Checkup checkup;
  backend_->examine(checkup);
  ASSERT_EQ(checkup.checks.size(), 2);
  EXPECT_EQ(checkup.checks.front().status, Checkup::Status::warning);
  EXPECT_EQ(checkup.checks.front().code, "runtime_missing");
  EXPECT_TRUE(checkup.ok());
}

}  // namespace
}  // namespace mayfly
