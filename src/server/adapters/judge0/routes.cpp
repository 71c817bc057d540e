#include <fmt/core.h>

#include <future>
#include <list>

#include "base/text.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/judge0/archive.hpp"
#include "server/adapters/judge0/submission.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::judge0 {
namespace {

using Body = Route::Body;

constexpr std::size_t max_batch = 20;
constexpr std::int64_t max_batch_reply = 32 * mib;
constexpr const char* not_utf8 =
    "some attributes cannot be converted to UTF-8, use base64_encoded=true query parameter";

bool is_set(const Exchange& exchange, const char* parameter) {
  return field(exchange.query, parameter) == "true";
}

Expected<void> check_batch(std::size_t size) {
  if (size >= 1 && size <= max_batch) return {};
  return fail("invalid_request",
              fmt::format("a batch must have from 1 to {} submissions", max_batch), "");
}

class Judge0 {
 public:
  Judge0(Dispatcher& dispatcher, Budget& budget) : dispatcher_(dispatcher), budget_(budget) {}
  ~Judge0() { stop_.request_stop(); }
  Judge0(const Judge0&) = delete;
  Judge0& operator=(const Judge0&) = delete;

  Expected<Response> create(Exchange& exchange) {
    const auto fields = read_fields(field(exchange.query, "fields"));
    const auto body =
        fields.and_then([&](const auto& /*fields*/) { return take_object(exchange); });
    if (!body) return failure(body);
    Json errors;
    auto taken = take(exchange, *body, errors);
    if (!errors.is_null()) return json_reply(errors, 422);
    if (!taken) return failure(taken);
    const std::string token = taken->token;
    if (!is_set(exchange, "wait")) {
      run_later(*exchange.key, std::move(*taken));
      return json_reply({{"token", token}}, 201);
    }
    const auto job = dispatcher_.enqueue(exchange, *taken->runner, taken->submission.request);
    if (!job) {
      archive_.drop(token);
      return failure(job);
    }
    Json& record = taken->submission.record;
    record.update(run(*taken, job));
    record["token"] = token;
    return json_reply(shown(record, *fields, is_set(exchange, "base64_encoded"))
                          .value_or(Json{{"error", not_utf8}, {"token", token}}),
                      201);
  }

  Expected<Response> create_batch(Exchange& exchange) {
    const auto body = take_object(exchange);
    if (!body) return failure(body);
    const Json& submissions = member(*body, "submissions");
    if (const auto checked = check_batch(submissions.is_array() ? submissions.size() : 0); !checked)
      return failure(checked);
    Json replies = Json::array();
    std::optional<Error> refusal;
    bool any = false;
    for (const Json& submission : submissions) {
      Json errors;
      exchange.accounted = false;
      auto taken = take(exchange, submission, errors);
      if (!taken && errors.is_null()) refusal = taken.error();
      replies.push_back(taken              ? Json{{"token", taken->token}}
                        : errors.is_null() ? Json{{"error", sentence(taken.error())}}
                                           : errors);
      if (taken) run_later(*exchange.key, std::move(*taken));
      any = any || taken;
    }
    if (!any && refusal) return Failure(*refusal);
    return json_reply(replies, any ? 201 : 422);
  }

  Expected<Response> show(Exchange& exchange) {
    const auto view = view_of(exchange, exchange.parameters.at(0));
    if (view && view->is_null())
      return fail("not_found", "there is no such submission, or it is no longer kept", "");
    return view.map([](const Json& json) { return json_reply(json); });
  }

  Expected<Response> show_batch(Exchange& exchange) {
    const std::string listed = exchange.headers.contains("tokens")
                                   ? exchange.header("tokens")
                                   : field(exchange.query, "tokens");
    const auto tokens = split(listed, ',');
    if (const auto checked = check_batch(listed.empty() ? 0 : tokens.size()); !checked)
      return failure(checked);
    if (const auto room = exchange.share.reserve_result(max_batch_reply, exchange.hung_up); !room)
      return failure(room);
    Response response{.body = R"({"submissions":[)"};
    for (const std::string_view token : tokens) {
      auto view = view_of(exchange, std::string(trim(token)));
      if (!view) return failure(view);
      response.body.append(dump(*view)) += ',';
      if (std::ssize(response.body) > max_batch_reply)
        return fail("request_too_large",
                    "the reply would be larger than " + format_size({max_batch_reply}),
                    "Ask for fewer submissions or fields.");
    }
    response.body.replace(response.body.size() - 1, 1, "]}");
    return response;
  }

  Expected<Response> list_languages(Exchange& exchange) {
    const auto runner = dispatcher_.usual_runner(*exchange.key);
    if (!runner) return failure(runner);
    const std::string wanted = exchange.parameters.empty() ? "" : exchange.parameters.front();
    Json list = Json::array();
    for (const Language& language : languages()) {
      if (!spec_of((*runner)->policy()).languages.contains(language.policy_name)) continue;
      if (wanted == std::to_string(language.id)) return json_reply(language_json(language));
      list.push_back(language_json(language));
    }
    if (wanted.empty() || wanted == "all") return json_reply(list);
    return fail("not_found", "there is no language " + quote(wanted), "See /languages.");
  }

 private:
  struct Taken {
    Submission submission;
    Runner* runner;
    std::string token;
  };

  // Where the submission itself is wrong, `errors` gets Judge0's form of that.
  Expected<Taken> take(Exchange& exchange, const Json& json, Json& errors) {
    const auto runner = dispatcher_.usual_runner(*exchange.key);
    if (!runner) return failure(runner);
    Reader reader(json);
    Submission submission =
        read_submission(reader, spec_of((*runner)->policy()), is_set(exchange, "base64_encoded"));
    if (const auto& complaint = reader.complaint()) {
      errors[complaint->name].push_back(complaint->what);
      dispatcher_.account(exchange, reader.outcome().error());
      return failure(reader.outcome());
    }
    const auto token = archive_.add(exchange.key->sha256, submission.record);
    if (!token) return fail_for_now("queue_full", "queue is full", "");
    if (const auto accepted = dispatcher_.accept(exchange, submission.request); !accepted) {
      archive_.drop(*token);
      return failure(accepted);
    }
    return Taken{std::move(submission), *runner, *token};
  }

  Json run(const Taken& taken, const Expected<Job>& job) {
    archive_.update(taken.token, {{"status_id", processing}});
    std::string output;
    const OutputCallback gather = [&](Stream /*stream*/, std::string_view bytes) {
      output += bytes;
    };
    auto result = job.and_then([&](const Job& admitted) {
      return admitted(taken.submission.redirect_stderr ? gather : OutputCallback());
    });
    Json fields = verdict(taken.submission, std::move(result), output);
    archive_.update(taken.token, fields);
    return fields;
  }

  void run_later(const Key& key, Taken taken) {
    const auto work = [this](const Key& owner, Taken own) {
      Exchange exchange(budget_);
      exchange.key = owner;
      exchange.hung_up = stop_.get_token();
      // It has been promised a run, so it outwaits a full queue.
      auto job = dispatcher_.enqueue(exchange, *own.runner, own.submission.request);
      while (!job && sleep_for(5s, exchange.hung_up))
        job = dispatcher_.enqueue(exchange, *own.runner, own.submission.request);
      run(own, job);
    };
    const std::lock_guard lock(mutex_);
    std::erase_if(workers_, [](const auto& worker) {
      return worker.wait_for(0s) == std::future_status::ready;
    });
    workers_.push_back(std::async(std::launch::async, work, key, std::move(taken)));
  }

  // Null where the key has no such submission.
  Expected<Json> view_of(const Exchange& exchange, const std::string& token) {
    const auto fields = read_fields(field(exchange.query, "fields"));
    if (!fields) return failure(fields);
    const auto record = archive_.find(exchange.key->sha256, token);
    if (!record) return Json();
    auto view = shown(*record, *fields, is_set(exchange, "base64_encoded"));
    if (!view) return fail("invalid_request", not_utf8, "");
    return std::move(*view);
  }

  Dispatcher& dispatcher_;
  Budget& budget_;
  Archive archive_{{}};
  std::stop_source stop_;
  std::mutex mutex_;
  std::list<std::future<void>> workers_;  // last, so that they end first
};

Response list_statuses(Exchange& /*exchange*/) {
  Json list = Json::array();
  for (int id = in_queue; id <= exec_format_error; ++id) list.push_back(status_json(id));
  return json_reply(list);
}

std::string key_in(const Exchange& exchange) {
  return exchange.headers.contains("x-auth-token") ? exchange.header("x-auth-token")
                                                   : field(exchange.query, "X-Auth-Token");
}

}  // namespace
}  // namespace mayfly::server::judge0

namespace mayfly::server {

std::vector<Protocol> judge0_protocols(Dispatcher& dispatcher, Budget& budget) {
  using judge0::Body;
  using judge0::Judge0;
  const auto judge = std::make_shared<Judge0>(dispatcher, budget);
  const auto unsupported = [](Exchange& exchange) {
    return fail("unsupported", "mayfly does not support " + quote(exchange.path), "");
  };
  const auto to = [&](auto method) { return std::bind_front(method, judge); };
  return {{{{"POST", "/submissions", Body::any, to(&Judge0::create)},
            {"POST", "/submissions/", Body::any, to(&Judge0::create)},
            {"POST", "/submissions/batch", Body::any, to(&Judge0::create_batch)},
            {"GET", "/submissions/batch", Body::none, to(&Judge0::show_batch)},
            {"GET", "/submissions/{}", Body::none, to(&Judge0::show)},
            {"GET", "/languages", Body::none, to(&Judge0::list_languages)},
            {"GET", "/languages/{}", Body::none, to(&Judge0::list_languages)},
            {"GET", "/statuses", Body::none, judge0::list_statuses},
            {"GET", "/about", Body::none, unsupported},
            {"GET", "/config_info", Body::none, unsupported},
            {"GET", "/system_info", Body::none, unsupported},
            {"GET", "/workers", Body::none, unsupported},
            {"POST", "/authenticate", Body::any,
             [](Exchange& /*exchange*/) { return json_reply(Json::object()); }}},
           [](const Error& error) {
             return reworded(error, {{"error", sentence(error)}});
           },
           judge0::key_in}};
}

}  // namespace mayfly::server
