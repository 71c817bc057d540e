#include <fmt/core.h>

#include <set>
#include <string>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "lint/scripts/docker_py.hpp"
#include "lint/scripts/python_source.hpp"
#include "lint/scripts/python_values.hpp"
#include "lint/scripts/script.hpp"
#include "scan/tokens.hpp"

namespace mayfly::linter {
namespace scripts {
namespace {

// docker-py's low-level client takes a container's settings through this method.
constexpr std::string_view low_level_method = "create_host_config";

// Whether the text has "containers.run" or "containers.create", even across a line break.
bool mentions_container_method(std::string_view text) {
  constexpr std::string_view collection = "containers";
  std::size_t at = text.find(collection);
  while (at != std::string_view::npos) {
    const std::size_t end = at + collection.size();
    const std::size_t method = text.find_first_not_of(". \t\r\n\\", end);
    if (method == std::string_view::npos) break;
    const std::string_view rest = text.substr(method);
    const bool has_dot = contains(text.substr(end, method - end), ".");
    if (has_dot && (rest.starts_with("run") || rest.starts_with("create"))) return true;
    at = text.find(collection, method);
  }
  return false;
}

// Finds the calls that start a container.
class PythonReader {
 public:
  explicit PythonReader(Script& script)
      : script_(&script),
        tokens_(scan::python_tokens(script.text())),
        source_(script.text(), tokens_) {}

  void read() {
    find_libraries();
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      const bool is_method = tokens_.is(at - 1, ".");
      if (!is_method) continue;
      if (tokens_.is_any(at, "run", "create") && tokens_.is(at - 2, "containers")) {
        read_use(at);
      } else if (tokens_.is(at, low_level_method) && tokens_.is(at + 1, "(")) {
        note_unchecked(tokens_[at], "a call of docker-py's low-level client is not checked");
      }
    }
  }

 private:
  void find_libraries() {
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (!tokens_.is(at, scan::Token::Kind::name)) continue;
      const std::string name = to_lower(tokens_[at].text);
      if (contains(name, "docker") || contains(name, "podman")) names_engine_ = true;
      if (name == "aiodocker") uses_aiodocker_ = true;
    }
  }

  void note_unchecked(const scan::Token& token, const char* message) {
    const std::size_t offset = token.text.data() - script_->text().data();
    script_->add_unchecked(
        {.message = message,
         .fix = "Call docker-py's containers.run or containers.create with keyword arguments."},
        script_->place_at(offset));
  }

  // Reads a use of the method whose name is this token.
  void read_use(std::size_t token) {
    // A test that sets up a mock, or looks at one, starts no container.
    if (tokens_.is_any(token + 1, ".", "=")) return;
    const std::size_t method = source_.index_of(tokens_[token]);
    const std::size_t opening = method == PythonSource::none ? method : bracket_of_call(method);
    const std::size_t closing = source_.partner_of(opening);
    if (closing == PythonSource::none) {
      if (names_engine_) {
        note_unchecked(tokens_[token], "the arguments that start a container here are not checked");
      }
      return;
    }
    // The arguments start after the bracket or the comma that follows the method.
    const PythonValue call = read_arguments(source_, method + 2, closing);
    if (is_docker_py_call(call, tokens_[token].text)) {
      read_docker_py_call(call, script_->place_at(source_.offset_of(start_of_receiver(method))),
                          fmt::format("the containers.{} call", tokens_[token].text), *script_);
    } else if (uses_aiodocker_) {
      note_unchecked(tokens_[token], "a call of aiodocker is not checked");
    }
  }

  // Returns the bracket that holds the method's arguments, or `none`. They can follow the method
  // in a call such as `asyncio.to_thread(client.containers.run, image)`.
  std::size_t bracket_of_call(std::size_t method) {
    if (source_.is(method + 1, "(")) return method + 1;
    const std::size_t around = source_.bracket_around(method);
    if (!source_.is(method + 1, ",") || !source_.is(around, "(")) return PythonSource::none;
    const bool passes_arguments_on =
        is_one_of(source_[around - 1].text,
                  "partial to_thread run_in_executor run_in_threadpool run_sync submit");
    // Reading each bracket only once keeps the work linear.
    if (!passes_arguments_on || !read_brackets_.insert(around).second) return PythonSource::none;
    return around;
  }

  // OpenAI's, Azure's and LXD's libraries have a `containers.create` too.
  [[nodiscard]] bool is_docker_py_call(const PythonValue& call, std::string_view method) const {
    bool has_typical_keyword = false;
    bool has_foreign_keyword = false;
    for (const PythonEntry& entry : call.entries) {
      if (entry.key.text == unknown_text) continue;
      const Keyword keyword = classify_keyword(entry.key.text);
      if (keyword == Keyword::typical) has_typical_keyword = true;
      if (keyword == Keyword::foreign) has_foreign_keyword = true;
    }
    const bool is_likely = names_engine_ || method == "run";
    if (has_typical_keyword) return is_likely || !has_foreign_keyword;
    if (has_foreign_keyword || uses_aiodocker_) return false;
    const PythonValue* const image = call.argument("image", 0);
    if (image == nullptr) return is_likely && call.has_unknown_key();
    if (image->kind == PythonValue::Kind::dict) return false;
    return is_likely || call.find("volumes") != nullptr;
  }

  // Returns the first token of an expression such as `docker.from_env().containers.run`.
  [[nodiscard]] std::size_t start_of_receiver(std::size_t method) const {
    constexpr int max_steps = 32;
    std::size_t start = method;
    for (int step = 0; step < max_steps && source_.is(start - 1, "."); ++step) {
      std::size_t previous = start - 2;
      const std::size_t opening = source_.partner_of(previous);
      if (opening < previous) previous = opening - 1;
      if (source_[previous].kind != scan::Token::Kind::name) break;
      start = previous;
    }
    return start;
  }

  Script* script_;
  scan::Tokens tokens_;
  PythonSource source_;
  std::set<std::size_t> read_brackets_;
  bool names_engine_ = false;
  bool uses_aiodocker_ = false;
};

}  // namespace
}  // namespace scripts

Model from_python(std::string_view text, const std::string& file) {
  const bool has_method = scripts::mentions_container_method(text);
  if (!has_method && !contains(text, scripts::low_level_method)) return {};
  scripts::Script script(text, file);
  try {
    scripts::PythonReader(script).read();
  } catch (const scan::TooComplex& failure) {
    const std::size_t offset = failure.at - text.data();
    script.add_failure({"it is too long or too deeply nested", offset});
  } catch (const scripts::Unreadable& failure) {
    script.add_failure(failure);
  }
  return script.take_model();
}

}  // namespace mayfly::linter
