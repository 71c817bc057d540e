#include "backend/microvm/firecracker_programs.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "backend/local/process.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::microvm::firecracker {
namespace {

// An older one corrupts the vsock stream of a guest whose kernel is 6.17 or later.
constexpr const char* oldest_version = "1.14";

struct Program {
  std::string path;
  std::string version;
};

Failure unusable_program(const std::string& problem) {
  return fail("runtime_missing", "the runtime firecracker " + problem,
              fmt::format("Install firecracker and jailer in /usr/local/bin, both from one release "
                          "at github.com/firecracker-microvm/firecracker, {} or later.",
                          oldest_version));
}

// The first line is such as "Firecracker v1.16.1". Returns an empty string for any other.
std::string version_in(std::string_view output) {
  const std::string_view line = split(output, '\n').front();
  const std::size_t at = line.find(" v");
  if (at == std::string_view::npos) return {};
  const std::string_view version = line.substr(at + 2);
  const bool starts_with_number = parse_whole(split(version, '.').front()).has_value();
  return starts_with_number && is_word(version, ".-+") ? std::string(version) : "";
}

Expected<Program> find_one(const std::string& name) {
  const std::string path = real_path_of(name);
  if (path.empty()) {
    return unusable_program(fmt::format("needs the program {}, which is not on PATH", name));
  }
  const auto output = local::run_tool({path, "--version"});
  if (!output) return failure(output);
  const std::string version = version_in(*output);
  if (version.empty()) {
    return unusable_program(fmt::format("needs Firecracker's {}, and {} gives its version as {}",
                                        name, printable(path), quote(trim(*output))));
  }
  if (strverscmp(version.c_str(), oldest_version) < 0) {
    return unusable_program(fmt::format("needs {} {} or later, and {} is {}", name, oldest_version,
                                        printable(path), version));
  }
  return Program{path, version};
}

}  // namespace

std::string real_path_of(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::canonical(find_program(name), ignored);
}

std::vector<Expected<std::string>> find_programs() {
  const Expected<Program> monitor = find_one("firecracker");
  Expected<Program> jailer = find_one("jailer");
  if (monitor && jailer && monitor->version != jailer->version) {
    jailer = unusable_program(
        fmt::format("needs a jailer of firecracker's own version, {}, and {} is {}",
                    monitor->version, printable(jailer->path), jailer->version));
  }
  const auto path_of = [](const Program& program) { return program.path; };
  return {monitor.map(path_of), jailer.map(path_of)};
}

}  // namespace mayfly::microvm::firecracker
