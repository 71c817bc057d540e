#include "scan/scan.hpp"

#include "support.hpp"

namespace mayfly::scan {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// Lists the findings, each as "name@line:column".
std::string found(const std::string& source, const std::string& file,
                  const std::string& yaml = "") {
  std::string text;
  for (const Finding& finding : scan_source(source, file, file, spec_of(policy_of(yaml)))) {
    text += (text.empty() ? "" : " ") + finding.name + "@" + std::to_string(finding.line) + ":" +
            std::to_string(finding.column);
  }
  return text;
}

TEST(Scan, FindsPythonsUses) {
  const Cases cases{
      {"import os\nos.system('x')", "os-system@2:1"},
      {"import sys, os as o\né = (o\n  .popen)", "os-system@2:6"},
      {"from os import (path,\n system as run)\nrun('x')", "os-system@2:2 os-system@3:1"},
      {"from os import *\nexecvp('x', [])", "subprocess@2:1"},
      {"if x: import subprocess", "subprocess@1:14"},
      {"from subprocess import run, PIPE", "subprocess@1:6"},
      {"import os\no = os\no.system('x'); getattr(os, 'system')", "os-system@3:1 os-system@3:24"},
      {"list(map(eval, x))", "eval@1:10"},
      {"import builtins as b\nb.exec('x')", "exec@2:1"},
      {"__import__('os')", "dynamic-import@1:1"},
      {"f'{x!r:>{eval(y)}} {{eval(y)}}'", "eval@1:10"},
      {"f'{d['k'] + f\"{exec(y)}\"}'", "exec@1:16"},
      {"rf'\\{eval(y)}'", "eval@1:6"},
      {"# comment\reval(x)", "eval@1:11"},
      {"ｅｖａｌ(x)", "eval@1:1"},
      {"class A:\n  def eval(self):\n    return eval(self.x)", "eval@3:12"},
      {"eval = eval\neval(x)", "eval@2:1"},
      {"def f():\n  def eval(x): pass\n  eval(1)\neval(2)", "eval@4:1"},
      {"import os as o\ndef f():\n  import json as o\no.system(x)", "os-system@4:1"},
      {"a, b = 1, eval\nf(a, eval, b=1)\nfor a in eval, b: pass", "eval@1:11 eval@2:6 eval@3:10"},
      {"# coding: utf-7\nx = 1", "unscannable@1:1"},
      {"# coding: (see below) coding=utf-7\nx = 1", "unscannable@1:1"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(found(source, "a.py"), expected) << source;
}

TEST(Scan, FindsWhatANotebooksCommandsRun) {
  const Cases cases{
      {"!ls", "os-system@1:1"},
      {"if x:\n    files = !ls\r!!ls", "os-system@2:13 os-system@2:17"},
      {"%sx ls\nx = %system ls\n%cat a", "os-system@1:1 os-system@2:5 os-system@3:1"},
      {"\n  %%bash\neval x", "os-system@2:3"},
      {"%pip install cffi", "subprocess@1:1"},
      {"%%script perl\n1", "subprocess@1:1"},
      {"%run job.py", "exec@1:1"},
      {"%load_ext job", "dynamic-import@1:1"},
      {"%prun f()\n%mine\n% sx", "unscannable@1:1 unscannable@2:1 unscannable@3:1"},
      {"import os\n%timeit os.system('x')", "os-system@2:9"},
      {"%time import os as o\no.system('x')", "os-system@2:1"},
      {"%time -eval(x)", "eval@1:8"},
      {"%timeit -qn 1 -r1 \\\n -v name !ls", "os-system@2:10"},
      {"%time %time x = %sx ls", "os-system@1:17"},
      {"%%timeit eval(x)\n!ls", "eval@1:10 os-system@2:1"},
      {"%%capture out\n%%time\n%%sh\nls", "os-system@3:1"},
      {"%cd '{{' '{eval(x)}' {y # }{exec(x)}", "eval@1:12 exec@1:29"},
      {"%config InlineBackend.a = eval(x)", "eval@1:27"},
      {"%config InlineBackend.a = $code\n%config Other.a = 1", "exec@1:1 exec@2:1"},
      {"%%writefile job.py\nimport subprocess", "subprocess@2:8"},
      // Neither a quote in a magic nor a cell magic in the middle of a cell hides what follows.
      {"%cd '''\neval(x)\n%time ('''\n!ls", "eval@2:1 os-system@4:1"},
      {"def f():\n  %%html\neval(x)", "eval@3:1"},
      {"get_ipython().system('ls')", "exec@1:1"},
      {"__notebook__.system('ls')", "exec@1:1"},
      {"import IPython as i\ni.get_ipython()", "exec@2:1"},
      {"from IPython.utils.process import system", "exec@1:6"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(found(source, "a.py"), expected) << source;
}

TEST(Scan, ReadsTheFieldsOfAnAllowedCommandAndNotItsWords) {
  const std::string allowed = "scan_allow: [os-system]";
  EXPECT_EQ(found("!echo eval ${x%%.*} it's \\\n exec", "a.py", allowed), "");
  EXPECT_EQ(found("!echo ''' {eval(x)}\nexec(x)", "a.py", allowed), "eval@1:12 exec@2:1");
}

TEST(Scan, LeavesHarmlessMagicsAlone) {
  for (const char* source :
       {"%matplotlib inline\n%config InlineBackend.figure_format = 'retina'",
        "%load_ext autoreload\n%autoreload 2", "%%time\nx = %timeit -o -n 3 sum(y) % 2",
        "%cd {folder}\n%env MODE=eval\nx = %pwd", "%%writefile notes.txt\neval(x)\n!ls",
        "%%markdown\n![a](b)", "x = (a\n  % b\n  != c)\nx %= 2\ny = x \\\n  % sx",
        "'''\n!ls\n%sx ls\n'''\nf'{x=!r:%Y}' % a[0] % ... % b",
        "import IPython\nfrom IPython.display import HTML\nHTML(x)",
        "from IPython import display\ndisplay.Image(x)"}) {
    EXPECT_EQ(found(source, "a.py"), "") << source;
  }
}

TEST(Scan, KeepsTheNamesOfAWrittenFileOutOfTheSession) {
  const PolicySpec policy = spec_of(policy_of(""));
  Names names;
  EXPECT_TRUE(scan_source("%%writefile a.py\ndef eval(): 1", "a", "a.py", policy, &names).empty());
  EXPECT_EQ(scan_source("eval(x)", "a", "a.py", policy, &names).size(), 1);
}

TEST(Scan, ReportsAtMost100FindingsOfARequest) {
  const PolicySpec policy = spec_of(policy_of("scan: reject"));
  std::string source;
  for (int count = 0; count < 99; ++count) source += "eval(x)\n";
  const Language& python = policy.languages.at("python");
  EXPECT_EQ(scan_request(source, {{"b.py", source}}, python, policy, nullptr).size(), 100);
}

TEST(Scan, BoundsTheNestingOfMagics) {
  std::string source;
  for (int count = 0; count < 1000; ++count) source += "%time ";
  EXPECT_THAT(found(source, "a.py"), testing::StartsWith("unscannable@1:"));
}

TEST(Scan, LeavesInnocentPythonAlone) {
  for (const char* source : {"# eval(x)\n'os.system(x)'\n'''\nimport subprocess\n'''",
                             "import ast, re\nast.literal_eval(x); re.compile(y)",
                             "model.eval(); models[0].eval(); self.exec()",
                             "class A:\n    def eval(self): pass",
                             "train(eval=True)",
                             "def eval(x): return x\neval(1)",
                             "from ast import literal_eval as eval\neval(x)",
                             "from re import *\ncompile(x)",
                             "def f(a, eval): return eval + 1",
                             "import platform\nplatform.system()",
                             "f'eval(x) {y:eval}'",
                             "'\\'eval(x)'",
                             "# -*- coding: utf-8 -*-",
                             "# Run-length encoding:",
                             "# Huffman coding: (greedy)",
                             "import os\nos.path.join(system)",
                             "code = 'x'\ncode.strip()",
                             "eval, evec = eig(A)\nprint(eval)",
                             "for i, eval in enumerate(x): pass",
                             "(eval := 3)",
                             "lambda a, eval: eval",
                             "x = 1\n# decoding: step two"}) {
    EXPECT_EQ(found(source, "a.py"), "") << source;
  }
}

TEST(Scan, FindsJavaScriptsUses) {
  const Cases cases{
      {"const {exec} = require('child_process')", "child-process@1:24"},
      {"import * as cp from \"node:child_process\"", "child-process@1:21"},
      {"await import(`vm`)", "exec@1:14"},
      {"_mayflyImport('vm')", "exec@1:15"},
      {"require('child' + '_process')", "dynamic-import@1:1"},
      {"`a ${ {b: eval(x)}.b } c`", "eval@1:11"},
      {"a = b / eval(x) / c", "eval@1:9"},
      {"/[/']/.test(x); new Function(y)", "eval@1:21"},
      {"globalThis.eval(x); [...eval(x)]", "eval@1:12 eval@1:25"},
      {"\\u{65}val(x)", "unscannable@1:1"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(found(source, "a.js"), expected) << source;
}

TEST(Scan, LeavesInnocentJavaScriptAlone) {
  for (const char* source :
       {"// eval(x)\n/* require('child_process') */ 'eval(x)'; `eval(x)`",
        "/eval(x)/.exec(y); model.eval()", "class A { eval(x) { return {eval: 1} } }",
        "f instanceof Function; require('fs')",
        "console.log('child_process'); if (require.main === module) {}"}) {
    EXPECT_EQ(found(source, "a.js"), "") << source;
  }
}

TEST(Scan, APolicyAllowsSingleRules) {
  EXPECT_EQ(found("eval(x); exec(y); import subprocess", "a.py", "scan_allow: [eval, MS002]"),
            "exec@1:10");
  EXPECT_THAT(problem(Policy::parse("version: 1\nscan_allow: [evil]", "p")),
              HasSubstr("a scan rule"));
}

TEST(Scan, RefusesWhatIsPastItsLimits) {
  std::string nested;
  for (int level = 0; level < 10'000; ++level) nested += "f'{";
  EXPECT_THAT(found(nested, "a.py"), HasSubstr("unscannable"));
  EXPECT_THAT(found(std::string(2 * mib, '('), "a.js"), HasSubstr("unscannable"));
}

}  // namespace
}  // namespace mayfly::scan
