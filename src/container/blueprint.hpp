#pragma once

#include <string>
#include <vector>

#include "container/config.hpp"
#include "container/peer.hpp"
#include "container/wall_time.hpp"
#include "mayfly/finding.hpp"
#include "plan/image_info.hpp"
#include "sandbox/kind.hpp"
#include "service/key.hpp"

namespace mayfly::container {

/// A process to start, with the image's and the container's defaults filled in.
struct ProcessPlan {
  std::vector<std::string> command;
  Environment env{};  ///< The variables that the client sets, over those of the sandbox.
  std::string directory{};
  bool terminal = false;
  TerminalSize terminal_size{};
  bool keeps_stdin_open = false;
  std::vector<Finding> findings{};
  std::vector<std::string> warnings{};
};

/// All that is settled when a container is created. It never changes afterwards.
struct Blueprint {
  std::string id;
  std::string name;
  Peer peer;
  service::Key owner;
  WallTime created;
  Config config;  ///< Its entry point, command and directory are the final ones.
  ImageInfo image;
  ProcessPlan main{};
  ContainerShape shape{};
  /// These folders are made at each start. They lie below scratch folders.
  std::vector<std::string> plain_folders{};
};

/// Names a user as the service's limits and the audit log know it.
[[nodiscard]] service::Key key_of(const Peer& peer);

/// Fills in the image's entry point, command and working directory, by Docker's rules.
void apply_image_defaults(Config& config, const ImageInfo& image);

/// These two fail with "invalid_request" if there is no command, and as scan_command does.
[[nodiscard]] Expected<ProcessPlan> plan_main_process(const Config& config,
                                                      const PolicySpec& policy);
[[nodiscard]] Expected<ProcessPlan> plan_exec(const ProcessConfig& exec, const ProcessPlan& main,
                                              const PolicySpec& policy);

}  // namespace mayfly::container
