#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "lint/model.hpp"
#include "lint/scripts/option_values.hpp"
#include "lint/scripts/script.hpp"

namespace mayfly::linter::scripts {

/// Turns the options of `docker run` into a Container. docker-py's arguments are first translated
/// into those options. Any method can throw Unreadable. The script must outlive the builder.
class ContainerBuilder {
 public:
  /// The subject is used unless the container gets a literal name.
  ContainerBuilder(Script& script, const Place& start, std::string subject);

  /// Takes an option by its long name, without dashes. A switch has a value such as "true".
  /// An option that no rule reads is ignored.
  void set(std::string_view option, const Text& value);
  void set_image(const Text& image);
  void add_mount(const LongMount& mount, const Place& place);
  /// Notes that the container can get any other setting from this place.
  void mark_incomplete(std::string_view phrase, const Place& place);

  /// Adds the container to the script's model. Call it once, last.
  void finish();

 private:
  void add_mount_option(const Text& option);
  void add_capabilities(std::string_view option, const Text& names);
  void add_network(Text network);
  void add_ulimit(const Text& ulimit);

  [[nodiscard]] const Text* last_value(std::string_view option) const;
  [[nodiscard]] Located<bool> read_switch(std::string_view option);
  [[nodiscard]] Located<std::int64_t> read_number(std::string_view option,
                                                  std::int64_t scale = 1) const;
  void read_size(std::string_view option, Located<std::int64_t>& size) const;
  void read_text(std::string_view option, Text& text);
  void finish_switches();
  void finish_namespaces();
  void finish_limits();

  Script* script_;
  Container container_;
  /// The options of which only the last value counts.
  std::map<std::string, Text, std::less<>> last_values_;
  Located<std::int64_t> nproc_;
};

}  // namespace mayfly::linter::scripts
