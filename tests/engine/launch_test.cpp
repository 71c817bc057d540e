// Launching a changed spec on a real backend. integration/test_backends.py runs this program with
// an engine, and with the policy in MAYFLY_TEST_POLICY.

#include <gtest/gtest.h>
#include <poll.h>

#include <optional>

#include "backend/engines.hpp"
#include "base/files.hpp"
#include "plan/verify.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

std::optional<Observed> read_hello(Lease& lease) {
  wire::FrameReader reader(mib);
  const Deadline deadline = Clock::now() + 60s;
  while (Clock::now() < deadline) {
    pollfd readable{lease.fd(), POLLIN, 0};
    poll(&readable, 1, millis_until(deadline));
    std::string bytes;
    if (!lease.read(bytes)) break;
    reader.feed(bytes);
    const auto frame = reader.next();
    if (frame) return wire::decode<Observed>(frame->payload);
  }
  return std::nullopt;
}

TEST(Launch, ASandboxGetsTheLoweredLimitOfAChangedSpec) {
  const Policy policy = Policy::load(environment("MAYFLY_TEST_POLICY")).value();
  RunnerOptions options;
  if (environment("MAYFLY_ENGINE") == "oci") options.engine = EngineKind::oci;
  const std::unique_ptr<Backend> backend = make_backend(spec_of(policy), options);
  SandboxSpec spec = backend->find_spec(spec_of(policy).languages.at("python"), {}).value();
  spec.limits.memory = {96 * mib};

  const auto lease = backend->launch(spec, 60s, {});
  ASSERT_TRUE(lease) << lease.error().message;
  EXPECT_TRUE((*lease)->spec() == spec);
  const std::optional<Observed> observed = read_hello(**lease);
  ASSERT_TRUE(observed) << (*lease)->diagnostics();
  EXPECT_EQ(observed->memory_limit, 96 * mib);
  EXPECT_TRUE(verify_sandbox(spec, *observed));
}

}  // namespace
}  // namespace mayfly
