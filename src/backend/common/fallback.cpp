#include "backend/common/fallback.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {
namespace {

// Whether the error shows that the host lacks the backend. No other failure is a reason to take a
// runtime that may be weaker.
bool shows_absence(const Backend& backend, const std::string& error_code) {
  if (error_code == "runtime_missing") return true;
  const bool is_out_of_reach = error_code == "engine_unreachable" || error_code == "engine_denied";
  return is_out_of_reach && !backend.has_found_engine();
}

class Fallback : public Backend {
 public:
  Fallback(std::vector<Choice> choices, Millis probe_interval)
      : choices_(std::move(choices)), probe_interval_(probe_interval) {}

  Expected<void> probe(const std::stop_token& stop) override {
    return try_in_order<void>([&](const Attempt& attempt) { return attempt.backend.probe(stop); });
  }

  Expected<SandboxSpec> find_spec(const Language& language, const std::stop_token& stop) override {
    return try_in_order<SandboxSpec>([&](const Attempt& attempt) -> Expected<SandboxSpec> {
      auto spec = attempt.backend.find_spec(language, stop);
      if (!spec) return spec;
      mark_found(attempt.index);
      return with_options(std::move(*spec), {.warnings = attempt.warnings});
    });
  }

  Expected<std::unique_ptr<Lease>> launch(const SandboxSpec& spec, std::chrono::seconds lifetime,
                                          const std::stop_token& stop) override {
    return backend_of(spec).launch(spec, lifetime, stop);
  }

  Expected<std::unique_ptr<Lease>> launch_for(const Language& language,
                                              const LaunchOptions& options,
                                              const std::stop_token& stop) override {
    return try_in_order<std::unique_ptr<Lease>>([&](const Attempt& attempt) {
      LaunchOptions with_warnings = options;
      for (const std::string& warning : attempt.warnings) with_warnings.warnings.push_back(warning);
      auto lease = attempt.backend.launch_for(language, with_warnings, stop);
      if (lease) mark_found(attempt.index);
      return lease;
    });
  }

  bool is_current(const Language& language, const SandboxSpec& spec,
                  const std::stop_token& stop) override {
    if (index_of(spec) > earliest_found_) return false;
    return backend_of(spec).is_current(language, spec, stop);
  }

  bool compile_bytecode(const Language& language, const SandboxSpec& spec,
                        const std::stop_token& stop) override {
    return backend_of(spec).compile_bytecode(language, spec, stop);
  }

  Expected<std::optional<ImageInfo>> describe_image(const std::string& name,
                                                    const std::stop_token& stop) override {
    return try_in_order<std::optional<ImageInfo>>(
        [&](const Attempt& attempt) -> Expected<std::optional<ImageInfo>> {
          const auto present = require_presence(attempt, stop);
          if (!present) return failure(present);
          return attempt.backend.describe_image(name, stop);
        });
  }

  Expected<std::vector<ImageInfo>> list_images(const std::stop_token& stop) override {
    return try_in_order<std::vector<ImageInfo>>(
        [&](const Attempt& attempt) -> Expected<std::vector<ImageInfo>> {
          const auto present = require_presence(attempt, stop);
          if (!present) return failure(present);
          return attempt.backend.list_images(stop);
        });
  }

  Expected<void> ping() override {
    return try_in_order<void>([](const Attempt& attempt) { return attempt.backend.ping(); });
  }

  [[nodiscard]] bool has_found_engine() const override {
    return std::ranges::any_of(
        choices_, [](const Choice& choice) { return choice.backend->has_found_engine(); });
  }

  // The report is that of the choice in use, after one warning for each choice that is absent.
  void examine(Checkup& checkup) override {
    std::vector<Checkup::Check> absences;
    for (const Choice& choice : choices_) {
      checkup = {};
      choice.backend->examine(checkup);
      const auto absence = std::ranges::find_if(checkup.checks, [&](const Checkup::Check& check) {
        return shows_absence(*choice.backend, check.code);
      });
      const bool is_last = &choice == &choices_.back();
      if (absence == checkup.checks.end() || is_last) break;
      absences.push_back(*absence);
      absences.back().status = Checkup::Status::warning;
    }
    checkup.checks.insert(checkup.checks.begin(), absences.begin(), absences.end());
  }

 private:
  struct Attempt {
    std::size_t index;
    Backend& backend;
    std::vector<std::string> warnings{};  // Holds the fallback's warning after the first choice.
  };

  // Returns the first outcome that does not show an absence. If the host has none of the choices,
  // it returns the error of the first.
  template <class T>
  Expected<T> try_in_order(const std::function<Expected<T>(const Attempt&)>& call) {
    std::optional<Error> first_error;
    for (std::size_t index = 0; index < choices_.size(); ++index) {
      Attempt attempt{index, *choices_[index].backend};
      if (first_error) attempt.warnings.push_back(fallback_warning(choices_[index], *first_error));
      Expected<T> outcome = call(attempt);
      if (outcome || !may_skip(index, outcome.error())) return outcome;
      if (!first_error) first_error = outcome.error();
    }
    return Failure(*first_error);
  }

  // A choice that the host once had is never skipped again, even while its program is replaced.
  [[nodiscard]] bool may_skip(std::size_t index, const Error& error) const {
    return index < earliest_found_ && shows_absence(*choices_[index].backend, error.code);
  }

  // A backend can describe images on a host that lacks its runtime, so that shows nothing.
  Expected<void> require_presence(const Attempt& attempt, const std::stop_token& stop) {
    if (attempt.index == earliest_found_) return {};
    if (auto present = attempt.backend.probe(stop); !present) return present;
    mark_found(attempt.index);
    return {};
  }

  void mark_found(std::size_t index) {
    const std::lock_guard lock(mutex_);
    if (index < earliest_found_) earliest_found_ = index;
  }

  [[nodiscard]] std::size_t index_of(const SandboxSpec& spec) const {
    const auto found = std::ranges::find_if(choices_, [&](const Choice& choice) {
      return std::ranges::count(choice.runtimes, spec.runtime.name) > 0;
    });
    return static_cast<std::size_t>(found - choices_.begin());
  }

  [[nodiscard]] Backend& backend_of(const SandboxSpec& spec) const {
    return *choices_.at(index_of(spec)).backend;
  }

  void watch_earlier_choices(const std::stop_token& stop) {
    while (sleep_for(probe_interval_, stop) && earliest_found_ > 0) {
      const bool none_is_in_use = earliest_found_ == choices_.size();
      if (none_is_in_use) continue;
      for (std::size_t index = 0; index < earliest_found_; ++index) {
        if (choices_[index].backend->probe(stop)) mark_found(index);
      }
    }
  }

  [[nodiscard]] std::string fallback_warning(const Choice& used, const Error& reason) const {
    return fmt::format("{} is not to be had, so {} is used{}: {}. {}",
                       join(choices_.front().runtimes, " or "), join(used.runtimes, " or "),
                       weakness_clause(traits_of(used.runtimes.front())), reason.message,
                       reason.fix);
  }

  const std::vector<Choice> choices_;
  const Millis probe_interval_;
  std::mutex mutex_;  // Guards changes to earliest_found_.
  // The earliest choice that the host is known to have. It is past the last while none is known.
  std::atomic<std::size_t> earliest_found_ = choices_.size();
  std::jthread watcher_{[this](const std::stop_token& stop) { watch_earlier_choices(stop); }};
};

}  // namespace

std::unique_ptr<Backend> first_available(std::vector<Choice> choices, Millis probe_interval) {
  if (choices.size() == 1) return std::move(choices.front().backend);
  return std::make_unique<Fallback>(std::move(choices), probe_interval);
}

}  // namespace mayfly
