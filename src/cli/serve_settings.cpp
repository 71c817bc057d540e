#include "cli/serve_settings.hpp"

#include <fmt/core.h>
#include <spdlog/common.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/adapters.hpp"

namespace mayfly::cli {
namespace {

constexpr std::size_t max_node_name = 63;
constexpr Bytes largest_body{512 * mib};
// Without --key-rate, a key may have this many times the rate of one end user.
constexpr std::int64_t users_per_key = 10;
// Connections beyond those of running and queued requests: uploads, file calls and idle clients.
constexpr std::size_t spare_connections = 768;

// The validators. Each one's description completes the sentence "... which is not".

CLI::Validator accepting(std::function<bool(const std::string&)> is_valid,
                         const std::string& description) {
  const auto check = [is_valid = std::move(is_valid)](const std::string& text) -> std::string {
    return is_valid(text) ? "" : "invalid";
  };
  return {check, description};
}

CLI::Validator whole_number(std::int64_t least, std::int64_t most) {
  // CLI::Range alone would also take octal and hexadecimal numbers.
  const auto is_decimal = [](const std::string& text) { return parse_whole(text).has_value(); };
  const CLI::Validator decimal_in_range = accepting(is_decimal, "") & CLI::Range(least, most);
  return decimal_in_range.description(fmt::format("a whole number from {} to {}", least, most));
}

CLI::Validator size_between(Bytes least, Bytes most) {
  const auto is_in_range = [least, most](const std::string& text) {
    const auto size = parse_size(text);
    return size && size->count >= least.count && size->count <= most.count;
  };
  return accepting(is_in_range,
                   fmt::format("a size from {} to {}", format_size(least), format_size(most)));
}

CLI::Validator time_up_to(std::chrono::hours most) {
  const auto is_in_range = [most](const std::string& text) {
    const auto time = parse_duration(text);
    return time && *time >= 1ms && *time <= most;
  };
  return accepting(is_in_range, fmt::format("a time from 1ms to {}h, such as 5m", most.count()));
}

CLI::Validator time_up_to_a_day() { return time_up_to(24h); }

CLI::Validator rate() {
  const auto is_rate = [](const std::string& text) {
    return service::parse_rate(text).has_value();
  };
  return accepting(is_rate, "a rate such as 60/min (or /s, /h, /day)");
}

CLI::Validator node_name() {
  const auto is_name = [](const std::string& text) {
    return text.size() <= max_node_name && is_word(text, "._-");
  };
  return accepting(is_name, "a name of up to 63 letters, digits and . _ -");
}

CLI::Validator log_level() {
  // spdlog reads a name that it does not know as "off".
  const auto is_level = [](const std::string& text) {
    return spdlog::level::from_str(text) != spdlog::level::off;
  };
  return accepting(is_level, "debug, info or warn");
}

CLI::Validator all_or_one_of(const std::vector<std::string>& names,
                             const std::string& description) {
  const auto is_listed = [names](const std::string& text) {
    const std::string name = to_lower(trim(text));
    return name == "all" || std::ranges::count(names, name) > 0;
  };
  return accepting(is_listed, description);
}

// The adapters that a flag's values name, where "all" stands for every one that is available.
std::vector<std::string> chosen_adapters(const std::vector<std::string>& given,
                                         const std::vector<std::string>& available) {
  std::vector<std::string> chosen;
  for (const std::string& text : given) chosen.push_back(to_lower(trim(text)));
  return std::ranges::count(chosen, "all") > 0 ? available : chosen;
}

struct FlagCheck {
  const char* name;
  std::optional<std::string> text;  // A flag that was not given is not checked.
  CLI::Validator validator;
};

// The validators are called here and not by CLI11's parser, because some depend on the policies or
// on other flags, and because the parser may skip a bad MAYFLY_* variable without an error.
Expected<void> check_flags(const ServeFlags& flags, Bytes largest_memory) {
  // If --max-body is bad, its own check fails before the one that uses this.
  const Bytes body = std::min(parse_size(flags.max_body).value_or(Bytes()), largest_body);
  const Bytes two_bodies{2 * body.count};
  std::vector<FlagCheck> checks{
      {"--pool", flags.pool, whole_number(0, 1000)},
      {"--max-sessions", flags.max_sessions, whole_number(0, 10'000)},
      {"--session-idle", flags.session_idle, time_up_to_a_day()},
      {"--session-max-age", flags.session_max_age, time_up_to_a_day()},
      {"--session-cpu", flags.session_cpu, time_up_to_a_day()},
      {"--max-paused", flags.max_paused, whole_number(0, 10'000)},
      {"--paused-max-age", flags.paused_max_age, time_up_to(30 * 24h)},
      {"--paused-total-size", flags.paused_total_size, size_between({mib}, {1024 * gib})},
      {"--paused-key-size", flags.paused_key_size, size_between({mib}, {1024 * gib})},
      {"--node-name", flags.node_name, node_name()},
      {"--max-memory", flags.max_memory, size_between(largest_memory, {mib * gib})},
      {"--queue", flags.queue, whole_number(0, 10'000)},
      {"--max-running", flags.max_running, whole_number(1, 10'000)},
      {"--rate", flags.rate, rate()},
      {"--key-rate", flags.key_rate, rate()},
      {"--max-body", flags.max_body, size_between({kib}, largest_body)},
      {"--read-timeout", flags.read_timeout, time_up_to_a_day()},
      {"--max-in-flight", flags.max_in_flight, size_between(two_bodies, {1024 * gib})},
      {"--log-level", flags.log_level, log_level()}};
  const std::vector<std::string> known = compat::adapter_names();
  for (const std::string& name : flags.compat)
    checks.push_back({"--compat", name, all_or_one_of(known, "all, or any of " + join(known))});
  const std::vector<std::string> enabled = chosen_adapters(flags.compat, known);
  for (const std::string& name : flags.open)
    checks.push_back({"--open", name, all_or_one_of(enabled, "an adapter that --compat turns on")});

  for (const FlagCheck& check : checks) {
    if (!check.text || check.validator(*check.text).empty()) continue;
    const std::string expected = check.validator.get_description();
    return fail("usage",
                fmt::format("{} is {}, which is not {}", check.name, quote(*check.text), expected),
                "Give " + expected + ".");
  }
  return {};
}

// These convert the values of flags that have passed check_flags.
std::size_t to_count(const std::string& text) {
  return static_cast<std::size_t>(parse_whole(text).value());
}
std::int64_t to_bytes(const std::string& text) { return parse_size(text).value().count; }
Millis to_time(const std::string& text) { return parse_duration(text).value(); }

Failure name_is_taken(const Policy& policy) {
  return fail("usage", "two policies are named " + quote(policy.name()),
              "Rename one of the files.");
}

Expected<std::vector<Policy>> load_policies(std::vector<std::string> names) {
  if (names.empty()) names.emplace_back("default");
  std::vector<Policy> policies;
  for (const std::string& name : names) {
    const auto policy = Policy::load(name);
    if (!policy) return failure(policy);
    if (std::ranges::count(policies, policy->name(), &Policy::name) > 0)
      return name_is_taken(*policy);
    policies.push_back(*policy);
  }
  return policies;
}

// Reads PATH[=POLICY]. A policy that no --policy has named is added, for sockets alone.
Expected<void> add_docker_socket(const std::string& flag, ServeSettings& settings) {
  const std::size_t equals = flag.find('=');
  std::string path = flag.substr(0, equals);
  // People copy this from DOCKER_HOST.
  constexpr std::string_view scheme = "unix://";
  if (path.starts_with(scheme)) path.erase(0, scheme.size());
  if (path.empty()) {
    return fail("usage", fmt::format("--docker-socket is {}, which has no path", quote(flag)),
                "Write it as /run/app/docker.sock or /run/app/docker.sock=policy.yaml.");
  }
  if (equals == std::string::npos) {
    settings.docker_sockets.push_back({path, settings.policies.front().name()});
    return {};
  }
  const auto policy = Policy::load(flag.substr(equals + 1));
  if (!policy) return failure(policy);
  const auto known = std::ranges::find(settings.policies, policy->name(), &Policy::name);
  if (known == settings.policies.end()) {
    settings.policies.push_back(*policy);
    settings.service.private_policies.push_back(policy->name());
  } else if (known->hash() != policy->hash()) {
    return name_is_taken(*policy);
  }
  settings.docker_sockets.push_back({path, policy->name()});
  return {};
}

Expected<void> add_docker_sockets(const ServeFlags& flags, ServeSettings& settings) {
  for (const std::string& flag : flags.docker_sockets) {
    // An empty MAYFLY_DOCKER_SOCKET means that there is none.
    if (flag.empty()) continue;
    if (auto added = add_docker_socket(flag, settings); !added) return added;
  }
  settings.service.has_local_users = !settings.docker_sockets.empty();
  settings.serves_http = flags.listen != "none";
  if (settings.serves_http) return {};
  if (settings.docker_sockets.empty()) {
    return fail("usage", "with --listen none and no --docker-socket, there is nothing to serve",
                "Give an address to --listen, or add --docker-socket PATH.");
  }
  // Nobody could use any other policy, so none gets a pool.
  std::erase_if(settings.policies, [&](const Policy& policy) {
    return std::ranges::count(settings.docker_sockets, policy.name(),
                              &DockerSocketSettings::policy) == 0;
  });
  return {};
}

Expected<http::CertificatePtr> load_certificate(const ServeFlags& flags, bool serves_http) {
  if (!flags.tls_cert && !flags.tls_key) return nullptr;
  if (!flags.tls_cert || !flags.tls_key) {
    return fail("usage", "TLS needs both --tls-cert and --tls-key",
                "Give both. If one file has the certificate and its key, name it twice.");
  }
  if (!serves_http) {
    return fail("usage", "with --listen none, there is no port for TLS",
                "Give an address to --listen, or leave out --tls-cert and --tls-key.");
  }
  return http::Certificate::load(*flags.tls_cert, *flags.tls_key);
}

// Guests mostly wait or are brief, so more of them run at once than there are cores.
std::size_t default_max_running() { return std::max(8U, 2 * std::thread::hardware_concurrency()); }

std::int64_t host_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::int64_t default_max_memory() { return host_memory() * 3 / 4; }

service::PauseLimits read_pause_limits(const ServeFlags& flags) {
  const std::int64_t total =
      flags.paused_total_size ? to_bytes(*flags.paused_total_size) : host_memory() / 8;
  const std::int64_t usual_share = flags.keys ? total / 4 : total;
  return {.per_key = to_count(flags.max_paused),
          .key_size = {flags.paused_key_size ? to_bytes(*flags.paused_key_size) : usual_share},
          .total_size = {total},
          .max_age = to_time(flags.paused_max_age)};
}

// One caller can fill every running slot and have at least four bodies on their way. With keys,
// that much is one key's share, and the rest is left for the other keys.
std::int64_t default_max_in_flight(const ServeSettings& settings) {
  const std::int64_t largest_result =
      std::ranges::max(settings.policies, {}, &Policy::max_result_bytes).max_result_bytes();
  const auto results = static_cast<std::int64_t>(settings.service.max_running) * largest_result;
  // Bodies may take only half of the budget.
  const std::int64_t for_one_caller = 2 * std::max(results, 4 * settings.http.max_body);
  if (!settings.service.key_file && !settings.service.has_local_users) return for_one_caller;
  return service::Budget::capacity_for_share(for_one_caller);
}

void read_service_options(const ServeFlags& flags, service::ServiceOptions& options) {
  options.key_file = flags.keys;
  options.audit_file = flags.audit.value_or("");
  options.session.idle_timeout = to_time(flags.session_idle);
  options.session.max_age = to_time(flags.session_max_age);
  options.session.background_cpu = to_time(flags.session_cpu);
  if (flags.node_name) options.session.id_prefix = *flags.node_name + "-";
  if (flags.rate) {
    const service::Rate per_user = service::parse_rate(*flags.rate).value();
    options.user_rate = per_user;
    options.key_rate = {.count = users_per_key * per_user.count, .period = per_user.period};
  }
  if (flags.key_rate) options.key_rate = service::parse_rate(*flags.key_rate);
  options.max_running = flags.max_running ? to_count(*flags.max_running) : default_max_running();
  options.max_waiting = to_count(flags.queue);
  options.max_sessions_per_key = to_count(flags.max_sessions);
  options.pause = read_pause_limits(flags);
  options.max_memory = flags.max_memory ? to_bytes(*flags.max_memory) : default_max_memory();
}

}  // namespace

Expected<ServeSettings> read_settings(const ServeFlags& flags) {
  const auto runner = flags.engine.options();
  if (!runner) return failure(runner);
  const auto policies = load_policies(flags.policies);
  if (!policies) return failure(policies);
  ServeSettings settings;
  settings.policies = *policies;
  if (const auto added = add_docker_sockets(flags, settings); !added) return failure(added);
  const Bytes largest_memory{
      service::sandbox_memory(std::ranges::max(settings.policies, {}, service::sandbox_memory))};
  const auto checked = check_flags(flags, largest_memory);
  if (!checked) return failure(checked);
  auto certificate = load_certificate(flags, settings.serves_http);
  if (!certificate) return failure(certificate);

  settings.certificate = std::move(*certificate);
  settings.runner = *runner;
  settings.runner.on_pull_progress = log::info;
  settings.runner.pool_size = to_count(flags.pool);
  settings.runner.audit_file = flags.audit.value_or("");
  read_service_options(flags, settings.service);
  settings.http.max_body = to_bytes(flags.max_body);
  settings.http.max_connections = static_cast<unsigned>(
      settings.service.max_running + settings.service.max_waiting + spare_connections);
  settings.http.read_timeout = to_time(flags.read_timeout);
  settings.service.max_in_flight =
      flags.max_in_flight ? to_bytes(*flags.max_in_flight) : default_max_in_flight(settings);
  settings.adapters = chosen_adapters(flags.compat, compat::adapter_names());
  settings.open_adapters = chosen_adapters(flags.open, settings.adapters);
  return settings;
}

}  // namespace mayfly::cli
