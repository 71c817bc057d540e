#include "runner/kernel.hpp"

#include <fmt/core.h>

#include "sandbox/startup.hpp"

namespace mayfly {

// The language's own command runs a short main program, which imports the kernel from the
// supervisor's volume. So the kernel is the same interpreter that a single run gets.
Expected<std::unique_ptr<Process>> start_kernel(Sandbox& sandbox, const std::stop_token& stop) {
  const std::string main_program = fmt::format(
      "import sys\n"
      "sys.path[0] = '{}/python'\n"
      "from _mayfly.kernel import main\n"
      "main()\n",
      wire::volume_path);
  const Commands& commands = sandbox.spec().commands;
  const Command command{.program = wire::Spawn{.argv = commands.run,
                                               .uses_bootstrap = commands.uses_bootstrap,
                                               .preload = commands.preload},
                        .settings = {.becomes_kernel = true},
                        .files = {{commands.code_file, main_program}}};
  auto kernel = sandbox.exec(command, {}, stop);
  if (!kernel) return kernel;
  const auto ready = wait_until_ready(**kernel, sandbox, stop);
  if (!ready) return failure(ready);
  return kernel;
}

}  // namespace mayfly
