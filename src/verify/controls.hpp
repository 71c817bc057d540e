#pragma once

#include <chrono>
#include <cstdint>
#include <string>

/// What each probe tries, done outside any sandbox to show that it can succeed. All are bounded,
/// leave nothing behind and read no secret. Some fork, so call them before any thread is started.
namespace mayfly::verify {

struct Control {
  enum class Outcome { succeeded, failed, not_shown } outcome;
  std::string detail;
};

namespace control {

[[nodiscard]] Control open_shadow();
[[nodiscard]] Control write_to_root();
[[nodiscard]] Control connect_to(std::uint16_t loopback_port);
[[nodiscard]] Control fork_many(std::int64_t count);
[[nodiscard]] Control allocate(std::int64_t bytes);
/// Succeeds if the workers together get more than that many CPUs.
[[nodiscard]] Control use_cpus(double cpus, std::int64_t workers);
[[nodiscard]] Control outlast(std::chrono::milliseconds time);
[[nodiscard]] Control read_variable(const char* name);

}  // namespace control
}  // namespace mayfly::verify
