#include "cli/reload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/config_file.hpp"
#include "service/trial.hpp"

namespace mayfly::cli {
namespace {

// A pipe gives its bytes only once, and opening it again could wait for ever.
bool is_pipe(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_fifo(path, ignored);
}

Expected<void> check_can_be_read_again(const ServeFlags& flags) {
  std::vector<std::string> paths = flags.policies;
  paths.push_back(flags.tls_cert.value_or(""));
  paths.push_back(flags.tls_key.value_or(""));
  for (const std::string& socket : flags.docker_sockets)
    paths.push_back(socket.substr(socket.find('=') + 1));
  const auto pipe = std::ranges::find_if(paths, is_pipe);
  if (pipe == paths.end()) return {};
  return fail("unreadable_file", quote(*pipe) + " is a pipe, which cannot be read again",
              "Start the server with a regular file.");
}

Expected<void> check_may_replace(const http::Certificate& newer, const http::Certificate& current) {
  if (newer.is_valid_now() || !current.is_valid_now()) return {};
  return fail("invalid_certificate",
              fmt::format("the new certificate is valid only from {} to {}",
                          format_timestamp(newer.starts()), format_timestamp(newer.expires())),
              "Renew it, or check this host's clock.");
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
  return flags_.config && !is_pipe(*flags_.config) ? read_start(*flags_.config, max_config_size)
                                                   : "";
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
  if (auto readable = check_can_be_read_again(flags_); !readable) return readable;
  const auto settings = read_settings(flags_);
  if (!settings) return failure(settings);
  if (settings->certificate) {
    auto may_replace = check_may_replace(*settings->certificate, *server_->certificate());
    if (!may_replace) return may_replace;
  }
  // A policy that is the same as before keeps its runner, and so its pool.
  std::vector<Runner> newer;
  std::vector<std::string> changes;
  for (const Policy& policy : settings->policies) {
    if (policy.hash() == service_.runner_of(policy.name())->policy().hash()) continue;
    newer.emplace_back(policy, settings->runner);
    changes.push_back(fmt::format("the policy {} is now {}", quote(policy.name()), policy.hash()));
  }
  for (Runner& runner : newer) {
    const service::RunnerHandle current = service_.runner_of(runner.policy().name());
    if (auto works = service::try_successor(runner, *current, stop); !works) return works;
  }

  service_.raise_max_in_flight(settings->service.max_in_flight);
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
  if (certificate.is_valid_now()) {
    log::info("the certificate lasts until " + time);
  } else {
    log::warn(fmt::format("clients will refuse the certificate, which is valid only from {} to {}",
                          format_timestamp(certificate.starts()), time));
  }
}

}  // namespace mayfly::cli
