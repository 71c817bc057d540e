#include "backend/fork/template.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <tuple>
#include <utility>

#include "backend/common/launch_limit.hpp"
#include "backend/common/start_failure.hpp"
#include "base/kernel_files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::forking {
namespace {

constexpr int stop_check_interval_ms = 50;
constexpr const char* subject = "the template interpreter";

// A CPU quota would limit the rate of forks. Each fork, and its helper, is a task of the template's
// cgroup until it has joined its own.
local::CgroupLimits template_limits(const SandboxSpec& spec) {
  const auto forks_under_way = static_cast<std::int64_t>(max_concurrent_launches());
  local::CgroupLimits limits = local::cgroup_limits_of(spec, forks_under_way + 1);
  limits.cpu_quota.reset();
  return limits;
}

}  // namespace

Template::Template(std::shared_ptr<Starter> starter, local::Launch launch, Fd socket)
    : lease_(std::move(starter), std::move(launch), wire::template_name_prefix),
      socket_(std::move(socket)) {}

Expected<std::shared_ptr<Template>> Template::start(std::shared_ptr<Starter> starter,
                                                    local::Launch launch,
                                                    const std::stop_token& stop) {
  auto sockets = local::make_socket_pair(SOCK_SEQPACKET);
  if (!sockets) return failure(sockets);
  const local::CgroupLimits limits = template_limits(launch.spec);
  auto python =
      std::make_shared<Template>(std::move(starter), std::move(launch), std::move(sockets->ours));
  const auto started = python->lease_.start_template(sockets->theirs, limits);
  if (!started) return failure(started);
  sockets->theirs.reset();
  const auto ready = python->wait_until_ready(stop);
  if (!ready) return failure(ready);
  return python;
}

bool Template::is_usable() const {
  if (is_retired_ || lease_.starter().is_retired()) return false;
  return !can_fork_ || !local::has_hung_up(socket_);
}

// The answer is empty if the Python has ended.
Expected<std::string> Template::wait_for_answer(const std::stop_token& stop) {
  const Deadline deadline = Clock::now() + startup_limit;
  std::array watched{pollfd{socket_.get(), POLLIN, 0},
                     pollfd{lease_.error_stream().get(), POLLIN, 0}};
  while (Clock::now() < deadline) {
    if (stop.stop_requested()) return cancelled();
    if (poll(watched.data(), watched.size(), stop_check_interval_ms) <= 0) continue;
    // Reading what the imports print keeps them from blocking, and the lease keeps the end of it.
    if ((watched[1].revents & POLLHUP) != 0) watched[1].fd = -1;
    if (watched[1].revents == POLLIN) {
      std::ignore = lease_.diagnostics();
    } else if (watched[0].revents != 0) {
      return read_small_file(socket_);
    }
  }
  return lease_.give_up_waiting(subject);
}

Expected<void> Template::wait_until_ready(const std::stop_token& stop) {
  const auto answer = wait_for_answer(stop);
  if (!answer) return failure(answer);
  if (answer->empty()) return lease_.explain_early_end(subject);

  const SandboxSpec& spec = lease_.spec();
  const std::string python = fmt::format("{} of {}", spec.commands.run.front(), spec.image.name);
  can_fork_ = answer->front() == wire::template_is_ready;
  if (!can_fork_) {
    log::warn(fmt::format("{} cannot be a template, and is started in each sandbox: {}", python,
                          trim(lease_.diagnostics())));
    return {};
  }
  if (answer->size() > 1) {
    log::warn(fmt::format("the `preload` of {} has made what no fork can keep: {}", python,
                          answer->substr(1)));
  }
  // The imports had the policy's limit. From here on, the kernel charges the page tables of every
  // living fork to the template, and the number of sandboxes must not be able to kill it.
  lease_.starter().cgroups().lift_memory_limit(lease_.id());
  return {};
}

}  // namespace mayfly::forking
