#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/units.hpp"

namespace mayfly::batch {

/// The files of one case.
struct CaseFiles {
  std::string name;  ///< The path below the folder, without its ending.
  std::filesystem::path input{};
  std::filesystem::path answer{};  ///< It is empty if the case has no answer file.
  Bytes size{};                    ///< The size of both files together.
};

/// Pairs each NAME.in in a folder and its subfolders with NAME.out or NAME.ans, and returns the
/// cases in natural order. Hidden files and folders are left out. Fails with "unreadable_file" or
/// "invalid_cases".
[[nodiscard]] Expected<std::vector<CaseFiles>> find_cases(const std::string& folder,
                                                          bool needs_answers);

/// Reads a case's files into its JSON form. Each text becomes UTF-8 without a byte-order mark, in
/// which every line ends in LF.
[[nodiscard]] Expected<Json> read_case(const CaseFiles& files);

/// Orders names as people do, with "2" before "10".
[[nodiscard]] bool is_naturally_before(std::string_view left, std::string_view right);

}  // namespace mayfly::batch
