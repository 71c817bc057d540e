#include "request/limits.hpp"

namespace mayfly {

std::string find_language(const Policy& policy, std::string_view name) {
  return find_language(spec_of(policy), name);
}

}  // namespace mayfly
