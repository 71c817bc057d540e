#include "batch/problem_set.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "batch/line_reader.hpp"
#include "batch/tally.hpp"

namespace mayfly::batch {
namespace {

constexpr Bytes max_problem_file_size{256 * mib};
constexpr std::size_t max_problem_file_values = 20'000'000;
constexpr std::size_t id_hash_digits = 12;

Expected<std::string> read_problem_file(const std::string& path) {
  const auto source = open_input(path);
  if (!source) return failure(source);
  std::string bytes;
  std::vector<char> buffer(64 * kib);
  while (std::ssize(bytes) <= max_problem_file_size.count) {
    const auto count = (*source)(buffer);
    if (!count) return failure(count);
    if (*count == 0) return bytes;
    bytes.append(buffer.data(), *count);
  }
  return fail("too_large",
              fmt::format("{} holds more than the limit of {}", quote(path),
                          format_size(max_problem_file_size)),
              "Split it, and grade the samples of each part on their own.");
}

// Says where in the problem file an error is.
Failure problems_error(const std::string& place, const Error& error) {
  return fail("invalid_problems", fmt::format("{}: {}", place, error.message), error.fix);
}

}  // namespace

Expected<ProblemSet> ProblemSet::load(const std::string& path) {
  const auto bytes = read_problem_file(path);
  if (!bytes) return failure(bytes);
  const auto text = to_utf8(*bytes);
  if (!text) return problems_error(quote(path), text.error());

  ProblemSet set;
  const auto added = trim(*text).starts_with('[') ? set.add_array(*text) : set.add_lines(*text);
  if (!added) return problems_error(quote(path), added.error());
  if (set.problems_.empty()) {
    return fail("invalid_problems", quote(path) + " has no problems",
                "Check that it is the right file.");
  }
  return set;
}

Expected<void> ProblemSet::add_array(std::string_view text) {
  const auto array = parse_exact_json(text, max_problem_file_values);
  if (!array) return fail("invalid_json", array.error().message, "Correct the file's JSON.");
  for (const Json& object : *array) {
    const std::size_t number = problems_.size() + 1;
    const auto added = add(object);
    if (!added) return problems_error(fmt::format("problem {}", number), added.error());
  }
  return {};
}

Expected<void> ProblemSet::add_lines(std::string_view text) {
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const auto object = parse_line({.text = std::string(line)});
    const Expected<void> added = object ? add(*object) : failure(object);
    if (!added) return problems_error(fmt::format("line {}", number), added.error());
  }
  return {};
}

Expected<void> ProblemSet::add(const Json& object) {
  const auto problem = read_problem(object);
  if (!problem) return failure(problem);
  if (problems_.contains(problem->name)) {
    return fail("invalid_problems", "an earlier problem has the task_id " + quote(problem->name),
                "Remove one of the two.");
  }
  problems_.emplace(problem->name, *problem);
  if (object.contains("plus_input")) has_plus_inputs_ = true;
  return {};
}

Expected<Entry> ProblemSet::read_sample(const Json& sample) {
  const Json& task_id = member(sample, "task_id");
  if (!is_id(task_id)) {
    return fail("invalid_request", "the sample has no task_id",
                "Give it the task_id of its problem, as a string or a number.");
  }
  const std::string name = task_name(task_id);
  auto found = problems_.find(name);
  // EvalPlus calls MBPP's task 2 "Mbpp/2".
  constexpr std::string_view mbpp_prefix = "mbpp/";
  if (found == problems_.end() && to_lower(name).starts_with(mbpp_prefix)) {
    found = problems_.find(name.substr(mbpp_prefix.size()));
  }
  if (found == problems_.end()) {
    return fail("invalid_request", "no problem has the task_id " + quote(name),
                fmt::format("Check --problems, whose tasks have ids such as {}.",
                            quote(problems_.begin()->first)));
  }
  const Problem& problem = found->second;
  sampled_.insert(problem.name);

  const auto solution = solution_in(sample, problem);
  if (!solution) return failure(solution);
  return Entry{.id = fmt::format("{}#{}", name, sha256(*solution).substr(0, id_hash_digits)),
               .task_id = task_id,
               .request = request_for(problem, *solution),
               .may_repeat = true};
}

std::vector<std::string> ProblemSet::without_samples() const {
  std::vector<std::string> names;
  for (const auto& [name, problem] : problems_) {
    if (!sampled_.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace mayfly::batch
