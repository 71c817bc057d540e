#include "base/signal_names.hpp"

#include <array>
#include <csignal>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace mayfly {
namespace {

// Docker numbers the real-time signals as glibc does, whichever C library the image has.
constexpr int first_real_time_signal = 34;
constexpr int last_real_time_signal = 64;
// The lower half of them is named from RTMIN upwards, and the upper half from RTMAX downwards.
constexpr int max_steps_from_first = 15;
constexpr int max_steps_from_last = 14;

constexpr auto signal_names = std::to_array<std::pair<std::string_view, int>>({
    {"ABRT", SIGABRT},
    {"ALRM", SIGALRM},
    {"BUS", SIGBUS},
    {"CHLD", SIGCHLD},
    {"CLD", SIGCHLD},
    {"CONT", SIGCONT},
    {"FPE", SIGFPE},
    {"HUP", SIGHUP},
    {"ILL", SIGILL},
    {"INT", SIGINT},
    {"IO", SIGIO},
    {"IOT", SIGIOT},
    {"KILL", SIGKILL},
    {"PIPE", SIGPIPE},
    {"POLL", SIGPOLL},
    {"PROF", SIGPROF},
    {"PWR", SIGPWR},
    {"QUIT", SIGQUIT},
    {"RTMAX", last_real_time_signal},
    {"RTMIN", first_real_time_signal},
    {"SEGV", SIGSEGV},
    {"STKFLT", SIGSTKFLT},
    {"STOP", SIGSTOP},
    {"SYS", SIGSYS},
    {"TERM", SIGTERM},
    {"TRAP", SIGTRAP},
    {"TSTP", SIGTSTP},
    {"TTIN", SIGTTIN},
    {"TTOU", SIGTTOU},
    {"URG", SIGURG},
    {"USR1", SIGUSR1},
    {"USR2", SIGUSR2},
    {"VTALRM", SIGVTALRM},
    {"WINCH", SIGWINCH},
    {"XCPU", SIGXCPU},
    {"XFSZ", SIGXFSZ},
});

// Reads the number from 1 to `most` that follows the prefix.
std::optional<int> number_after(std::string_view prefix, std::string_view text, int most) {
  if (!text.starts_with(prefix)) return std::nullopt;
  const auto number = parse_whole(text.substr(prefix.size()));
  if (!number || *number < 1 || *number > most) return std::nullopt;
  return static_cast<int>(*number);
}

}  // namespace

std::optional<int> parse_signal(std::string_view text) {
  if (const auto number = number_after("", text, last_real_time_signal)) return number;

  std::string name = to_upper(text);
  if (name.starts_with("SIG")) name.erase(0, 3);
  for (const auto& [known, number] : signal_names) {
    if (name == known) return number;
  }
  if (const auto steps = number_after("RTMIN+", name, max_steps_from_first)) {
    return first_real_time_signal + *steps;
  }
  if (const auto steps = number_after("RTMAX-", name, max_steps_from_last)) {
    return last_real_time_signal - *steps;
  }
  return std::nullopt;
}

}  // namespace mayfly
