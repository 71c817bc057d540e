#pragma once

#include <map>
#include <string>
#include <string_view>

namespace mayfly::fuzz {

/// Gives bytes to one parser, and throws if what comes out breaks a rule that callers rely on.
using Target = void (*)(std::string_view bytes);

void policy(std::string_view bytes);
void compose(std::string_view bytes);
void compose_project(std::string_view bytes);
void env_file(std::string_view bytes);
void lint_config(std::string_view bytes);
void known_findings(std::string_view bytes);
void shell_script(std::string_view bytes);
void python_script(std::string_view bytes);
void scanners(std::string_view bytes);
void guest_frames(std::string_view bytes);
void docker_stream(std::string_view bytes);
void docker_create(std::string_view bytes);
void docker_request(std::string_view bytes);
void docker_tar(std::string_view bytes);
void proxy_request(std::string_view bytes);
void tls_name(std::string_view bytes);
void multipart(std::string_view bytes);
void connect_frames(std::string_view bytes);

/// Throws unless the rule holds.
void require(bool holds, const char* rule);
/// Throws unless the text is valid UTF-8 with no control character.
void require_one_line(const std::string& text);

/// The targets by name. fuzz/inputs/NAME has each one's seeds and past findings.
[[nodiscard]] const std::map<std::string, Target>& targets();

}  // namespace mayfly::fuzz
