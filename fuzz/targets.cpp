#include "targets.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"

namespace mayfly::fuzz {

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(std::string("broken: ") + rule);
}

void require_one_line(const std::string& text) {
  require(is_utf8(text) &&
              std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; }),
          "a message is one line of text");
}

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"policy", policy},
                                                 {"compose", compose},
                                                 {"compose-project", compose_project},
                                                 {"env-file", env_file},
                                                 {"lint-config", lint_config},
                                                 {"known-findings", known_findings},
                                                 {"shell-script", shell_script},
                                                 {"python-script", python_script},
                                                 {"guest-frames", guest_frames},
                                                 {"docker-stream", docker_stream},
                                                 {"docker-create", docker_create},
                                                 {"docker-request", docker_request},
                                                 {"docker-tar", docker_tar},
                                                 {"scanners", scanners},
                                                 {"proxy-request", proxy_request},
                                                 {"tls-name", tls_name},
                                                 {"multipart", multipart},
                                                 {"connect-frames", connect_frames}};
  return all;
}

}  // namespace mayfly::fuzz
