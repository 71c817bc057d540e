#pragma once

#include <string>
#include <string_view>

/// The rules by which SandboxFusion's CommonOJDataset reads a model's answer and judges an output.
namespace mayfly::compat::sandboxfusion {

/// Returns the first fenced block in the language, or else the first fenced block, or else what
/// follows a fence that is never closed. A text with no fence is returned whole.
[[nodiscard]] std::string extract_code(std::string_view completion, std::string_view language);

/// Compares line by line. Case and the white space around a line do not count, and a line that is
/// one number matches within a relative 1e-5.
[[nodiscard]] bool output_matches(std::string_view expected, std::string_view actual);

}  // namespace mayfly::compat::sandboxfusion
