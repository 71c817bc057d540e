#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::compat::e2b {

/// A set of variables in one language, as E2B's clients see it.
struct Context {
  std::string id;
  std::string language;
  std::string directory;
  /// Whether it gets the executions that name only its language.
  bool is_default = false;
  int executions = 0;
};

/// A sandbox's contexts, in the order of their creation. Their variables are the session's, so a
/// context that outlives its session starts empty in the next one. Thread-safe.
///
/// A call that names an unknown id fails with "not_found". One that would make a context too many
/// fails with "invalid_request".
class Contexts {
 public:
  [[nodiscard]] Expected<Context> create(const std::string& language, const std::string& directory);
  /// Gives the id of the language's default context, which is made at its first use.
  [[nodiscard]] Expected<std::string> default_for(const std::string& language);
  [[nodiscard]] std::vector<Context> list() const;

  /// Counts one more execution, and gives the context as it then is.
  [[nodiscard]] Expected<Context> count_execution(const std::string& id);
  /// Starts the count of executions again.
  [[nodiscard]] Expected<void> restart(const std::string& id);
  /// A default context stays.
  void remove(const std::string& id);

 private:
  [[nodiscard]] Expected<Context> add(Context context);

  mutable std::mutex mutex_;
  std::vector<Context> contexts_;
};

}  // namespace mayfly::compat::e2b
