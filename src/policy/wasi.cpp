#include "policy/wasi.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::wasi {

bool is_runtime_of(const PolicySpec& policy) {
  return policy.runtimes == std::vector<std::string>{"wasm"};
}

void settle_languages(PolicySpec& policy) {
  if (!is_runtime_of(policy)) return;
  Language module;
  module.file = "main.wasm";
  module.run = {wasmer_path,        "run",         "--quiet", "--volume=/workspace",
                "--cwd=/workspace", "./main.wasm", "--"};
  Language c = module;
  c.file = "main.c";
  c.compile = {"clang", "--target=wasm32-wasi", "-O2", "-o", module.file, c.file, "-lm"};
  const bool has_c = policy.languages.contains("c");
  policy.languages = {{"wasm", module}};
  if (has_c) policy.languages["c"] = c;
}

std::vector<std::string> with_variables(std::vector<std::string> command, const Environment& env) {
  for (const std::string& entry : entries_of(env))
    command.insert(command.begin() + 2, "--env=" + entry);
  return command;
}

std::optional<std::string> module_in(std::string_view code) {
  if (code.starts_with(magic)) return std::string(code);
  const std::string_view text = trim(code);
  if (is_utf8(text) && (text.starts_with('(') || text.starts_with(";;"))) return std::string(code);
  auto decoded = from_base64(text);
  return decoded && decoded->starts_with(magic) ? decoded : std::nullopt;
}

}  // namespace mayfly::wasi
