// Sessions that outlive their sandboxes, and their contexts, on the fake backend.

#include "fakes/fake_backend.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

class Restarts : public testing::Test {
 protected:
  FakeHost host;
  std::optional<Runner> runner = fake_runner(host);
  Session session = runner->open_session({.env = {{"A", "1"}}, .restart = true}).value();
};

TEST_F(Restarts, KeepTheFilesOfFinishedRunsAndUploads) {
  ASSERT_TRUE(session.put_file({"uploaded", "u"}));
  ASSERT_TRUE(session.run({.code = "write written w\nwrite removed r"}));
  ASSERT_TRUE(session.remove_file("removed"));
  for (const char* death : {"oom", "die", "end-kernel"}) {
    const Result lost = session.run({.code = std::string("write unfinished x\n") + death}).value();
    EXPECT_TRUE(lost.restarted && lost.session_alive == true) << death;
    const Result next = session.run({.code = "read uploaded\nread written\nenv A"}).value();
    EXPECT_EQ(next.stdout_data, "uw1\n");
    EXPECT_FALSE(next.restarted);
    EXPECT_NE(next.sandbox_id, lost.sandbox_id);
    EXPECT_EQ(session.list_files().value().size(), 2);
  }
}

TEST_F(Restarts, AreTriedAgainAfterTheEngineWasDown) {
  ASSERT_TRUE(session.run({.code = "write f kept"}));
  ASSERT_TRUE(session.run({.code = "oom"}));
  host.change([](FakeState& state) { state.launch_errors = {{"engine_unreachable", "down", ""}}; });
  EXPECT_THAT(problem(session.run({.code = "read f"})), HasSubstr("down"));
  EXPECT_TRUE(session.alive());
  EXPECT_EQ(session.run({.code = "read f"}).value().stdout_data, "kept");
}

TEST_F(Restarts, DoNotFollowTheEndOfTheSessionOrItsRunner) {
  ASSERT_TRUE(session.run({.code = "oom"}));
  runner.reset();
  EXPECT_THAT(problem(session.run({.code = "out a"})), HasSubstr("its runner is gone"));
  EXPECT_EQ(host.state().launches.size(), 1);
  EXPECT_THAT(host.state().live_sandboxes, testing::IsEmpty());
}

TEST_F(Restarts, AndForgettingStartAContextAfresh) {
  const auto is_new_in_bash = [&] {
    const Request request{.code = "env _MAYFLY_NEW_CONTEXT", .language = "bash", .context = "c"};
    return session.run(request).value().stdout_data == "1\n";
  };
  EXPECT_TRUE(is_new_in_bash());
  EXPECT_FALSE(is_new_in_bash());
  ASSERT_TRUE(session.run({.code = "", .language = "javascript", .context = "c"}));
  session.forget("c");
  EXPECT_TRUE(is_new_in_bash());
  EXPECT_EQ(host.state().runs.back().settings.dropped_node_contexts, wire::Texts{"c"});
  EXPECT_FALSE(is_new_in_bash());
  EXPECT_THAT(host.state().runs.back().settings.dropped_node_contexts, testing::IsEmpty());
  ASSERT_TRUE(session.run({.code = "oom"}));
  EXPECT_TRUE(is_new_in_bash());
}

}  // namespace
}  // namespace mayfly
