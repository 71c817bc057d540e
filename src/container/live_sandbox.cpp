#include "container/live_sandbox.hpp"

#include <utility>

#include "base/fail.hpp"
#include "plan/machine_memory.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly::container {
namespace {

// Whether a Python that was started ahead may be the cause. Python 2 cannot wait, for example.
bool may_be_pythons_fault(const Error& error) {
  return error.code == "start_failed" || error.code == "program_missing";
}

}  // namespace

Expected<std::shared_ptr<LiveSandbox>> LiveSandbox::take(const Context& context,
                                                         const ContainerShape& shape,
                                                         service::Caller& caller,
                                                         service::Allowance allowance) {
  const Bytes memory = memory_on_host(context.spec(), shape.memory);
  auto slot = context.service.admit(caller, allowance, {.memory = memory.count});
  if (!slot) return failure(slot);
  // Any container may turn out to be a session.
  const auto lifetime =
      std::chrono::ceil<std::chrono::seconds>(context.service.session_defaults().max_age);
  auto loan = context.parts().pool.take(shape, caller.stop, lifetime);
  if (!loan && !shape.python.empty() && may_be_pythons_fault(loan.error())) {
    loan = context.parts().pool.take(without_python(shape), caller.stop, lifetime);
  }
  if (!loan) return failure(loan);
  return std::make_shared<LiveSandbox>(std::move(*loan), std::move(*slot));
}

LiveSandbox::LiveSandbox(std::unique_ptr<Pool::Loan> loan, service::Claim slot)
    : sandbox_(loan->sandbox()),
      was_pooled_(loan->warm()),
      slot_(std::move(slot)),
      loan_(std::move(loan)) {}

Expected<void> LiveSandbox::become_session(service::Service& service, const service::Key& key) {
  const std::lock_guard lock(mutex_);
  if (session_claims_) return {};
  const SandboxSpec& spec = sandbox_.spec();
  const Bytes memory = memory_on_host(spec.runtime.traits, spec.limits.memory);
  auto claims = service.claim_session(key, memory.count);
  if (!claims) return failure(claims);
  session_claims_ = std::move(*claims);
  session_sandbox_ = loan_->release();
  loan_.reset();
  slot_.release();
  return {};
}

bool LiveSandbox::is_session() const {
  const std::lock_guard lock(mutex_);
  return session_claims_.has_value();
}

service::Claim LiveSandbox::begin_call() {
  calls_.begin_use();
  return service::Claim([this] { calls_.end_use(); });
}

void LiveSandbox::begin_command(egress::Recorder recorder, bool opens_network) {
  const std::lock_guard lock(mutex_);
  ++commands_;
  if (commands_ > 1 || sandbox_.proxy() == nullptr) return;
  network_run_ = sandbox_.proxy()->ledger().begin_run(std::move(recorder), opens_network);
}

std::vector<std::string> LiveSandbox::end_command() {
  const std::lock_guard lock(mutex_);
  --commands_;
  if (commands_ > 0 || sandbox_.proxy() == nullptr) return {};
  return sandbox_.proxy()->ledger().end_run(network_run_);
}

void LiveSandbox::expect_clean_exit() {
  const std::lock_guard lock(mutex_);
  sandbox_.lease().expect_clean_exit();
  if (loan_) loan_->allow_late_removal();
}

}  // namespace mayfly::container
