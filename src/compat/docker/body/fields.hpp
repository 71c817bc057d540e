#pragma once

#include "compat/docker/body/readers.hpp"
#include "compat/docker/body/table.hpp"
#include "compat/docker/create_body.hpp"

namespace mayfly::compat::docker::body {

/// The fields at the top level of a create body, other than HostConfig.
[[nodiscard]] const Table<Draft>& container_fields();
[[nodiscard]] const Table<Draft>& host_config_fields();
[[nodiscard]] const Table<Draft>& exec_fields();
[[nodiscard]] const Table<ExecStart>& exec_start_fields();

}  // namespace mayfly::compat::docker::body
