#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "base/crypto.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "mayfly/policy.hpp"

namespace mayfly {

using testing::ElementsAre;
using testing::HasSubstr;

/// A folder that is gone after the test.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directory(root_); }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::string path(const std::string& name) const { return root_ / name; }
  std::string write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << content;
    return path(name);
  }

 private:
  std::filesystem::path root_ =
      std::filesystem::temp_directory_path() / ("mayfly-" + random_hex(8));
};

#ifdef __SANITIZE_ADDRESS__
// UBSan, which is built together with ASan, opens a pipe to check an object's type.
inline constexpr bool can_limit_descriptors = false;
#else
inline constexpr bool can_limit_descriptors = true;
#endif

/// While this lives, at most `spare` more descriptors can be open at once.
class DescriptorLimit {
 public:
  explicit DescriptorLimit(rlim_t spare = 0) {
    getrlimit(RLIMIT_NOFILE, &usual_);
    const auto first_free = static_cast<rlim_t>(Fd(dup(STDERR_FILENO)).get());
    const rlimit lowered{.rlim_cur = first_free + spare, .rlim_max = usual_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lowered);
  }
  ~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &usual_); }
  DescriptorLimit(const DescriptorLimit&) = delete;
  DescriptorLimit& operator=(const DescriptorLimit&) = delete;

 private:
  rlimit usual_{};
};

inline std::string contents(const std::string& path) { return read_file(path, {gib}).value(); }

/// Compares a value with a file in tests/samples. With MAYFLY_UPDATE_GOLDEN set, it writes that
/// file.
inline void expect_golden(const std::string& name, const Json& value) {
  const std::string path = SAMPLES "/" + name;
  const std::string text = dump(value, 2) + "\n";
  if (!environment("MAYFLY_UPDATE_GOLDEN").empty()) std::ofstream(path) << text;
  EXPECT_EQ(text, contents(path));
}

inline Policy policy_of(const std::string& yaml) {
  return Policy::parse("version: 1\n" + yaml, "test").value();
}

/// The error's message, or "no error".
template <class T>
std::string problem(const Expected<T>& outcome) {
  return outcome ? "no error" : outcome.error().message;
}

/// The error's code, or "no error".
template <class T>
std::string error_code(const Expected<T>& outcome) {
  return outcome ? "no error" : outcome.error().code;
}

}  // namespace mayfly
