#pragma once

#include <string>
#include <string_view>

#include "mayfly/request.hpp"
#include "policy/spec.hpp"
#include "request/names.hpp"

namespace mayfly {

/// A session can have this many contexts.
constexpr std::size_t max_contexts = 64;

constexpr Bytes max_code_size{16 * mib};
/// The limit on a request's code, stdin and files together.
constexpr Bytes max_request_size{256 * mib};

/// Refuses a request that is malformed, or that asks for more than the policy gives.
[[nodiscard]] Expected<void> check_request(const Request& request, const PolicySpec& policy,
                                           bool in_session = false);

/// The part of that check which limits a program's arguments and variables together.
[[nodiscard]] Expected<void> check_arguments(const std::vector<std::string>& args,
                                             const Environment& env);

/// Returns the policy's name for a language, which may be given by an alias and in any case. An
/// empty name means Python. The result is empty if the policy does not have the language.
[[nodiscard]] std::string find_language(const PolicySpec& policy, std::string_view name);

/// The room that a file takes in a scratch folder, which is a whole number of pages.
[[nodiscard]] std::int64_t size_in_pages(const std::string& content);

}  // namespace mayfly
