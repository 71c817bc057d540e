#include "compat/judge0/catalog.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "policy/spec.hpp"

namespace mayfly::compat::judge0 {
namespace {

// Extra CE's ids are all below this one.
constexpr int first_ce_id = 43;

struct KnownLanguage {
  const char* policy_name;
  const char* display_name;
  std::vector<int> ids;
};

const std::vector<KnownLanguage>& known_languages() {
  static const std::vector<KnownLanguage> known{
      {"bash", "Bash", {46}},
      {"c", "C", {1, 48, 49, 50, 75, 103, 110}},
      {"cpp", "C++", {2, 52, 53, 54, 76, 105}},
      {"csharp", "C#", {21, 22, 30, 51}},
      {"go", "Go", {60, 107}},
      {"haskell", "Haskell", {61}},
      {"java", "Java", {4, 62, 91}},
      {"javascript", "JavaScript", {63, 102}},
      {"kotlin", "Kotlin", {78, 111}},
      {"lua", "Lua", {64}},
      {"perl", "Perl", {85}},
      {"php", "PHP", {68, 98}},
      {"python", "Python", {10, 33, 71, 100, 113}},
      {"r", "R", {80, 99}},
      {"ruby", "Ruby", {72}},
      {"rust", "Rust", {73, 108}},
      {"scala", "Scala", {81, 112}},
      {"swift", "Swift", {83}},
      {"typescript", "TypeScript", {74, 101}},
  };
  return known;
}

}  // namespace

Edition edition_of(const Language& language) {
  return language.id < first_ce_id ? Edition::extra_ce : Edition::ce;
}

std::vector<Language> languages_of(const Policy& policy) {
  std::vector<Language> offered;
  for (const KnownLanguage& known : known_languages()) {
    if (!spec_of(policy).languages.contains(known.policy_name)) continue;
    for (const int id : known.ids) offered.push_back({id, known.policy_name, known.display_name});
  }
  std::ranges::sort(offered, {}, &Language::id);
  return offered;
}

Json language_json(const Language& language) {
  return {{"id", language.id}, {"name", language.display_name}};
}

Json language_details_json(const Language& language, const Policy& policy) {
  const mayfly::Language& settings = spec_of(policy).languages.at(language.policy_name);
  Json details = language_json(language);
  details["is_archived"] = false;
  details["source_file"] = settings.file;
  details["compile_cmd"] = settings.compile.empty() ? Json() : Json(join(settings.compile, " "));
  details["run_cmd"] = join(settings.run, " ");
  return details;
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
