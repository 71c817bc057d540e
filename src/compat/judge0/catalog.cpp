#include "compat/judge0/catalog.hpp"

#include <algorithm>
#include <array>

namespace mayfly::compat::judge0 {

std::vector<Language> languages_of(const Policy& policy) {
  constexpr std::array<Language, 10> known{{{46, "bash", "Bash"},
                                            {50, "c", "C"},
                                            {54, "cpp", "C++"},
                                            {60, "go", "Go"},
                                            {62, "java", "Java"},
                                            {63, "javascript", "JavaScript"},
                                            {71, "python", "Python"},
                                            {72, "ruby", "Ruby"},
                                            {73, "rust", "Rust"},
                                            {74, "typescript", "TypeScript"}}};
  const std::vector<std::string> names = policy.languages();
  std::vector<Language> offered;
  for (const Language& language : known) {
    if (std::ranges::count(names, language.policy_name) > 0) offered.push_back(language);
  }
  return offered;
}

Json language_json(const Language& language) {
  return {{"id", language.id}, {"name", language.display_name}};
}

Json status_json(int id) {
  constexpr std::array descriptions{"In Queue",
                                    "Processing",
                                    "Accepted",
                                    "Wrong Answer",
                                    "Time Limit Exceeded",
                                    "Compilation Error",
                                    "Runtime Error (SIGSEGV)",
                                    "Runtime Error (SIGXFSZ)",
                                    "Runtime Error (SIGFPE)",
                                    "Runtime Error (SIGABRT)",
                                    "Runtime Error (NZEC)",
                                    "Runtime Error (Other)",
                                    "Internal Error",
                                    "Exec Format Error"};
  return {{"id", id}, {"description", descriptions.at(id - in_queue)}};
}

}  // namespace mayfly::compat::judge0
