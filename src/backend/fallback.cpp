#include "backend/fallback.hpp"

#include <fmt/core.h>

#include <atomic>

#include "base/fail.hpp"

namespace mayfly {
namespace {

// Any other failure is no reason to take what may be weaker.
bool is_absence(const std::string& code) {
  return code == "runtime_missing" || code == "engine_unreachable" || code == "engine_denied";
}

class Fallback : public Backend {
 public:
  explicit Fallback(std::vector<Choice> choices) : choices_(std::move(choices)) {}

  Expected<std::unique_ptr<Lease>> launch(const Launch& launch,
                                          const std::stop_token& stop) override {
    Launch attempt = launch;
    std::optional<Error> first;
    for (Choice& choice : choices_) {
      if (first) attempt.warnings = {warning(choice, *first)};
      auto lease = choice.backend->launch(attempt, stop);
      if (lease) in_use_ = &choice;
      if (lease || !is_absence(lease.error().code)) return lease;
      if (!first) first = lease.error();
    }
    return Failure(*first);
  }

  bool is_current(const std::string& language, const SandboxFacts& facts,
                  const std::stop_token& stop) override {
    return in_use_.load()->backend->is_current(language, facts, stop);
  }

  Expected<void> ping() override {
    Expected<void> first;
    for (Choice& choice : choices_) {
      auto pong = choice.backend->ping();
      if (pong || !is_absence(pong.error().code)) return pong;
      if (first) first = std::move(pong);
    }
    return first;
  }

  void examine(Checkup& checkup) override {
    std::vector<Checkup::Check> absent;
    for (Choice& choice : choices_) {
      checkup = {};
      choice.backend->examine(checkup);
      const auto gap = std::ranges::find_if(checkup.checks, is_absence, &Checkup::Check::code);
      if (gap == checkup.checks.end() || &choice == &choices_.back()) break;
      absent.push_back({gap->name, "warning", gap->detail, gap->fix, gap->code});
    }
    checkup.checks.insert(checkup.checks.begin(), absent.begin(), absent.end());
  }

 private:
  [[nodiscard]] std::string warning(const Choice& used, const Error& reason) const {
    const std::string weakness = weakness_of(used.runtimes.front());
    return fmt::format("{} is not to be had, so {} is used{}{}: {}. {}",
                       join(choices_.front().runtimes, " or "), join(used.runtimes, " or "),
                       weakness.empty() ? "" : ", which ", weakness, reason.message, reason.fix);
  }

  std::vector<Choice> choices_;
  std::atomic<Choice*> in_use_ = choices_.data();
};

}  // namespace

std::unique_ptr<Backend> first_available(std::vector<Choice> choices) {
  if (choices.size() == 1) return std::move(choices.front().backend);
  return std::make_unique<Fallback>(std::move(choices));
}

}  // namespace mayfly
