// The part of Sandbox that asks how full the scratch folders are.

#include <algorithm>

#include "sandbox/sandbox.hpp"

namespace mayfly {

std::optional<DiskUse> Sandbox::disk_use(const WaitLimits& limits) {
  std::optional<wire::Usage> usage;
  Channel::Lock lock = channel_.lock();
  const wire::Id id = channel_.open([&](const wire::Frame& frame) {
    if (usage || frame.type != wire::Type::usage) return false;
    usage = wire::decode<wire::Usage>(frame.payload);
    return usage.has_value();
  });
  const wire::Access access{.kind = wire::Access::get_usage};
  channel_.send(wire::Type::access, id, wire::encode(access));
  std::ignore = channel_.wait(
      lock, [&] { return usage.has_value(); }, limits);
  // The request starts nothing in the sandbox, so there is nothing to cancel.
  channel_.close(id);
  if (!usage) return std::nullopt;

  std::int64_t size = 0;
  for (const ScratchFolder& folder : spec().mounts.scratch) size += folder.size.count;
  return DiskUse{.used = {std::min(usage->disk_used, size)}, .size = {size}};
}

}  // namespace mayfly
