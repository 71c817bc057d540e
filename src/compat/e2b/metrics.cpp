// The history of what a sandbox has used.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/timestamp.hpp"
#include "compat/e2b/control.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr std::int64_t max_sample_json = 256;

Expected<std::int64_t> read_unix_time(const Fields& query, const std::string& name,
                                      std::int64_t if_absent) {
  if (!query.contains(name)) return if_absent;
  if (const auto seconds = parse_whole(field(query, name))) return *seconds;
  return fail("invalid_request", fmt::format("{} is {}", name, quote(field(query, name))),
              "Give whole seconds since 1970.");
}

Json sample_json(const UsageSample& sample, const Lifecycle& sandbox) {
  const std::int64_t cpus = cpu_count(sandbox);
  const double share = std::min(sample.busy_cores / static_cast<double>(cpus), 1.0);
  return {{"timestamp", format_timestamp(sample.time)},
          {"timestampUnix", unix_seconds(sample.time)},
          {"cpuCount", cpus},
          {"cpuUsedPct", std::round(share * 10'000) / 100},
          {"memUsed", sample.memory->count},
          {"memCache", sample.cache.count},
          {"memTotal", sandbox.policy().memory_bytes()},
          {"diskUsed", sample.disk.used.count},
          {"diskTotal", sample.disk.size.count}};
}

}  // namespace

Expected<Response> show_metrics(Service& service, Exchange& exchange, Lifecycle& sandbox) {
  const auto start = read_unix_time(exchange.query, "start", 0);
  if (!start) return failure(start);
  const auto end = read_unix_time(exchange.query, "end", INT64_MAX);
  if (!end) return failure(end);
  if (*start > *end) return fail("invalid_request", "start is after end", "Swap them.");

  const std::vector<UsageSample> samples = sandbox.usage().samples();
  const auto reserved =
      service.reserve_reply(*exchange.caller, std::ssize(samples) * max_sample_json);
  if (!reserved) return failure(reserved);
  Json selected = Json::array();
  for (const UsageSample& sample : samples) {
    if (!sample.memory) return unsupported("metrics on a host that counts no sandbox's memory");
    if (unix_seconds(sample.time) < *start || unix_seconds(sample.time) > *end) continue;
    selected.push_back(sample_json(sample, sandbox));
  }
  return json_reply(selected);
}

}  // namespace mayfly::compat::e2b
