#include <fmt/core.h>
#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "server/adapters/adapters.hpp"
#include "server/http.hpp"
#include "server/listener.hpp"
#include "server/service.hpp"

namespace mayfly::cli {
namespace {

using Text = std::optional<std::string>;

struct Flags {
  EngineFlags engine;
  std::vector<std::string> policies;
  std::string listen = "127.0.0.1:8470";
  std::string pool = "4";
  std::string queue = "256";
  std::string max_body = "32MiB";
  std::string read_timeout = "5s";
  std::string log_level = "info";
  std::vector<std::string> compat;
  std::vector<std::string> open;
  bool e2b_require_token = false;
  std::string max_sessions = "16";
  std::string session_idle = "5m";
  std::string session_max_age = "1h";
  std::string session_cpu = "10s";
  Text max_running;
  Text max_memory;
  Text max_in_flight;
  Text keys;
  Text rate;
  Text key_rate;
  Text audit;
  Text node_name;
};

struct Settings {
  server::ServiceOptions service;
  server::HttpLimits http;
  std::shared_ptr<audit::LogFile> audit_log;
  std::int64_t max_in_flight = 0;
  spdlog::level::level_enum log_level = spdlog::level::info;
};

// Reads flags' values, and keeps the first complaint.
class FlagReader {
 public:
  template <class T>
  T take(const char* name, const std::string& text, const std::optional<T>& value,
         const std::string& expected) {
    if (!value && outcome_)
      outcome_ =
          fail("usage", fmt::format("{} is {}, which is not {}", name, quote(text), expected),
               "Give " + expected + ".");
    return value.value_or(T{});
  }
  std::size_t count(const char* name, const std::string& text, std::int64_t least,
                    std::int64_t most) {
    const auto number = parse_whole(text);
    return take(name, text, number >= least && number <= most ? number : std::nullopt,
                fmt::format("a whole number from {} to {}", least, most));
  }
  std::int64_t size(const char* name, const std::string& text, Bytes least, Bytes most) {
    const auto bytes = parse_size(text);
    return take(name, text, bytes >= least && bytes <= most ? bytes : std::nullopt,
                fmt::format("a size from {} to {}", format_size(least), format_size(most)))
        .count;
  }
  Millis duration(const char* name, const std::string& text) {
    const auto time = parse_duration(text);
    return take(name, text, time >= 1ms && time <= 24h ? time : std::nullopt,
                "a time from 1ms to 24h, such as 5m");
  }
  server::Rate rate(const char* name, const std::string& text) {
    return take(name, text, server::parse_rate(text), "a rate such as 60/min (or /s, /h, /day)");
  }
  /// Names from a list, or "all" of them.
  std::vector<std::string> choices(const char* name, const std::vector<std::string>& given,
                                   const std::vector<std::string>& known,
                                   const std::string& expected) {
    std::vector<std::string> chosen;
    for (const std::string& text : given) {
      const std::string word = to_lower(trim(text));
      if (word == "all") return known;
      chosen.push_back(
          take(name, text, std::ranges::count(known, word) > 0 ? std::optional(word) : std::nullopt,
               expected));
    }
    return chosen;
  }
  [[nodiscard]] const Expected<void>& outcome() const { return outcome_; }

 private:
  Expected<void> outcome_;
};

Expected<std::vector<Policy>> load_policies(const std::vector<std::string>& names) {
  std::vector<Policy> policies;
  for (const std::string& name : names.empty() ? std::vector<std::string>{"default"} : names) {
    const auto policy = Policy::load(name);
    if (!policy) return failure(policy);
    if (std::ranges::count(policies, policy->name(), &Policy::name) > 0) {
      return fail("usage", "two policies are named " + quote(policy->name()),
                  "Rename one of the files.");
    }
    policies.push_back(*policy);
  }
  return policies;
}

Expected<Settings> settings_of(const Flags& flags) {
  const auto runner = flags.engine.options();
  if (!runner) return failure(runner);
  const auto policies = load_policies(flags.policies);
  if (!policies) return failure(policies);

  FlagReader reader;
  Settings settings;
  server::DispatchOptions& service = settings.service.dispatch;
  service.policies = *policies;
  service.runner = *runner;
  service.runner.on_pull_progress = log::info;
  service.runner.pool_size = reader.count("--pool", flags.pool, 0, 1000);
  service.runner.audit_file = flags.audit.value_or("");
  settings.service.key_file = flags.keys;
  service.has_keys = flags.keys.has_value();
  std::vector<std::string> known;
  for (const server::Adapter& adapter : server::adapters()) known.emplace_back(adapter.name);
  settings.service.adapters =
      reader.choices("--compat", flags.compat, known, "all, or any of " + join(known));
  settings.service.open_adapters = reader.choices("--open", flags.open, settings.service.adapters,
                                                  "an adapter that --compat turns on");
  settings.service.require_tokens = flags.e2b_require_token;
  service.max_sessions = reader.count("--max-sessions", flags.max_sessions, 0, 10'000);
  service.session.idle_timeout = reader.duration("--session-idle", flags.session_idle);
  service.session.max_age = reader.duration("--session-max-age", flags.session_max_age);
  service.session.background_cpu = reader.duration("--session-cpu", flags.session_cpu);
  if (const Text& name = flags.node_name) {
    const bool good = name->size() < 64 && is_word(*name, "._-");
    service.session.id_prefix = reader.take("--node-name", *name, good ? name : std::nullopt,
                                            "a name of up to 63 letters, digits and . _ -") +
                                "-";
  }
  const Bytes largest{std::ranges::max(*policies, {}, &Policy::memory_bytes).memory_bytes()};
  service.max_memory = flags.max_memory
                           ? reader.size("--max-memory", *flags.max_memory, largest, {mib * gib})
                           : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) * 3 / 4;
  // Guests mostly wait or are brief, so there are more of them than cores.
  service.max_waiting = reader.count("--queue", flags.queue, 0, 10'000);
  service.max_running = flags.max_running
                            ? reader.count("--max-running", *flags.max_running, 1, 10'000)
                            : std::max(8U, 2 * std::thread::hardware_concurrency());
  if (flags.rate) {
    service.user_rate = reader.rate("--rate", *flags.rate);
    service.key_rate = {10 * service.user_rate->count, service.user_rate->period};
  }
  if (flags.key_rate) service.key_rate = reader.rate("--key-rate", *flags.key_rate);
  settings.http = {reader.size("--max-body", flags.max_body, {kib}, {512 * mib}),
                   static_cast<unsigned>(service.max_running + service.max_waiting + 768),
                   reader.duration("--read-timeout", flags.read_timeout)};
  const std::int64_t results =
      static_cast<std::int64_t>(service.max_running) *
      std::ranges::max(*policies, {}, &Policy::max_result_bytes).max_result_bytes();
  settings.max_in_flight = flags.max_in_flight
                               ? reader.size("--max-in-flight", *flags.max_in_flight,
                                             {2 * settings.http.max_body}, {1024 * gib})
                               : 2 * std::max(results, 4 * settings.http.max_body);
  const auto level = spdlog::level::from_str(flags.log_level);
  settings.log_level = reader.take(
      "--log-level", flags.log_level,
      level != spdlog::level::off ? std::optional(level) : std::nullopt, "debug, info or warn");
  if (flags.audit) settings.audit_log = audit::LogFile::shared(*flags.audit);
  // A file that is wrong shows now, and not at the first request.
  return reader.outcome()
      .and_then([&] { return settings.audit_log ? settings.audit_log->open() : Expected<void>(); })
      .and_then([&] {
        return flags.keys ? server::read_keys(*flags.keys).map([](auto&& /*keys*/) {})
                          : Expected<void>();
      })
      .map([&] { return settings; });
}

void prepare_process(spdlog::level::level_enum log_level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("mayfly"));
  spdlog::set_level(log_level);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef __GLIBC__
  // glibc would keep a heap for each thread, and hold on to the largest body that each has seen.
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 256 * kib);
#endif
}

Expected<int> serve(const Flags& flags) {
  std::stop_source drain;
  std::stop_source abort;
  const Signals signals([&] { drain.request_stop() || abort.request_stop(); });
  const auto settings = settings_of(flags);
  if (!settings) return failure(settings);
  auto listener = server::listen_on(flags.listen, !flags.keys);
  if (!listener) return failure(listener);
  prepare_process(settings->log_level);

  server::Budget budget(settings->max_in_flight);
  server::Service service(settings->service, budget);
  const server::HttpServer http(std::move(listener->socket), service, budget, settings->http);
  log::info(fmt::format("listening on http://{}, with up to {} runs at once", listener->address,
                        settings->service.dispatch.max_running));
  while (sleep_for(1h, drain.get_token())) {
  }
  service.drain();
  log::info(fmt::format("draining {} requests; a second signal cancels them", http.in_flight()));
  while (http.in_flight() > 0 && sleep_for(20ms, abort.get_token())) {
  }
  return 0;
}

}  // namespace

Command serve_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{
      "serve",
      "Serve a fresh sandbox per HTTP request",
      {value("--listen", flags->listen, "Loopback only, unless there are --keys"),
       values("--policy", flags->policies,
              "A policy to offer; may be repeated, and the first is the default"),
       value("--pool", flags->pool, "Sandboxes to keep ready, per policy and language"),
       value("--max-running", flags->max_running,
             "Runs at once (default: twice the cores, at least 8)"),
       value("--max-memory", flags->max_memory,
             "Memory for runs and sessions (default: three quarters of the host's)"),
       value("--max-sessions", flags->max_sessions, "Sessions for each key"),
       value("--session-idle", flags->session_idle, "How long a session may go unused"),
       value("--session-max-age", flags->session_max_age, "How long a session may last"),
       value("--session-cpu", flags->session_cpu,
             "CPU time that a session may use between its runs"),
       value("--node-name", flags->node_name,
             "Starts each session's id, so that a balancer can find this host"),
       value("--queue", flags->queue, "Requests that may wait"),
       value("--keys", flags->keys, "A key file; every caller then needs a key"),
       value("--rate", flags->rate, "Runs for each key and end_user, such as 60/min"),
       value("--key-rate", flags->key_rate, "Runs for each key (default: 10 times --rate)"),
       value("--audit", flags->audit, "The audit log's file"),
       values(
           "--compat", flags->compat,
           "Other products' protocols to serve: mcp,e2b,sandboxfusion,dify,piston,judge0 or all"),
       values("--open", flags->open, "Those of them that need no key"),
       flag("--e2b-require-token", flags->e2b_require_token,
            "Refuse E2B's calls about contexts that come with a sandbox's id and no token"),
       value("--max-body", flags->max_body, "The largest request"),
       value("--max-in-flight", flags->max_in_flight, "Bytes of bodies and results held at once"),
       value("--read-timeout", flags->read_timeout,
             "How long a caller may take to send a small request"),
       value("--log-level", flags->log_level, "debug, info or warn")},
      [flags](const auto& /*rest*/) { return serve(*flags); }};
  command.reads_environment = true;
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
