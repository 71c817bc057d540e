#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/grade.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"
#include "mayfly/result.hpp"

/// These functions build the audit log's records; docs/audit.md is the reference.
namespace mayfly::audit {

/// Describes bytes by their size and hash.
[[nodiscard]] Json digest(std::string_view bytes);
/// Like digest, and adds the first 64KiB of the bytes.
[[nodiscard]] Json excerpt(std::string_view bytes);

/// Lists the names of variables. Their values may be secrets, and are never logged.
[[nodiscard]] Json names_of(const std::map<std::string, std::string>& env);

[[nodiscard]] Json start_record(const std::string& id, const Request& request,
                                const Policy& policy);
[[nodiscard]] Json result_record(const Result& result);
/// A grade has one start and one result, whatever its number of cases.
[[nodiscard]] Json start_record(const std::string& id, const GradeRequest& request,
                                const Policy& policy);
[[nodiscard]] Json result_record(const Grade& grade);
/// Records a run that started but gave no result. `partial` has the run's id, and its sandbox if
/// it got one.
[[nodiscard]] Json error_record(const Result& partial, const Error& error);
/// Records a refusal. `request` holds as much as was known at that point.
[[nodiscard]] Json refusal_record(const Request& request, const Error& error);

}  // namespace mayfly::audit
