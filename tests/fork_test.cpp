// The rules of `runtime: fork` that need no sandbox. integration/test_fork.py has the rest.

#include "backend/fork/requirements.hpp"
#include "backend/fork/template_rules.hpp"
#include "backend/local/template_limits.hpp"
#include "plan/resolve.hpp"
#include "plan/verify.hpp"
#include "support.hpp"

namespace mayfly::forking {
namespace {

class ForkRules : public testing::Test {
 protected:
  [[nodiscard]] const PolicySpec& policy() const { return spec_of(policy_); }

  [[nodiscard]] SandboxSpec sandbox_of(const std::string& language) const {
    return resolve(policy(), policy().languages.at(language), ideal_host("fork")).value();
  }

  // This is what a container's client gets for `PYTHON -c CODE`.
  [[nodiscard]] SandboxSpec container_of(const std::string& image,
                                         const std::string& python) const {
    Language language;
    language.images = {image};
    language.run = inline_code_command(python);
    return resolve(policy(), language, ideal_host("fork")).value();
  }

 private:
  const Policy policy_ = policy_of(R"(
runtime: fork
user: root
limits: {memory: 200m, processes: 40}
filesystem: {read_only: false}
languages: {python: {image: "python:3.12"}}
)");
};

TEST_F(ForkRules, OnlyThePolicysImagesAndCommandsGetATemplate) {
  EXPECT_TRUE(may_have_template(policy(), sandbox_of("python")));
  EXPECT_FALSE(may_have_template(policy(), sandbox_of("bash")));
  EXPECT_TRUE(may_have_template(policy(), container_of("python:3.12", "python")));
  EXPECT_TRUE(
      may_have_template(policy(), container_of("docker.io/library/python:3.12", "python3")));
  EXPECT_FALSE(may_have_template(policy(), container_of("python:3.11", "python")));
  EXPECT_FALSE(may_have_template(policy(), container_of("python:3.12", "/usr/share/python-x")));
}

TEST_F(ForkRules, ATemplateHasNothingThatAClientChose) {
  const SandboxSpec usual = container_of("python:3.12", "python");
  SandboxSpec chosen = usual;
  chosen.limits.memory = {8 * mib};
  chosen.limits.nano_cpus = 1;
  chosen.limits.processes = 2;
  chosen.mounts.scratch.push_back({.path = "/usr/lib/python3", .size = {mib}});
  chosen.commands.directory = "/app";
  EXPECT_TRUE(template_spec(policy(), chosen) == template_spec(policy(), usual));
  EXPECT_TRUE(template_spec(policy(), chosen).mounts.read_only_root);
}

TEST_F(ForkRules, AForkThatDiffersFromItsSupervisorIsAViolation) {
  Observed observed{.no_new_privileges = true, .seccomp = true, .interfaces = {"lo"}};
  EXPECT_THAT(find_violations(sandbox_of("python"), observed), testing::IsEmpty());
  observed.fork_differences = {"its cgroups"};
  EXPECT_THAT(find_violations(sandbox_of("python"), observed),
              ElementsAre(HasSubstr("its cgroups")));
}

TEST(Fork, ATemplateIsSpentAfter10000ForksOr30Minutes) {
  EXPECT_FALSE(local::is_spent(9'999, 30min - 1s));
  EXPECT_TRUE(local::is_spent(10'000, 0s));
  EXPECT_TRUE(local::is_spent(1, 30min));
}

TEST(Fork, KernelReleasesAreComparedByTheirNumbers) {
  for (const char* release : {"5.11.0", "5.15.0-91-generic", "6.1.0-18-amd64", "10.0"}) {
    EXPECT_TRUE(is_kernel_new_enough(release)) << release;
  }
  for (const char* release : {"5.10.0-28-amd64", "5.4.0", "4.18.0-513.el8.x86_64"}) {
    EXPECT_FALSE(is_kernel_new_enough(release)) << release;
  }
}

}  // namespace
}  // namespace mayfly::forking
