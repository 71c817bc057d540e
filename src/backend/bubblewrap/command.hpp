#pragma once

#include "backend/local/driver.hpp"

namespace mayfly::bubblewrap {

/// The path of a bwrap that works for this user. `runtime` is for messages.
[[nodiscard]] Expected<std::string> find_bwrap(const std::string& runtime);

/// What Driver::prepare has to do for bwrap.
void prepare_for_bwrap(local::Plan& plan);

/// The command line that starts the supervisor. `root` has the arguments that make the root.
[[nodiscard]] wire::Texts command(const std::string& bwrap, const local::Plan& plan,
                                  const wire::Texts& root);

}  // namespace mayfly::bubblewrap
