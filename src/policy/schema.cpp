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

// A map whose entries null removes.
Json map_of(const std::string& names, const Json& value) {
  return {{"type", "object"},
          {"propertyNames", text(names)},
          {"additionalProperties", either(value, {{"type", "null"}})}};
}

Json about(const char* description, Json schema) {
  schema["description"] = description;
  return schema;
}

}  // namespace

Json policy_schema() {
  const std::string decimal = R"(((0|[1-9]\d*)(\.\d+)?|\.\d+))";
  const Json size = text(decimal + " ?[kKmMgG][iI]?[bB]?");
  const Json time = text(decimal + " ?(ms|s|m|min|h)");
  const Json count = either(number("integer", 1, 65536), text(R"([1-9]\d*)"));
  const Json scalar{{"type", {"string", "number", "boolean"}}};
  std::vector<std::string> scan_rules;
  for (const ScanRule& rule : scan_rule::all)
    scan_rules.insert(scan_rules.end(), {std::string(rule.name), std::string(rule.id)});
  const std::string capabilities = "(CAP_)?(" + join(capability_names(), "|") + ")";
  const Json language = keys({
      {"image", about("The first that is present, else the first is pulled.",
                      one_or_more(text(R"(\w[\w./:@-]*)")))},
      {"file", about("The code's file in /workspace.", text(R"(\w[\w.-]*)"))},
      {"compile", about("A command that runs first.", list(scalar))},
      {"run", about("The command, found on the image's PATH.", list(scalar))},
      {"preload",
       about("Python modules to import before the code arrives.", list(text(R"(\w[\w.]*)")))},
      {"packages", about("Pinned packages.", list(text(R"(\w[\w.+=<>~!*:@/\[\], -]*)")))},
  });
  Json schema = keys({
      {"version", {{"enum", {1, "1"}}}},
      {"extends",
       about("A shipped policy's name, or a path relative to this file.", {{"type", "string"}})},
      {"runtime",
       about("The first that the engine has is used.", one_or_more(text(R"(\w[\w.-]*)")))},
      {"own_kernel", about("Runtimes, such as kata, that give the guest a kernel of its own.",
                           list(text(R"(\w[\w.-]*)")))},
      {"user", either(text(R"(nobody|root|(0|[1-9]\d*)(:(0|[1-9]\d*))?)"),
                      number("integer", 0, INT32_MAX))},
      {"limits", keys({{"timeout", about("Wall clock; at most 300s.", time)},
                       {"compile_timeout", about("At most 300s.", time)},
                       {"memory", about("With no swap; at least 6MiB.", size)},
                       {"cpus", either(number("number", 0.01, 1024), text(decimal))},
                       {"processes", count},
                       {"output", about("Per stream.", size)},
                       {"files", about("Returned files together.", size)}})},
      {"filesystem",
       keys({{"read_only", either({{"type", "boolean"}}, text("true|false|yes|no|on|off"))},
             {"workspace", size},
             {"tmp", size},
             {"shm", size}})},
      {"capabilities", about("Added back after all are dropped.",
                             list(text(capabilities + "|" + to_lower(capabilities))))},
      {"network",
       keys(
           {{"allow",
             list(text(
                 R"((\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[\da-fA-F:.]+\])(:[1-9]\d{0,4})?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)"))},
            {"connections", about("In one run.", count)},
            {"bytes", about("In one run, both ways together.", size)}})},
      {"env", map_of(R"([A-Za-z_]\w*)", scalar)},
      // A YAML 1.1 reader takes a bare off for false.
      {"scan", {{"enum", {"off", "warn", "reject", false}}}},
      {"scan_allow", list({{"enum", scan_rules}})},
      {"waive",
       about("Limits that an engine may leave unenforced.", list({{"enum", waivable_limits()}}))},
      {"languages", map_of("[a-z0-9_+#.-]{1,32}", language)},
  });
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "mayfly policy";
  schema["required"] = Json::array({"version"});
  return schema;
}

}  // namespace mayfly
