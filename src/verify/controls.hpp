#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace mayfly::verify {

/// A control makes a probe's attempt outside any sandbox, to show that the attempt can succeed.
struct Control {
  enum class Outcome {
    succeeded,
    failed,
    not_shown,  ///< This host cannot show it, for example because mayfly is not root.
  };

  Outcome outcome;
  std::string detail;  ///< What happened, in a few words for the report.
};

/// Every control is bounded, leaves nothing behind and reads no secret. Some of them fork, so no
/// other thread may be at work meanwhile.
namespace control {

/// Opens /etc/shadow, without reading it.
[[nodiscard]] Control open_shadow();
/// Creates a file in /, and removes it.
[[nodiscard]] Control write_to_root();
[[nodiscard]] Control connect_to(std::uint16_t loopback_port);
/// Keeps that many child processes alive at once.
[[nodiscard]] Control fork_many(std::int64_t count);
/// Fills that much memory in a child process.
[[nodiscard]] Control allocate(std::int64_t bytes);
/// Succeeds if the workers together get more than that many CPUs.
[[nodiscard]] Control use_cpus(double cpus, std::int64_t workers);
/// Lets a child process live for that long.
[[nodiscard]] Control run_for(std::chrono::milliseconds duration);
/// Succeeds if a child process inherits the environment variable.
[[nodiscard]] Control read_variable(const char* name);

}  // namespace control
}  // namespace mayfly::verify
