#include "sandbox/upload.hpp"

namespace mayfly {

WaitEnd send_files(Channel& channel, Channel::Lock& lock, wire::Id id,
                   std::span<const Upload> files, const std::function<bool()>& has_failed,
                   const WaitLimits& limits) {
  const auto has_left = [&] { return has_failed() || !channel.has_queued(id); };
  // One file is queued at a time, so that the frames of other processes can go between them.
  for (const Upload& file : files) {
    const wire::FileHeader header{file.path,    std::ssize(file.content), file.placement,
                                  file.mode,    file.link_target,         file.modified_seconds,
                                  file.metadata};
    channel.send(wire::Type::file, id, wire::encode(header));
    channel.send_chunks(wire::Type::file_data, id, file.content);
    const WaitEnd end = channel.wait(lock, has_left, limits);
    if (end != WaitEnd::satisfied || has_failed()) return end;
  }
  return WaitEnd::satisfied;
}

}  // namespace mayfly
