#pragma once

#include <array>
#include <string_view>

namespace mayfly {

/// A rule of the code scan. The rules are listed in this layer because a policy's `scan_allow`
/// names them, by id or by name.
struct ScanRule {
  std::string_view id;
  std::string_view name;
  std::string_view does;  ///< What the flagged code does, as the predicate of a sentence.
  std::string_view fix;
};

namespace scan_rule {

inline constexpr ScanRule shell{"MS001", "os-system", "runs a shell command",
                                "Do it with the language's own library."};
inline constexpr ScanRule subprocess{"MS002", "subprocess", "starts other programs",
                                     "Do it with the language's own library."};
inline constexpr ScanRule child_process{"MS003", "child-process", "starts other programs",
                                        "Do it with the language's own library."};
inline constexpr ScanRule eval{"MS004", "eval", "runs text as code",
                               "Parse data with ast.literal_eval, json.loads or JSON.parse."};
inline constexpr ScanRule exec{"MS005", "exec", "runs text as code", "Write the code out."};
inline constexpr ScanRule dynamic_import{
    "MS006", "dynamic-import", "imports a module by a computed name", "Use a plain import."};
inline constexpr ScanRule native_code{"MS007", "native-code", "calls native code",
                                      "Do it with the language's own library."};
inline constexpr ScanRule unscannable{"MS008", "unscannable", "cannot be scanned",
                                      "Send plain Python or JavaScript source, in UTF-8."};

inline constexpr std::array all{shell, subprocess,     child_process, eval,
                                exec,  dynamic_import, native_code,   unscannable};

}  // namespace scan_rule
}  // namespace mayfly
