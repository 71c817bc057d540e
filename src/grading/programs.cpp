#include "grading/programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/sandbox_spec.hpp"
#include "request/source.hpp"
#include "wire/frames.hpp"

namespace mayfly::grading {
namespace {

// Python starts this as its main file, and supervisor/python/_mayfly/grading.py does the rest.
constexpr std::string_view python_main = R"(import sys
sys.path[0] = "{volume}/python"
from _mayfly import grading
grading.run("{answer}", grading.{function}, "{solution}", {arguments})
)";

// supervisor/node/grading.js provides the two functions. The solution may export its function
// without declaring it.
constexpr std::string_view javascript_call = R"({solution}
;globalThis[Symbol.for('mayfly')].runCall('{answer}', '{arguments}', '{call}',
  typeof {name} === 'undefined' ? undefined : {name}, typeof module === 'object' ? module.exports : undefined);
)";
constexpr std::string_view javascript_test = R"({solution}
;const mayfly$finishTest = globalThis[Symbol.for('mayfly')].startTest('{answer}');
{test}
;mayfly$finishTest();
)";

constexpr std::string_view shell_test = R"({solution}
{test}

mayfly_status=$?; [ $mayfly_status = 0 ] && : >'{answer}'; exit $mayfly_status
)";

// The test's main keeps its name in the source, and so may still leave out its `return 0`. Only its
// symbol is renamed. "signed" is written for "int", which contestants often define as a macro.
constexpr std::string_view c_test = R"({solution}

#undef NDEBUG
#pragma push_macro("int")
#undef int
#include <assert.h>
#pragma pop_macro("int")
#undef main
#define main(...) main(__VA_ARGS__) __asm__("mayfly_test"); signed main(__VA_ARGS__)
{test}

#undef main
signed mayfly_call_test(signed, char**) __asm__("mayfly_test");
signed mayfly_create(const char*, unsigned) __asm__("creat");
signed mayfly_main(signed, char**) __asm__("main");
signed mayfly_main(signed mayfly_count, char** mayfly_arguments) {{
  const signed mayfly_code = mayfly_call_test(mayfly_count, mayfly_arguments);
  if (mayfly_code == 0) mayfly_create("{answer}", 0600);
  return mayfly_code;
}}
)";

// These modules of the standard library start no thread and open no file.
constexpr std::array quiet_modules{
    "bisect",    "collections", "copy",       "dataclasses", "decimal", "fractions",
    "functools", "heapq",       "itertools",  "json",        "math",    "operator",
    "random",    "re",          "statistics", "string",      "typing"};

std::string private_path(std::string_view name) {
  return fmt::format("{}/.mayfly-{}", home_folder, name);
}

std::string test_text(const Case& given) { return source_text(given.test, /*unwrap_fence=*/false); }

void write_python(const Case& given, std::string_view solution, CaseProgram& program) {
  const bool is_call = form_of(given) == Form::call;
  File data = is_call ? File{private_path("arguments.json"), given.arguments}
                      : File{private_path("test.py"), test_text(given)};
  File staged_solution{private_path("solution.py"), std::string(solution)};
  std::string arguments = fmt::format("\"{}\"", data.path);
  if (is_call) arguments += fmt::format(", \"{}\"", given.call);
  program.source = fmt::format(
      python_main, fmt::arg("volume", wire::volume_path), fmt::arg("answer", program.answer_path),
      fmt::arg("function", is_call ? "run_call" : "run_test"),
      fmt::arg("solution", staged_solution.path), fmt::arg("arguments", arguments));
  program.files = {std::move(data), std::move(staged_solution)};
}

void write_javascript_call(const Case& given, std::string_view solution, CaseProgram& program) {
  const std::string arguments_path = private_path("arguments.json");
  program.source =
      fmt::format(javascript_call, fmt::arg("solution", solution),
                  fmt::arg("answer", program.answer_path), fmt::arg("arguments", arguments_path),
                  fmt::arg("call", given.call), fmt::arg("name", split(given.call, '.').front()));
  program.files = {{arguments_path, given.arguments}};
}

// In a block of its own, a JavaScript test may declare a name that the solution has too, such as
// `assert`. An import statement cannot stand in a block.
std::string appended_test(const Case& given, Syntax syntax) {
  std::string test = test_text(given);
  const bool has_import = test.starts_with("import ") || contains(test, "\nimport ");
  if (syntax != Syntax::javascript || has_import) return test;
  return "{" + test + "\n}";
}

std::string_view test_layout(Syntax syntax) {
  if (syntax == Syntax::javascript) return javascript_test;
  return syntax == Syntax::shell ? shell_test : c_test;
}

bool imports(std::string_view source, const std::string& module) {
  return contains(source, "import " + module) || contains(source, "from " + module + " ") ||
         contains(source, ", " + module);
}

}  // namespace

bool supports(const Commands& commands, Form form) {
  if (form == Form::output) return true;
  if (commands.runs_module) return false;
  if (commands.syntax == Syntax::javascript) return commands.is_node;
  if (commands.syntax == Syntax::python) return true;
  return form == Form::test && commands.syntax != Syntax::other;
}

CaseProgram program_for(const Case& given, std::string_view solution, const Commands& commands,
                        std::string_view secret) {
  const Form form = form_of(given);
  if (form == Form::output) return {.source = std::string(solution)};

  CaseProgram program{.source = "", .answer_path = private_path(fmt::format("answer-{}", secret))};
  if (commands.syntax == Syntax::python) {
    write_python(given, solution, program);
  } else if (form == Form::call) {
    write_javascript_call(given, solution, program);
  } else {
    program.source =
        fmt::format(fmt::runtime(test_layout(commands.syntax)), fmt::arg("solution", solution),
                    fmt::arg("test", appended_test(given, commands.syntax)),
                    fmt::arg("answer", program.answer_path));
  }
  if (commands.is_node)
    program.env = {form == Form::call ? "_MAYFLY_CASE=call" : "_MAYFLY_CASE=test"};
  return program;
}

std::vector<std::string> likely_imports(const GradeRequest& request) {
  const auto has_form = [&](Form form) {
    return std::ranges::find(request.cases, form, form_of) != request.cases.end();
  };
  std::vector<std::string> modules;
  if (has_form(Form::call) || has_form(Form::test)) modules.emplace_back("_mayfly.grading");
  if (has_form(Form::call)) modules.emplace_back("json");
  // A file of the request's could have the name of one of the others, or of one that they import.
  const Request& solution = request.solution;
  const auto is_module = [](const File& file) { return file.path.ends_with(".py"); };
  if (std::ranges::any_of(solution.files, is_module)) return modules;
  for (const std::string module : quiet_modules) {
    if (imports(solution.code, module)) modules.push_back(module);
  }
  return modules;
}

}  // namespace mayfly::grading
