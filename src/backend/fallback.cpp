#include "backend/fallback.hpp"

#include <fmt/core.h>

#include <atomic>

#include "base/fail.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {
namespace {

constexpr Millis look_every = 2s;

// Whether the error shows that the host lacks the backend. Any other failure is no reason to take
// what may be weaker.
bool is_absence(const Backend& backend, const std::string& code) {
  if (code == "runtime_missing") return true;
  return (code == "engine_unreachable" || code == "engine_denied") && !backend.has_found_engine();
}

class Fallback : public Backend {
 public:
  explicit Fallback(std::vector<Choice> choices) : choices_(std::move(choices)) {}

  Expected<std::unique_ptr<Lease>> launch(const Launch& launch,
                                          const std::stop_token& stop) override {
    Launch attempt = launch;
    std::optional<Error> first;
    for (std::size_t index = 0; index < choices_.size(); ++index) {
      Choice& choice = choices_[index];
      if (first) attempt.warnings = {warning(choice, *first)};
      auto lease = choice.backend->launch(attempt, stop);
      if (lease) note_found(index);
      if (lease || !may_pass_over(index, lease.error())) return lease;
      if (!first) first = lease.error();
    }
    return Failure(*first);
  }

  bool is_current(const std::string& language, const SandboxFacts& facts,
                  const std::stop_token& stop) override {
    const std::size_t index = index_of(facts.runtime);
    return index <= best_found_ && choices_.at(index).backend->is_current(language, facts, stop);
  }

  bool compile_bytecode(const std::string& language, const SandboxFacts& facts,
                        const std::stop_token& stop) override {
    return choices_.at(index_of(facts.runtime)).backend->compile_bytecode(language, facts, stop);
  }

  Expected<void> ping() override {
    return ask_in_order([](Backend& backend) { return backend.ping(); });
  }

  Expected<void> check_runtime(const std::stop_token& stop) override {
    return ask_in_order([&](Backend& backend) { return backend.check_runtime(stop); });
  }

  [[nodiscard]] bool has_found_engine() const override {
    return std::ranges::any_of(
        choices_, [](const Choice& choice) { return choice.backend->has_found_engine(); });
  }

  void examine(Checkup& checkup) override {
    std::vector<Checkup::Check> absent;
    for (Choice& choice : choices_) {
      checkup = {};
      choice.backend->examine(checkup);
      const auto gap = std::ranges::find_if(checkup.checks, [&](const Checkup::Check& check) {
        return is_absence(*choice.backend, check.code);
      });
      if (gap == checkup.checks.end() || &choice == &choices_.back()) break;
      absent.push_back({gap->name, "warning", gap->detail, gap->fix, gap->code});
    }
    checkup.checks.insert(checkup.checks.begin(), absent.begin(), absent.end());
  }

 private:
  // A choice that the host once had is never passed over again, even while its program is replaced.
  [[nodiscard]] bool may_pass_over(std::size_t index, const Error& error) const {
    return index < best_found_ && is_absence(*choices_[index].backend, error.code);
  }

  void note_found(std::size_t index) {
    const std::lock_guard lock(mutex_);
    best_found_ = std::min(best_found_.load(), index);
  }

  [[nodiscard]] std::size_t index_of(const std::string& runtime) const {
    const auto found = std::ranges::find_if(choices_, [&](const Choice& choice) {
      return std::ranges::count(choice.runtimes, runtime) > 0;
    });
    return static_cast<std::size_t>(found - choices_.begin());
  }

  Expected<void> ask_in_order(const std::function<Expected<void>(Backend&)>& ask) {
    Expected<void> first;
    for (std::size_t index = 0; index < choices_.size(); ++index) {
      auto answer = ask(*choices_[index].backend);
      if (answer || !may_pass_over(index, answer.error())) return answer;
      if (first) first = std::move(answer);
    }
    return first;
  }

  // Once the host gains an earlier choice, the pool's sandboxes of a later one are outdated.
  void watch_earlier_choices(const std::stop_token& stop) {
    while (sleep_for(look_every, stop) && best_found_ > 0) {
      if (best_found_ == choices_.size()) continue;
      for (std::size_t index = 0; index < best_found_; ++index) {
        if (choices_[index].backend->check_runtime(stop)) note_found(index);
      }
    }
  }

  [[nodiscard]] std::string warning(const Choice& used, const Error& reason) const {
    const std::string_view weakness = traits_of(used.runtimes.front()).weakness;
    return fmt::format("{} is not to be had, so {} is used{}{}: {}. {}",
                       join(choices_.front().runtimes, " or "), join(used.runtimes, " or "),
                       weakness.empty() ? "" : ", which ", weakness, reason.message, reason.fix);
  }

  std::vector<Choice> choices_;
  std::mutex mutex_;
  // The earliest choice that the host is known to have; past the last while none is known.
  std::atomic<std::size_t> best_found_ = choices_.size();
  std::jthread watcher_{[this](const std::stop_token& stop) { watch_earlier_choices(stop); }};
};

}  // namespace

std::unique_ptr<Backend> first_available(std::vector<Choice> choices) {
  if (choices.size() == 1) return std::move(choices.front().backend);
  return std::make_unique<Fallback>(std::move(choices));
}

}  // namespace mayfly
