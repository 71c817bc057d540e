#pragma once

#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// What a fork of the starter takes along. Its other descriptors are closed at once.
struct NewSandbox {
  wire::Texts cgroups;  ///< The host's paths of the cgroups that it must make.
  bool is_template = false;
  int frames = -1;
  int errors = -1;
  int template_socket = -1;  ///< It is -1 for a sandbox that gets no forked interpreter.
  int host_root = -1;        ///< See HostFiles.
};

/// Makes the cgroups, namespaces and root that the host's first frames ask for, and gives up the
/// starter's rights. The process then becomes the sandbox's supervisor, or a template.
[[noreturn]] void become_sandbox(const NewSandbox& sandbox);

}  // namespace mayfly::supervisor
