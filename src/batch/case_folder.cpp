#include "batch/case_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "grading/limits.hpp"
#include "request/source.hpp"

namespace mayfly::batch {
namespace {

namespace fs = std::filesystem;

using CasesByName = std::map<std::string, CaseFiles>;

Failure unreadable_path(const fs::path& path, const std::error_code& error) {
  return fail("unreadable_file",
              fmt::format("cannot read {}: {}", quote(path.string()), error.message()),
              "Give --cases a folder whose files you can read.");
}

// Adds a file to its case, unless its ending shows that it is neither an input nor an answer.
Expected<void> add_case_file(CasesByName& cases, const fs::path& folder, const fs::path& file) {
  const std::string ending = to_lower(file.extension().string());
  if (!is_one_of(ending, ".in .out .ans")) return {};
  const std::string name = file.lexically_relative(folder).replace_extension().string();
  CaseFiles& files = cases.try_emplace(name, CaseFiles{.name = name}).first->second;

  fs::path& place = ending == ".in" ? files.input : files.answer;
  if (!place.empty()) {
    return fail("invalid_cases",
                fmt::format("the case {} has both {} and {}", quote(name),
                            quote(place.filename().string()), quote(file.filename().string())),
                "Remove the one that is not the case's.");
  }
  place = file;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error) return unreadable_path(file, error);
  files.size.count += static_cast<std::int64_t>(size);
  return {};
}

Expected<CasesByName> list_case_files(const fs::path& folder) {
  CasesByName cases;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink,
                                         error);
  while (!error && entry != fs::end(entry)) {
    const fs::path path = entry->path();
    const bool is_hidden = path.filename().string().starts_with('.');
    std::error_code ignored;
    if (is_hidden) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(ignored)) {
      const auto added = add_case_file(cases, folder, path);
      if (!added) return failure(added);
    }
    entry.increment(error);
  }
  if (error) return unreadable_path(folder, error);
  return cases;
}

Expected<void> check_is_complete(const CaseFiles& files, bool needs_answer) {
  if (files.input.empty()) {
    return fail("invalid_cases", quote(files.answer.string()) + " has no input file",
                fmt::format("Add {}, or remove the answer.", quote(files.name + ".in")));
  }
  if (files.answer.empty() && needs_answer) {
    return fail("invalid_cases", quote(files.input.string()) + " has no answer file",
                fmt::format("Add {} or {}, or give --checker.", quote(files.name + ".out"),
                            quote(files.name + ".ans")));
  }
  return {};
}

std::string with_plain_line_ends(std::string original) {
  std::string plain = crlf_to_lf(convert_cr_line_ends(std::move(original)));
  if (!plain.empty() && !plain.ends_with('\n')) plain += '\n';
  return plain;
}

Expected<std::string> read_case_text(const fs::path& path) {
  const auto bytes = read_file(path, grading::max_case_size);
  if (!bytes) return failure(bytes);
  auto text = to_utf8(*bytes);
  if (!text) {
    return fail("invalid_cases",
                fmt::format("cannot read {}: {}", quote(path.string()), text.error().message),
                "Save it as UTF-8, or as UTF-16 with a byte-order mark.");
  }
  return with_plain_line_ends(std::move(*text));
}

// Pads each number in a name with zeros, so that comparing the texts compares the numbers.
std::string natural_sort_key(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::string key;
  while (!name.empty()) {
    const std::string_view words = name.substr(0, name.find_first_of(digits));
    name.remove_prefix(words.size());
    const std::string_view number = name.substr(0, name.find_first_not_of(digits));
    name.remove_prefix(number.size());
    key += words;
    if (!number.empty()) key += fmt::format("{:0>20}", number);
  }
  return key;
}

}  // namespace

Expected<std::vector<CaseFiles>> find_cases(const std::string& folder, bool needs_answers) {
  const auto by_name = list_case_files(folder);
  if (!by_name) return failure(by_name);
  if (by_name->empty()) {
    return fail("invalid_cases", fmt::format("the folder {} has no cases", quote(folder)),
                "Name each input NAME.in, and its answer NAME.out or NAME.ans.");
  }
  std::vector<CaseFiles> cases;
  for (const auto& [name, files] : *by_name) cases.push_back(files);
  std::ranges::stable_sort(cases, is_naturally_before, &CaseFiles::name);
  for (const CaseFiles& files : cases) {
    const auto complete = check_is_complete(files, needs_answers);
    if (!complete) return failure(complete);
  }
  return cases;
}

Expected<Json> read_case(const CaseFiles& files) {
  Json object = Json::object({{"name", files.name}});
  auto input = read_case_text(files.input);
  if (!input) return failure(input);
  object["stdin"] = std::move(*input);
  if (files.answer.empty()) return object;
  auto answer = read_case_text(files.answer);
  if (!answer) return failure(answer);
  object["expected_stdout"] = std::move(*answer);
  return object;
}

bool is_naturally_before(std::string_view left, std::string_view right) {
  return natural_sort_key(left) < natural_sort_key(right);
}

}  // namespace mayfly::batch
