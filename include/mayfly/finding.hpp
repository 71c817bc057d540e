#pragma once

#include <string>

namespace mayfly {

enum class Severity { note, warning, error };

/// Something that a rule found, and where. Lines and columns count characters from 1.
struct Finding {
  std::string rule;  ///< A stable id.
  std::string name;
  Severity severity = Severity::note;
  std::string file;
  int line = 1;
  int column = 1;
  std::string message;
  std::string fix;
};

}  // namespace mayfly
