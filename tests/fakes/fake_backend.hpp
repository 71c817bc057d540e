#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "fakes/fake_host.hpp"
#include "mayfly/runner.hpp"

namespace mayfly {

/// A backend whose sandboxes are threads of the test. They speak the real frames over a socket
/// pair, and the "code" that they run is a script; fakes/fake_process.hpp lists its commands.
///
///     FakeHost host;
///     Runner runner = fake_runner(host);
///     EXPECT_EQ(runner.run({.code = "out hi"})->stdout_data, "hi\n");
///
/// The host scripts the faults and records what happened. It must outlive the backend.
class FakeBackend : public Backend {
 public:
  FakeBackend(FakeHost& host, PolicySpec policy) : host_(host), policy_(std::move(policy)) {}

  Expected<void> probe(const std::stop_token& stop) override;
  Expected<SandboxSpec> find_spec(const Language& language, const std::stop_token& stop) override;
  Expected<std::unique_ptr<Lease>> launch(const SandboxSpec& spec, std::chrono::seconds lifetime,
                                          const std::stop_token& stop) override;
  Expected<std::unique_ptr<Lease>> launch_for(const Language& language,
                                              const LaunchOptions& options,
                                              const std::stop_token& stop) override;
  bool is_current(const Language& language, const SandboxSpec& spec,
                  const std::stop_token& stop) override;
  bool compile_bytecode(const Language& language, const SandboxSpec& spec,
                        const std::stop_token& stop) override;
  Expected<std::optional<ImageInfo>> describe_image(const std::string& name,
                                                    const std::stop_token& stop) override;
  Expected<std::vector<ImageInfo>> list_images(const std::stop_token& stop) override;
  Expected<void> ping() override;
  [[nodiscard]] bool has_found_engine() const override;
  void examine(Checkup& checkup) override;

 private:
  FakeHost& host_;
  const PolicySpec policy_;
};

[[nodiscard]] Runner fake_runner(FakeHost& host, const Policy& policy = {},
                                 const RunnerOptions& options = {});

}  // namespace mayfly
