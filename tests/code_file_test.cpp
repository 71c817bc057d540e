// Which commands let the code's file stay out of the workspace.

#include "plan/code_file.hpp"

#include <gtest/gtest.h>

namespace mayfly {
namespace {

CodeReader reader_of_c_build(std::vector<std::string> compile, const std::string& run = "./main") {
  return code_reader_of(
      {.code_file = "main.c", .compile = std::move(compile), .run = {run}, .preload = {}});
}

TEST(CodeFile, ACompilerWorksElsewhereOnlyIfItsCommandNamesNothingInTheWorkspace) {
  EXPECT_EQ(reader_of_c_build({"gcc", "-O2", "-I/opt", "-o", "main", "main.c", "/opt/a.o", "-lm"}),
            CodeReader::c_compiler);
  EXPECT_EQ(reader_of_c_build({"gcc", "-o", "main", "main.c", "helper.c"}), CodeReader::unknown);
  EXPECT_EQ(reader_of_c_build({"gcc", "-Iinclude", "-o", "main", "main.c"}), CodeReader::unknown);
  EXPECT_EQ(reader_of_c_build({"gcc", "main.c"}, "./a.out"), CodeReader::unknown);
  EXPECT_EQ(reader_of_c_build({"gcc", "main.c", "-o"}), CodeReader::unknown);
  EXPECT_EQ(reader_of_c_build({"go", "build", "-o", "main", "main.c"}), CodeReader::unknown);
}

TEST(CodeFile, OnlyPythonsFlagsAndNotTheirValuesTurnTheBootstrapOff) {
  const auto uses_bootstrap = [](const std::string& option) {
    const Language python{.images = {}, .file = "main.py", .run = {"python3", option, "main.py"}};
    return commands_for(PolicySpec(), python).uses_bootstrap;
  };
  EXPECT_TRUE(uses_bootstrap("-Wignore::SyntaxWarning"));
  EXPECT_FALSE(uses_bootstrap("-uSWignore"));
}

TEST(CodeFile, NodeWithALoaderOfItsOwnReadsTheRealFile) {
  Commands node{.code_file = "main.js",
                .compile = {},
                .run = {"node", "main.js"},
                .preload = {},
                .is_node = true};
  EXPECT_EQ(code_reader_of(node), CodeReader::node);
  node.run = {"node", "--import=tsx", "main.js"};
  EXPECT_EQ(code_reader_of(node), CodeReader::other_interpreter);
}

}  // namespace
}  // namespace mayfly
