#include "base/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "base/text.hpp"

namespace mayfly::log {
namespace {

void write(spdlog::level::level_enum level, std::string_view message) {
  if (const auto registered = spdlog::get("mayfly")) {
    registered->log(level, "{}", printable(message));
  } else if (level >= spdlog::level::warn) {
    spdlog::logger("mayfly", std::make_shared<spdlog::sinks::stderr_sink_mt>())
        .log(level, "{}", printable(message));
  }
}

}  // namespace

void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }

}  // namespace mayfly::log
