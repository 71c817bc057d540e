#include "policy/wasi.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::wasi {

void restrict_languages(PolicySpec& policy) {
  if (!runs_modules(policy)) return;
  Language module;
  module.file = "main.wasm";
  // The workspace is also mapped to "/", because a module looks there for a relative path. What the
  // module writes through that mapping is not kept.
  module.run = {wasmer_path,   "run", "--quiet", "--volume=/workspace", "--volume=/workspace:/",
                "./main.wasm", "--"};
  Language c = module;
  c.file = "main.c";
  c.compile = {"clang", "--target=wasm32-wasi", "-O2", "-o", module.file,
               c.file,  prologue_path,          "-lm"};
  const bool has_c = policy.languages.contains("c");
  policy.languages = {{"wasm", module}};
  if (has_c) policy.languages["c"] = c;
}

std::vector<std::string> with_variables(std::vector<std::string> command, const Environment& env) {
  // The options go after the first two words, "wasmer run".
  for (const std::string& entry : entries_of(env)) {
    command.insert(command.begin() + 2, "--env=" + entry);
  }
  return command;
}

std::optional<std::string> find_unpassable_variable(const Environment& env) {
  for (const auto& [name, value] : env) {
    if (value.empty()) return name;
    const std::string_view last_character = std::string_view(value).substr(value.size() - 1);
    if (trim(last_character).empty()) return name;
  }
  return std::nullopt;
}

std::optional<std::string> extract_module(std::string_view code) {
  if (code.starts_with(magic)) return std::string(code);
  const std::string_view text = trim(code);
  const bool starts_like_text_format = text.starts_with('(') || text.starts_with(";;");
  if (starts_like_text_format && is_utf8(text)) return std::string(code);
  auto decoded = from_base64(text);
  if (!decoded || !decoded->starts_with(magic)) return std::nullopt;
  return decoded;
}

}  // namespace mayfly::wasi
