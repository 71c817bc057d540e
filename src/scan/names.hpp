#pragma once

#include <map>
#include <set>
#include <string>

namespace mayfly::scan {

/// What the names in Python code stand for. A session carries them from one run to the next.
struct Names {
  /// Maps each imported name to its full name. `import os as o` maps "o" to "os".
  std::map<std::string, std::string> aliases;
  std::set<std::string> starred;    ///< The modules imported with *, each followed by a dot.
  std::set<std::string> defined;    ///< The functions and classes defined at module level.
  std::set<std::string> variables;  ///< The assigned names and parameters of every scope.
};

}  // namespace mayfly::scan
