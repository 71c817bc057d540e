#include "backend/fork/starter.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "backend/common/start_failure.hpp"
#include "backend/fork/requirements.hpp"
#include "base/crypto.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"
#include "wire/descriptor_message.hpp"
#include "wire/fork_protocol.hpp"
#include "wire/frames.hpp"

namespace mayfly::forking {
namespace {

constexpr auto answer_limit = 20s;

std::string volume_folder(const local::SharedResources& shared) {
  return fmt::format("{}/layer{}", shared.programs.path, wire::volume_path);
}

Failure cannot_reach_starter() {
  return fail_retryable("start_failed",
                        "the starter of sandboxes does not answer: " + errno_text(errno),
                        "Send the run again.");
}

}  // namespace

Expected<std::shared_ptr<Starter>> Starter::start(const local::SharedResources& shared,
                                                  const PolicySpec& policy) {
  auto starter = std::make_shared<Starter>();
  auto filters = compile_layered_filters(policy.capabilities);
  if (!filters) return failure(filters);
  starter->filters_ = std::move(*filters);
  if (auto spawned = starter->spawn(shared); !spawned) return failure(spawned);
  if (auto sent = starter->send_settings(shared, policy); !sent) return failure(sent);
  if (auto ready = starter->wait_until_ready(); !ready) return failure(ready);
  return starter;
}

Expected<void> Starter::spawn(const local::SharedResources& shared) {
  const std::string name = "mayfly-" + random_hex(8);
  cgroup_parents_ = shared.cgroups->own_folders(name);
  wire::Leftovers leftovers;
  leftovers.lifetime_seconds = wire::as_long_as_mayfly;
  leftovers.cgroups = cgroup_parents_;
  auto keeper = local::Keeper::spawn_in_new_folder(shared.programs, name, leftovers, streams_);
  if (!keeper) return failure(keeper);
  keeper_ = std::move(*keeper);

  auto group = shared.cgroups->make_group(name);
  if (!group) return failure(group);
  cgroups_ = std::move(*group);
  keeper_->start({.argv = {volume_folder(shared) + "/supervisor", "start"}});
  return {};
}

Expected<void> Starter::send_settings(const local::SharedResources& shared,
                                      const PolicySpec& policy) const {
  const auto images = cache::folder("images");
  if (!images) return failure(images);
  const GuestUser user{policy.user.uid, policy.user.gid, policy.capabilities};
  const wire::StarterSettings settings{
      .images_folder = *images,
      .volume_folder = volume_folder(shared),
      .cgroup_parents = cgroup_parents_,
      .uid = user.uid,
      .gid = user.gid,
      .capabilities = static_cast<wire::Number>(capability_mask(user)),
      .filter = filters_.starter};
  std::string frame;
  wire::append_frame(frame, wire::Type::confine, wire::encode(settings));
  // The frame is much smaller than the socket's buffer. A failure shows as the stream's end.
  send(streams_.output.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
  return {};
}

Expected<void> Starter::wait_until_ready() const {
  if (local::poll_until(streams_.output, POLLIN, Clock::now() + answer_limit) == 0) {
    return came_up_too_late("the starter of sandboxes");
  }
  char answer = 0;
  if (read(streams_.output.get(), &answer, 1) == 1) return {};
  const std::string printed = printable(trim(read_small_file(streams_.errors)));
  const std::string message = "the runtime fork does not start: " + printed;
  const bool is_refusal =
      printed.ends_with(errno_text(EPERM)) || printed.ends_with(errno_text(EACCES));
  if (is_refusal) return fail("runtime_missing", message, how_to_allow_user_namespaces);
  return fail_retryable("start_failed", message, "Check the host's load, and this user's limits.");
}

bool Starter::is_alive() const { return !local::has_hung_up(streams_.output); }

Expected<void> Starter::order(const std::string& name, std::span<const int> descriptors) const {
  wire::SandboxName padded{};
  name.copy(padded.data(), padded.size() - 1);
  wire::DescriptorMessage message(padded.data(), padded.size());
  message.attach(descriptors);
  const Deadline deadline = Clock::now() + answer_limit;
  // The kernel takes so short a message whole or not at all, so threads need no lock here.
  while (sendmsg(streams_.output.get(), message.get(), MSG_NOSIGNAL) < 0) {
    if (errno != EAGAIN || local::poll_until(streams_.output, POLLOUT, deadline) == 0) {
      return cannot_reach_starter();
    }
  }
  return {};
}

}  // namespace mayfly::forking
