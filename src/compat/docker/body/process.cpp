#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/signal_names.hpp"
#include "base/text.hpp"
#include "compat/docker/body/readers.hpp"
#include "compat/docker/body/table.hpp"

namespace mayfly::compat::docker::body {
namespace {

constexpr std::size_t max_image_name_size = 512;
constexpr std::size_t max_arguments = 4096;
constexpr std::size_t max_variables = 1024;
constexpr std::size_t max_labels = 256;
constexpr std::size_t max_label_name_size = 1024;

void read_restart_name(const Field& field, Draft& /*draft*/) {
  const std::string name = field.text();
  if (is_one_of(name, "always on-failure unless-stopped")) {
    lower(field, {"a container is never restarted automatically"});
  } else if (name != "no") {
    field.reject(fmt::format("is {}, which is not a restart policy", quote(name)),
                 "Leave out --restart.");
  }
}

void read_health_test(const Field& field, Draft& /*draft*/) {
  const std::vector<std::string> test = field.texts(max_arguments);
  const bool turns_it_off = !test.empty() && test.front() == "NONE";
  if (!turns_it_off) lower(field, {"mayfly runs no health check"});
}

void read_log_driver(const Field& field, Draft& draft) {
  const std::string driver = field.text();
  if (driver == "none") {
    draft.config.serves_logs = false;
  } else if (!is_one_of(driver, "json-file local")) {
    lower(field, {"mayfly keeps a container's logs itself, and sends them nowhere"});
  }
}

}  // namespace

void read_image(const Field& field, Draft& draft) {
  draft.config.image = field.text(max_image_name_size);
}

void read_command(const Field& field, Draft& draft) {
  draft.config.process.command = field.texts(max_arguments);
}

void read_entrypoint(const Field& field, Draft& draft) {
  std::vector<std::string> words = field.texts(max_arguments);
  // This is how `docker run --entrypoint ""` clears the image's entrypoint.
  if (words.size() == 1 && words.front().empty()) words.clear();
  draft.config.entrypoint = std::move(words);
}

void read_env(const Field& field, Draft& draft) {
  std::vector<std::string>& env = draft.config.process.env;
  std::map<std::string, std::size_t> index_of_name;
  for (const Field& item : field.items(max_variables)) {
    std::string entry = item.text();
    const std::size_t equals = entry.find('=');
    // `docker run -e NAME` sends the bare name if the client's own environment lacks it.
    if (equals == std::string::npos) continue;
    if (equals == 0) {
      item.reject("has no name", "Write each variable as NAME=value.");
      continue;
    }
    // The last value of a name wins.
    const auto [known, is_new] = index_of_name.emplace(entry.substr(0, equals), env.size());
    if (is_new) env.emplace_back();
    env[known->second] = std::move(entry);
  }
}

void read_working_dir(const Field& field, Draft& draft) {
  draft.config.process.directory = field.sandbox_path(field.text());
}

container::TerminalSize terminal_size_of(const Field& field) {
  const std::vector<Field> sides = field.items(2);
  if (sides.size() != 2) {
    field.reject("must have two numbers", "Give the rows, and then the columns.");
    return {};
  }
  return {.rows = static_cast<std::uint16_t>(sides[0].number(0, UINT16_MAX)),
          .columns = static_cast<std::uint16_t>(sides[1].number(0, UINT16_MAX))};
}

void read_console_size(const Field& field, Draft& draft) {
  draft.config.process.terminal_size = terminal_size_of(field);
}

void read_labels(const Field& field, Draft& draft) {
  for (const auto& [key, value] : field.entries(max_labels)) {
    const std::string name = field.keep(key, max_label_name_size);
    draft.config.labels[name] = value.text();
  }
}

void read_stop_signal(const Field& field, Draft& draft) {
  const std::string name = field.text();
  draft.config.stop_signal = parse_signal(name);
  if (!draft.config.stop_signal) {
    field.reject(fmt::format("is {}, which is not a signal", quote(name)),
                 "Give a name such as SIGTERM, or a number from 1 to 64.");
  }
}

void read_stop_timeout(const Field& field, Draft& draft) {
  // A negative number means no limit. The container's own deadline still applies.
  const std::int64_t seconds = field.number(INT32_MIN, INT32_MAX);
  draft.config.stop_timeout = std::chrono::seconds(seconds < 0 ? INT32_MAX : seconds);
}

void read_restart_policy(const Field& field, Draft& draft) {
  static const Table<Draft> table{{"Name", read_restart_name}, {"MaximumRetryCount", Ignored{}}};
  read_members(table, Members(field), draft);
}

void read_health_check(const Field& field, Draft& draft) {
  static const Table<Draft> table{{"Test", read_health_test},   {"Interval", Ignored{}},
                                  {"Timeout", Ignored{}},       {"StartPeriod", Ignored{}},
                                  {"StartInterval", Ignored{}}, {"Retries", Ignored{}}};
  read_members(table, Members(field), draft);
}

void read_log_config(const Field& field, Draft& draft) {
  static const Table<Draft> table{
      {"Type", read_log_driver},
      {"Config", Lowered{"the policy's limits.output bounds a container's logs"}},
  };
  read_members(table, Members(field), draft);
}

}  // namespace mayfly::compat::docker::body
