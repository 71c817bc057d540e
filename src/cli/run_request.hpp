#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"

namespace mayfly::cli {

/// The arguments of `mayfly run` that make up its request.
struct RequestFlags {
  std::optional<std::string> source;
  std::optional<std::string> code;
  std::optional<std::string> request;
  std::optional<std::string> language;
  std::optional<std::string> timeout;
  std::vector<std::string> files;
};

/// Reads a source file, or standard input if the path is "-".
[[nodiscard]] Expected<std::string> read_source(const std::string& path);

/// Picks the language that a file's ending names, or whose own file has the same ending. A file
/// with no ending is Python.
[[nodiscard]] std::optional<std::string> language_of(const std::string& path,
                                                     const PolicySpec& policy);

/// Reads the code and the files that the flags name, and may read standard input. `args` are the
/// guest's arguments. The request is not yet checked against the policy.
[[nodiscard]] Expected<Request> build_request(const RequestFlags& flags,
                                              const std::vector<std::string>& args,
                                              const Policy& policy);

}  // namespace mayfly::cli
