#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"
#include "mayfly/result.hpp"

/// What the audit log says of each event; docs/audit.md is the reference.
namespace mayfly::audit {

/// The size and hash of the bytes.
[[nodiscard]] Json digest(std::string_view bytes);
/// Those, and the first 64 KiB of them.
[[nodiscard]] Json excerpt(std::string_view bytes);

/// Variables are logged by name only.
[[nodiscard]] Json names_of(const std::map<std::string, std::string>& env);

[[nodiscard]] Json start_record(const std::string& id, const Request& request,
                                const Policy& policy);
[[nodiscard]] Json result_record(const Result& result);
/// For a run that began and gave no result. `partial` has its id, and its sandbox if it got one.
[[nodiscard]] Json error_record(const Result& partial, const Error& error);
/// `request` has as much as was known when it was refused.
[[nodiscard]] Json refusal_record(const Request& request, const Error& error);

}  // namespace mayfly::audit
