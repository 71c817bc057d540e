#pragma once

#include <string_view>

/// Lines go to the spdlog logger named "mayfly" if the program has registered one; otherwise
/// warnings go to stderr. Control characters are escaped, so that no text can forge a line.
namespace mayfly::log {

void info(std::string_view message);
void warn(std::string_view message);

}  // namespace mayfly::log
