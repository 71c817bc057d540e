// The adapters for single runs, over a fake backend: Piston, Judge0, SandboxFusion and Dify.

#include <csignal>

#include "service_support.hpp"

namespace mayfly {
namespace {

constexpr const char* uses_60_mib = "peak 62914560";

HttpReply piston(const TestServer& server, const std::string& code,
                 const Json& fields = Json::object()) {
  Json body{{"language", "py"}, {"version", "3.x"}, {"files", Json::array({{{"content", code}}})}};
  body.update(fields);
  return server.post("/api/v2/execute", body);
}

HttpReply judge0(const TestServer& server, const std::string& code,
                 const Json& fields = Json::object(), const std::string& query = "wait=true") {
  Json body{{"source_code", code}, {"language_id", 71}};
  body.update(fields);
  return server.post("/submissions?" + query, body);
}

HttpReply fusion(const TestServer& server, const std::string& code,
                 const Json& fields = Json::object()) {
  Json body{{"code", code}, {"language", "python"}};
  body.update(fields);
  return server.post("/run_code", body);
}

HttpReply dify(const TestServer& server, const std::string& code) {
  return server.post("/v1/sandbox/run", {{"code", code}, {"language", "python3"}});
}

TEST(Piston, PassesInputAndReportsHowTheRunEnded) {
  TestServer server;
  Json run = piston(server, "cat\nerr e\nexit 2", {{"stdin", "in"}}).json()["run"];
  EXPECT_EQ(run["stdout"], "in\n");
  EXPECT_EQ(run["output"], "in\ne\n");
  EXPECT_EQ(run["code"], 2);
  EXPECT_EQ(run["status"], "RE");
  EXPECT_EQ(piston(server, "wait never", {{"run_timeout", 20}}).json()["run"]["status"], "TO");
  Json failed = piston(server, "compile-error no", {{"language", "c++"}}).json();
  EXPECT_EQ(failed["compile"]["status"], "RE");
}

TEST(Piston, NamesSignalsAsPistonDoes) {
  TestServer server;
  const std::map<int, std::string> names{
      {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGIO, "SIGIO"}, {40, "SIG40"}};
  for (const auto& [number, name] : names)
    EXPECT_EQ(piston(server, "signal " + std::to_string(number)).json()["run"]["signal"], name);
}

TEST(Piston, DecodesHexFilesAndRefusesBadOnes) {
  TestServer server;
  const auto with_hex = [&](const std::string& hex) {
    const Json program{{"content", "read a"}};
    const Json data{{"name", "a"}, {"encoding", "hex"}, {"content", hex}};
    return piston(server, "", {{"files", Json::array({data, program})}});
  };
  EXPECT_EQ(with_hex("4a4B").json()["run"]["stdout"], "JK");
  EXPECT_EQ(with_hex("").status, 200);
  for (const std::string& bad :
       {std::string("4"), std::string("4g"), std::string("4a:4b"), std::string("4a\0\0", 4)})
    EXPECT_THAT(with_hex(bad).body, HasSubstr("not hex")) << bad;
}

TEST(Piston, RefusesWhatThePolicyDoesNotGive) {
  TestServer server;
  EXPECT_THAT(piston(server, "", {{"run_timeout", 10001}}).body, HasSubstr("limit of 10000"));
  EXPECT_THAT(piston(server, "", {{"version", "2.7"}}).body, HasSubstr("runtime is unknown"));
  EXPECT_THAT(server.get("/api/v2/runtimes").body, HasSubstr(R"("language":"c++")"));
}

TEST(Judge0, GivesEachEndingItsStatus) {
  TestServer server;
  const auto status = [&](const std::string& code, const Json& fields = Json::object()) {
    return judge0(server, code, fields).json()["status"]["id"].get<int>();
  };
  EXPECT_EQ(status("out 1 ", {{"expected_output", "1\r\n\n"}}), 3);
  EXPECT_EQ(status("err 1", {{"expected_output", "1"}, {"redirect_stderr_to_stdout", true}}), 3);
  EXPECT_EQ(status("out 1", {{"expected_output", "2"}}), 4);
  EXPECT_EQ(status("wait never", {{"wall_time_limit", 0.02}}), 5);
  EXPECT_EQ(status("compile-error no", {{"language_id", 50}}), 6);
  EXPECT_EQ(status("signal 11"), 7);
  EXPECT_EQ(status("exit 1"), 11);
  server.host.change([](FakeState& state) { state.outage = {"engine_unreachable", "down", ""}; });
  EXPECT_EQ(status("exit 0"), 13);
}

TEST(Judge0, SplitsArgumentsAsAShellDoes) {
  TestServer server;
  ASSERT_EQ(judge0(server, "x", {{"command_line_arguments", R"(a\ b '' "c\"\d" 'e\'f)"}}).status,
            201);
  const std::vector<std::string> argv = server.last_run().argv;
  EXPECT_THAT(std::vector(argv.end() - 4, argv.end()), ElementsAre("a b", "", R"(c"\d)", R"(e\f)"));
  EXPECT_EQ(judge0(server, "x", {{"command_line_arguments", "'a"}}).body,
            R"({"command_line_arguments":["has a quote that is not closed"]})");
}

TEST(Judge0, RunsABatchInTheBackgroundForItsKeyAlone) {
  TestServer server;
  const Json good{{"source_code", to_base64("wait go\nout 1")}, {"language_id", 71}};
  const Json blank{{"language_id", 71}};
  const Json batch{{"submissions", Json::array({good, blank})}};
  Json created = server.post("/submissions/batch?base64_encoded=true", batch).json();
  EXPECT_EQ(dump(created[1]), R"({"source_code":["can't be blank"]})");
  const std::string token = created[0]["token"];
  EXPECT_LE(server.get("/submissions/" + token).json()["status"]["id"], 2);

  server.host.open_gate("go");
  server.service.drain({});
  EXPECT_EQ(server.get("/submissions/batch?fields=stdout&tokens=absent," + token).body,
            R"({"submissions":[null,{"stdout":"1\n"}]})");
  EXPECT_EQ(server.get("/submissions/" + token, "bob").status, 404);
}

TEST(Judge0, FetchingARecordNeedsRoomInTheKeysShare) {
  TestServer server({.service = {.max_waiting = 0, .max_in_flight = gib}});
  const std::string path = "/submissions/" + text_of(judge0(server, "out 1").json()["token"]);
  auto unread = server.caller("ann");
  unread->account.hold_reply(gib);
  EXPECT_EQ(server.get(path).status, 503);
  unread.reset();
  EXPECT_EQ(server.get(path).status, 200);
}

TEST(Judge0, DescribesItselfWithThePolicysLimits) {
  TestServer server(
      {.policy = policy_of("limits: {timeout: 2500ms, memory: 64MiB, processes: 9}")});
  EXPECT_EQ(server.get("/about").json()["version"], "1.13.1");
  Json config = server.get("/config_info").json();
  EXPECT_EQ(config["max_wall_time_limit"], 2.5);
  EXPECT_EQ(config["max_memory_limit"], 65536);
  EXPECT_EQ(config["max_processes_and_or_threads"], 9);
  EXPECT_EQ(config["allow_enable_network"], false);
  const Json largest{{"wall_time_limit", config["max_wall_time_limit"]},
                     {"cpu_time_limit", config["max_cpu_time_limit"]},
                     {"memory_limit", config["max_memory_limit"]},
                     {"number_of_runs", config["max_number_of_runs"]}};
  EXPECT_EQ(judge0(server, "out 1", largest).status, 201);
  EXPECT_EQ(server.get("/config_info", "").status, 401);
}

TEST(Judge0, KnowsEachEditionsIdsForThePolicysLanguages) {
  TestServer server;
  for (const int id : {52, 54, 105}) {
    Json reply = judge0(server, "compile-error no", {{"language_id", id}}).json();
    EXPECT_EQ(reply["status"]["description"], "Compilation Error") << id;
  }
  EXPECT_EQ(server.get("/languages/52").json()["source_file"], "main.cpp");
  EXPECT_EQ(judge0(server, "x", {{"language_id", 62}}).status, 422);

  EXPECT_EQ(server.get("/extra-ce/about").json()["version"], "1.13.1-extra");
  EXPECT_THAT(server.get("/extra-ce/languages").body, HasSubstr(R"("id":10,)"));
  EXPECT_THAT(server.get("/languages").body, testing::Not(HasSubstr(R"("id":10,)")));
  const Json python{{"source_code", "out 1"}, {"language_id", 10}};
  EXPECT_EQ(server.post("/extra-ce/submissions?wait=true", python).json()["stdout"], "1\n");
  EXPECT_EQ(server.get("/extra-ce/about", "").status, 401);
}

TEST(SandboxFusion, FetchesWrittenAndUnchangedFiles) {
  TestServer server;
  const Json files{{"files", {{"./in", to_base64("a")}, {"gone", ""}}},
                   {"fetch_files", Json::array({"in", "out", "gone", "absent"})}};
  Json body = fusion(server, "write out b\nremove gone", files).json();
  EXPECT_EQ(body["status"], "Success");
  EXPECT_EQ(body["files"], Json({{"in", to_base64("a")}, {"out", to_base64("b")}}));
}

TEST(SandboxFusion, ReportsEachStepAndShedsLoadWith504) {
  TestServer server({.service = {.user_rate = service::parse_rate("2/h")}});
  Json late = fusion(server, "wait never", {{"run_timeout", 0.02}}).json();
  EXPECT_EQ(late["run_result"]["status"], "TimeLimitExceeded");
  Json broken = fusion(server, "compile-error no", {{"language", "cpp"}}).json();
  EXPECT_EQ(broken["compile_result"]["return_code"], 1);
  EXPECT_TRUE(broken["run_result"].is_null());
  EXPECT_EQ(fusion(server, "", {{"language", "lean"}}).status, 422);
  EXPECT_EQ(fusion(server, "").status, 504);
}

TEST(Adapters, ALowerMemoryLimitGivesOneVerdictInTheReplyTheLogAndTheMetrics) {
  TestServer server;
  EXPECT_THAT(piston(server, uses_60_mib, {{"run_memory_limit", 50 * mib}}).body,
              HasSubstr("memory_limit"));
  EXPECT_THAT(judge0(server, uses_60_mib, {{"memory_limit", 50'000}}).body,
              HasSubstr("memory_limit"));
  EXPECT_THAT(fusion(server, uses_60_mib, {{"memory_limit_MB", 50}}).body,
              HasSubstr("memory_limit"));
  EXPECT_EQ(server.metric(R"(mayfly_runs_total{policy="default",status="memory_limit")"), 3);
  for (Json& line : server.audit_events("result")) EXPECT_EQ(line["status"], "memory_limit");
  // A limit above the policy's is lowered to that.
  EXPECT_EQ(fusion(server, uses_60_mib, {{"memory_limit_MB", 1e9}}).json()["status"], "Success");
}

TEST(Dify, FailsTheNodeOnlyIfTheRunFailed) {
  TestServer server({.service = {.user_rate = service::parse_rate("2/h")}});
  EXPECT_EQ(dump(dify(server, "out a\nerr b").json()["data"]),
            R"({"error":"","exit_code":0,"stderr":"b\n","stdout":"a\n"})");
  EXPECT_EQ(dify(server, "err b\nexit 2").json()["data"]["error"],
            "process exited with code 2\nb\n");
  const HttpReply limited = dify(server, "");
  EXPECT_EQ(limited.status, 200);
  EXPECT_EQ(limited.json()["code"], -429);
}

TEST(Adapters, TakeTheKeyInTheirOwnHeaderAndAreOpenOnlyIfNamed) {
  TestServer server({.open_adapters = {"piston"}});
  const std::string& secret = server.secrets.at("bob");
  EXPECT_EQ(server.get("/languages", "").status, 401);
  EXPECT_EQ(server.get("/languages?X-Auth-Token=" + secret, "").status, 200);
  const HttpRequest to_dify{.method = "POST",
                            .path = "/v1/sandbox/run",
                            .body = R"({"code": "", "language": "python3"})",
                            .headers = {{"X-Api-Key", secret}},
                            .key = ""};
  EXPECT_EQ(server.call(to_dify).status, 200);
  EXPECT_EQ(server.audit_events("start").at(0)["caller"], "bob");
  EXPECT_EQ(server.get("/api/v2/runtimes", "").status, 200);
}

}  // namespace
}  // namespace mayfly
