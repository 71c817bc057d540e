#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "mayfly/session.hpp"
#include "sandbox/channel.hpp"
#include "sandbox/file_details.hpp"
#include "sandbox/files.hpp"

namespace mayfly {

struct FileReply {
  CollectedFiles collected;          ///< What `get` and `get_tree` give.
  std::vector<FileDetails> listing;  ///< What `list` and `describe` give.
  std::vector<FileEvent> events;     ///< What `get_events` gives.
  wire::Id id = wire::sandbox_id;    ///< The id that the request had.
};

/// Sends the uploads and then the request, and waits for the reply. If the supervisor does not
/// answer in time, the channel is abandoned. Thread-safe.
[[nodiscard]] Expected<FileReply> request_files(Channel& channel, const wire::Access& access,
                                                std::span<const Upload> uploads,
                                                const std::stop_token& stop);

}  // namespace mayfly
