#include "cli/reload.hpp"

#include <fmt/core.h>

#include <system_error>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/config_file.hpp"

namespace mayfly::cli {
namespace {

// This leaves time to pull an image.
constexpr Millis max_wait_for_sandbox = 10min;
constexpr Millis readiness_check_interval = 20ms;

// A policy that this host cannot run must not take the place of one that works.
Expected<void> wait_for_first_sandbox(Runner& runner, const std::stop_token& stop) {
  const Deadline deadline = Clock::now() + max_wait_for_sandbox;
  while (true) {
    auto ready = runner.ready();
    if (ready || runner.pooled() > 0) return {};
    if (ready.error().code != "not_ready" || Clock::now() >= deadline) {
      const std::string name = quote(runner.policy().name());
      ready.error().message.insert(0, fmt::format("the policy {} cannot run: ", name));
      return ready;
    }
    if (!sleep_for(readiness_check_interval, stop)) {
      return fail("cancelled", "the server is shutting down", "The next start reads the files.");
    }
  }
}

}  // namespace

void ReloadRequests::add() {
  const std::lock_guard lock(mutex_);
  is_pending_ = true;
  added_.notify_one();
}

bool ReloadRequests::wait(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  added_.wait(lock, stop, [this] { return is_pending_; });
  is_pending_ = false;
  return !stop.stop_requested();
}

Reloader::Reloader(const ServeFlags& flags, service::Service& service, http::Server* server)
    : flags_(flags), service_(service), server_(server), first_config_(read_config()) {}

std::string Reloader::read_config() const {
  return flags_.config ? read_start(*flags_.config, max_config_size) : "";
}

void Reloader::reload(const std::stop_token& stop) {
  if (read_config() != first_config_) {
    log::warn(quote(*flags_.config) + " has changed, and only a restart reads that file");
  }
  const Expected<void> outcome = try_reload(stop);
  if (outcome) {
    log::info("reloaded");
  } else {
    log::warn(fmt::format("the reload failed, and changed nothing: {}. {}", outcome.error().message,
                          outcome.error().fix));
  }
  service_.record_reload(outcome);
}

Expected<void> Reloader::try_reload(const std::stop_token& stop) try {
  const auto settings = read_settings(flags_);
  if (!settings) return failure(settings);
  // A policy that is the same as before keeps its runner, and so its pool.
  std::vector<Runner> newer;
  std::vector<std::string> changes;
  for (const Policy& policy : settings->policies) {
    if (policy.hash() == service_.runner_of(policy.name())->policy().hash()) continue;
    newer.emplace_back(policy, settings->runner);
    changes.push_back(fmt::format("the policy {} is now {}", quote(policy.name()), policy.hash()));
  }
  for (Runner& runner : newer) {
    if (auto works = wait_for_first_sandbox(runner, stop); !works) return works;
  }

  service_.replace_runners(std::move(newer));
  for (const std::string& change : changes) log::info(change);
  if (settings->certificate) {
    server_->set_certificate(settings->certificate);
    announce_certificate(*settings->certificate, service_);
  }
  return {};
} catch (const std::system_error& cause) {
  return no_thread(cause);
}

void announce_certificate(const http::Certificate& certificate, service::Service& service) {
  service.set_certificate_expiry(certificate.expires());
  const std::string time = format_timestamp(certificate.expires());
  if (certificate.expires() > timestamp_now()) {
    log::info("the certificate lasts until " + time);
  } else {
    log::warn(fmt::format("the certificate expired at {}, so clients will refuse it", time));
  }
}

}  // namespace mayfly::cli
