#pragma once

#include <map>
#include <set>
#include <string>

namespace mayfly::scan {

/// What the names in Python code stand for. A session carries them from one run to the next.
struct Names {
  std::map<std::string, std::string> aliases;
  std::set<std::string> starred;  ///< Modules imported with *, each with its dot.
  std::set<std::string> defined;
  std::set<std::string> variables;
};

}  // namespace mayfly::scan
