#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "base/crypto.hpp"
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
