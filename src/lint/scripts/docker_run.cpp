#include "lint/scripts/docker_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "lint/scripts/container_builder.hpp"
#include "lint/scripts/run_options.hpp"

namespace mayfly::linter::scripts {
namespace {

constexpr std::string_view further_options = "further options";

// Returns the index of "run" or "create", supposing that the first word is an engine's client.
std::optional<std::size_t> find_run_verb(Words words) {
  // The bound keeps the work linear in a command that names an engine many times.
  constexpr std::size_t max_global_words = 64;
  const std::size_t end = std::min(words.size(), max_global_words);
  bool follows_unknown = false;
  for (std::size_t at = 1; at < end; ++at) {
    const std::string& text = words[at].text;
    // In `docker $KIND create`, the variable is more likely "network" or "volume" than an option.
    if (text == "run" || (text == "create" && !follows_unknown)) return at;
    follows_unknown = text.starts_with(unknown_text);
    if (text.starts_with('-')) {
      if (global_option_takes_value(text)) ++at;
    } else if (text != "container" && !follows_unknown) {
      break;
    }
  }
  return std::nullopt;
}

// Whether the name of a variable, in lower case, says that it holds options.
bool suggests_options(std::string_view expansion) {
  return contains_any(expansion,
                      "opt arg flag param extra mount volume env _port ports tty interactive "
                      "network pull gpu device privileged :+ --");
}

// Returns a variable's name, without a default value or a command's arguments.
std::string_view name_in(std::string_view expansion) {
  return expansion.substr(0, expansion.find_first_of(" -:}"));
}

bool names_image(std::string_view expansion) {
  const std::string_view name = name_in(expansion);
  const bool has_ending = name.ends_with("image") || name.ends_with("img") ||
                          name.ends_with("image_name") || name.ends_with("image_tag");
  return has_ending && !contains_any(name, "pull mount") && !contains(expansion, ":+");
}

bool hints_at_image(std::string_view expansion) {
  return contains_any(name_in(expansion), "image img tag repo") && !suggests_options(expansion);
}

// Whether the text can be an image's name, in which any part can be unknown.
bool has_image_form(std::string_view text) {
  const std::string_view extra = contains(text, unknown_text) ? "._-/:@~${?}" : "._-/:@~";
  return is_word(text, extra);
}

// Reads the words after "run" or "create", up to the image.
class RunArguments {
 public:
  RunArguments(Words words, Script& script, ContainerBuilder& builder)
      : words_(words), script_(&script), builder_(&builder) {}

  // Returns the number of words that were read.
  std::size_t read() {
    while (next_ < words_.size() && !has_image_) {
      const Word& word = words_[next_++];
      if (word.text == "--") {
        if (next_ < words_.size()) read_image(words_[next_++]);
      } else if (word.text.starts_with("--")) {
        read_long_option(word);
      } else if (word.text.starts_with('-')) {
        read_short_options(word);
      } else if (is_image(word)) {
        read_image(word);
      } else {
        mark_incomplete(word);
        const std::string expansion = leading_expansion(word, script_->text());
        if (!word.is_list && !suggests_options(expansion)) may_be_past_image_ = true;
      }
    }
    return next_;
  }

  [[nodiscard]] bool has_image() const { return has_image_; }
  [[nodiscard]] bool asks_for_help() const { return asks_for_help_; }

 private:
  void mark_incomplete(const Word& word) {
    builder_->mark_incomplete(further_options, script_->place_at(word.start));
  }

  // Decides whether a word that is no literal option is the image, or can expand to options.
  [[nodiscard]] bool is_image(const Word& word) const {
    if (word.is_list || !has_image_form(word.text)) return false;
    if (!word.text.starts_with(unknown_text)) return true;
    const std::string expansion = leading_expansion(word, script_->text());
    if (names_image(expansion)) return true;
    const std::string_view next = next_ < words_.size() ? words_[next_].text.c_str() : "";
    const bool options_may_follow = next.starts_with('-') || next.starts_with(unknown_text);
    if (hints_at_image(expansion) && !options_may_follow) return true;
    // A registry or a tag shows an image, as in "$REGISTRY/app" and "$NAME:1".
    const bool has_separator = word.text.find_first_of("/:@") != std::string::npos;
    if (has_separator && !suggests_options(expansion)) return true;
    // The command needs an image, and a quoted expansion is only one word.
    return next_ == words_.size() && !word.has_unquoted_expansion;
  }

  void read_image(const Word& word) {
    has_image_ = true;
    // If an earlier variable was the image, then a word such as "bash" is the guest's command.
    const bool has_tag = word.text.find_first_of(":@") != std::string::npos;
    if (may_be_past_image_ && !has_tag) return;
    builder_->set_image({word.text, script_->place_at(word.start)});
  }

  void read_long_option(const Word& word) {
    const std::size_t equals = word.text.find('=');
    const bool has_value = equals != std::string::npos;
    const std::string_view name = std::string_view(word.text).substr(0, equals).substr(2);
    const OptionKind kind = kind_of_run_option(name);
    if (kind == OptionKind::unknown) {
      skip_unknown_option(word, has_value);
    } else if (has_value) {
      set_from_rest(name, word, equals + 1);
    } else if (kind == OptionKind::takes_value) {
      set_from_next_word(name);
    } else if (name == "help") {
      asks_for_help_ = !may_be_past_image_;
    } else {
      builder_->set(name, {"true", script_->place_at(word.start)});
    }
  }

  // Reads a word such as "-it", "-itv" or "-p80:80".
  void read_short_options(const Word& word) {
    for (std::size_t at = 1; at < word.text.size(); ++at) {
      const std::string_view name = long_name_of(word.text[at]);
      if (name.empty()) {
        mark_incomplete(word);
        return;
      }
      const std::string_view rest = std::string_view(word.text).substr(at + 1);
      if (rest.starts_with('=')) {
        set_from_rest(name, word, at + 2);
        return;
      }
      if (kind_of_run_option(name) == OptionKind::is_switch) {
        builder_->set(name, {"true", script_->place_at(word.start)});
        continue;
      }
      if (rest.empty()) {
        set_from_next_word(name);
      } else {
        set_from_rest(name, word, at + 1);
      }
      return;
    }
  }

  // An option that is not in the table is taken to have a value, if another option follows that.
  void skip_unknown_option(const Word& word, bool has_value) {
    mark_incomplete(word);
    if (has_value || next_ + 1 >= words_.size() || words_[next_].text.starts_with('-')) return;
    if (words_[next_ + 1].text.starts_with('-')) ++next_;
    may_be_past_image_ = true;
  }

  void set_from_rest(std::string_view option, const Word& word, std::size_t begin) {
    const std::size_t offset = begin < word.text.size() ? word.offsets[begin] : word.start;
    builder_->set(option, {word.text.substr(begin), script_->place_at(offset)});
    if (word.is_list) mark_incomplete(word);
  }

  void set_from_next_word(std::string_view option) {
    if (next_ == words_.size()) return;
    const Word& value = words_[next_++];
    builder_->set(option, {value.text, script_->place_at(value.start)});
    if (value.is_list) mark_incomplete(value);
  }

  Words words_;
  Script* script_;
  ContainerBuilder* builder_;
  std::size_t next_ = 0;
  bool has_image_ = false;
  bool may_be_past_image_ = false;
  bool asks_for_help_ = false;
};

// Podman takes the runtime before its subcommand.
void read_global_runtime(Words options, Script& script, ContainerBuilder& builder) {
  constexpr std::string_view attached = "--runtime=";
  for (std::size_t at = 1; at < options.size(); ++at) {
    const Word& word = options[at];
    if (options[at - 1].text == "--runtime") {
      builder.set("runtime", {word.text, script.place_at(word.start)});
    } else if (word.text.starts_with(attached)) {
      builder.set("runtime", {word.text.substr(attached.size()), script.place_at(word.start)});
    }
  }
}

}  // namespace

bool looks_like_run_command(Words words, std::string_view file_text) {
  const auto verb = find_run_verb(words);
  if (!verb || engine_named_by(words, file_text).empty()) return false;
  if (*verb + 1 == words.size()) return true;
  const std::string& argument = words[*verb + 1].text;
  return argument.starts_with('-') || argument.starts_with(unknown_text);
}

std::size_t read_run_command(Words words, std::size_t start, Script& script) {
  const auto verb = find_run_verb(words);
  if (!verb) return 0;
  const std::string_view engine = engine_named_by(words, script.text());
  if (engine.empty()) return 0;

  const Place place = script.place_at(start);
  ContainerBuilder builder(script, place,
                           fmt::format("the {} {} command", engine, words[*verb].text));
  read_global_runtime(words.first(*verb), script, builder);
  RunArguments arguments(words.subspan(*verb + 1), script, builder);
  const std::size_t count = *verb + 1 + arguments.read();
  if (arguments.asks_for_help()) return count;
  // The missing words come from elsewhere: from xargs, or from where a stored command is used.
  if (!arguments.has_image()) builder.mark_incomplete(further_options, place);
  builder.finish();
  return count;
}

}  // namespace mayfly::linter::scripts
