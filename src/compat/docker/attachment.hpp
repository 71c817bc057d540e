#pragma once

#include <memory>

#include "compat/docker/output_format.hpp"
#include "container/streams.hpp"
#include "http/response.hpp"

namespace mayfly::compat::docker {

/// What a client's connection is joined to, for an attach or an exec.
struct Attachment {
  enum class Input {
    none,
    until_its_end,  ///< The end of the client's input is the end of the process's stdin.
    shared,         ///< The end of the client's input ends the attachment, and stdin stays open.
  };

  std::shared_ptr<container::Streams> streams;
  OutputFormat format;
  container::OutputLog::Position start{};
  bool follows = true;  ///< If false, only the output so far is sent.
  Input input = Input::none;
};

/// Makes the reply that takes the connection over, and copies bytes both ways until the process
/// ends or the client leaves.
[[nodiscard]] http::Response attach_connection(Attachment attachment);

}  // namespace mayfly::compat::docker
