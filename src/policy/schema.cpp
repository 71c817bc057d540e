#include "policy/schema.hpp"

#include "base/text.hpp"
#include "policy/read.hpp"
#include "policy/scan_rules.hpp"

namespace mayfly {
namespace {

Json text(const std::string& pattern) {
  return {{"type", "string"}, {"pattern", "^(" + pattern + ")$"}};
}
Json list(const Json& items) { return {{"type", "array"}, {"items", items}, {"maxItems", 1000}}; }
Json either(const Json& one, const Json& other) { return {{"anyOf", Json::array({one, other})}}; }
Json keys(const Json& properties) {
  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}
Json number(const char* type, const Json& least, const Json& most) {
  return {{"type", type}, {"minimum", least}, {"maximum", most}};
}

Json one_or_more(const Json& item) {
  Json several = list(item);
  several["minItems"] = 1;
  return either(item, several);
}

// Describes a map in which a null value removes the inherited entry.
Json map_of(const std::string& names, const Json& value) {
  return {{"type", "object"},
          {"propertyNames", text(names)},
          {"additionalProperties", either(value, {{"type", "null"}})}};
}

Json about(const char* description, Json schema) {
  schema["description"] = description;
  return schema;
}

std::string decimal_pattern() { return R"(((0|[1-9]\d*)(\.\d+)?|\.\d+))"; }
Json size() { return text(decimal_pattern() + " ?[kKmMgG][iI]?[bB]?"); }
Json duration() { return text(decimal_pattern() + " ?(ms|s|m|min|h|d)"); }
Json count() { return either(number("integer", 1, 65536), text(R"([1-9]\d*)")); }
Json scalar() { return {{"type", {"string", "number", "boolean"}}}; }

Json limits_schema() {
  return keys({
      {"timeout", about("Wall clock; at most 300s.", duration())},
      {"compile_timeout", about("At most 300s.", duration())},
      {"memory", about("With no swap; at least 6MiB.", size())},
      {"cpus", either(number("number", 0.01, 1024), text(decimal_pattern()))},
      {"processes", count()},
      {"output", about("Per stream.", size())},
      {"files", about("Returned files together.", size())},
      {"stack", about("The main thread's stack, from 1MiB to 1GiB.", either(text("auto"), size()))},
  });
}

Json boolean() { return either({{"type", "boolean"}}, text("true|false|yes|no|on|off")); }

Json filesystem_schema() {
  return keys({
      {"read_only", boolean()},
      {"workspace", size()},
      {"tmp", size()},
      {"shm", size()},
      {"scratch", about("More scratch folders: each absolute path, and its size.",
                        map_of(R"((/[^/,:\\"']+)+)", size()))},
  });
}

Json docker_schema() {
  return keys({
      {"images", about("Images that a Docker socket allows beside the languages', such as "
                       "python:3.*-slim.",
                       list(text(R"([a-zA-Z\d*][\w.*/:@-]*)")))},
      {"folders",
       about("Host folders below which a bind is allowed. It is copied in, never mounted.",
             list(text("/[^*]*")))},
  });
}

Json capability_schema() {
  const std::string upper_case = "(CAP_)?(" + join(capability_names(), "|") + ")";
  return text(upper_case + "|" + to_lower(upper_case));
}

Json network_schema() {
  const std::string host = R"((\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[\da-fA-F:.]+\]))";
  const std::string optional_port = R"((:[1-9]\d{0,4})?)";
  const std::string bare_ipv6 = R"([\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)";
  return keys({
      {"allow", list(text(host + optional_port + "|" + bare_ipv6))},
      {"connections", about("In one run.", count())},
      {"bytes", about("In one run, both ways together.", size())},
  });
}

Json scan_rule_schema() {
  std::vector<std::string> words;
  for (const ScanRule& rule : scan_rule::all) {
    words.emplace_back(rule.name);
    words.emplace_back(rule.id);
  }
  return {{"enum", words}};
}

Json language_schema() {
  return keys({
      {"image", about("The first that is present, else the first is pulled.",
                      one_or_more(text(R"(\w[\w./:@-]*)")))},
      {"file", about("The name of the code's file.", text(R"(\w[\w.-]*)"))},
      {"compile", about("A command that runs first.", list(scalar()))},
      {"run", about("The command, found on the image's PATH.", list(scalar()))},
      {"preload",
       about("Python modules to import before the code arrives.", list(text(R"(\w[\w.]*)")))},
      {"checkpoint", about("Under gVisor, restore each sandbox with its imports done.", boolean())},
      {"packages", about("Pinned packages.", list(text(R"(\w[\w.+=<>~!*:@/\[\], -]*)")))},
  });
}

}  // namespace

Json policy_schema() {
  const Json runtime = text(R"(\w[\w.-]*)");
  Json schema = keys({
      {"version", {{"enum", {1, "1"}}}},
      {"extends",
       about("A shipped policy's name, or a path relative to this file.", {{"type", "string"}})},
      {"runtime", about("The first that the engine has is used.", one_or_more(runtime))},
      {"own_kernel",
       about("Runtimes, such as kata, that give the guest a kernel of its own.", list(runtime))},
      {"user", either(text(R"(nobody|root|(0|[1-9]\d*)(:(0|[1-9]\d*))?)"),
                      number("integer", 0, INT32_MAX))},
      {"limits", limits_schema()},
      {"filesystem", filesystem_schema()},
      {"capabilities", about("Added back after all are dropped.", list(capability_schema()))},
      {"network", network_schema()},
      {"docker", docker_schema()},
      {"env", map_of(R"([A-Za-z_]\w*)", scalar())},
      // A YAML 1.1 reader takes a bare off for false.
      {"scan", {{"enum", {"off", "warn", "reject", false}}}},
      {"scan_allow", list(scan_rule_schema())},
      {"waive",
       about("Limits that an engine may leave unenforced.", list({{"enum", waivable_limits()}}))},
      {"languages", map_of("[a-z0-9_+#.-]{1,32}", language_schema())},
  });
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "mayfly policy";
  schema["required"] = Json::array({"version"});
  return schema;
}

}  // namespace mayfly
