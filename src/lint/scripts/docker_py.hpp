#pragma once

#include <string>
#include <string_view>

#include "lint/scripts/python_values.hpp"
#include "lint/scripts/script.hpp"

namespace mayfly::linter::scripts {

/// What a keyword of `containers.run` or `containers.create` says about the library that is called.
enum class Keyword {
  foreign,  ///< docker-py refuses it.
  common,   ///< docker-py takes it, and so may another library, as with "name".
  typical,  ///< It is a sign of docker-py, as "mem_limit" is.
};
[[nodiscard]] Keyword classify_keyword(std::string_view keyword);

/// Adds the container of a docker-py call to the script. It can throw Unreadable.
void read_docker_py_call(const PythonValue& call, const Place& place, std::string subject,
                         Script& script);

}  // namespace mayfly::linter::scripts
