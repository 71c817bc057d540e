// The API of Judge0 1.13.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "compat/judge0/catalog.hpp"
#include "compat/judge0/self_description.hpp"
#include "compat/judge0/store.hpp"
#include "compat/judge0/submission.hpp"
#include "compat/judge0/verdict.hpp"
#include "compat/judge0/view.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::judge0 {
namespace {

using service::RunTicket;

constexpr std::int64_t max_batch_reply = 32 * mib;
constexpr const char* not_utf8 =
    "some attributes cannot be converted to UTF-8, use base64_encoded=true query parameter";

// Judge0's form of what is wrong with a submission, such as {"source_code": ["can't be blank"]}.
Json field_errors(const Reader::FieldError& error) {
  return {{error.name, Json::array({error.problem})}};
}

Expected<void> check_batch_size(std::size_t size) {
  if (size >= 1 && size <= max_batch) return {};
  return fail("invalid_request",
              fmt::format("a batch must have from 1 to {} submissions", max_batch), "");
}

// Runs a stored submission, stores its verdict, and returns the verdict's fields.
Json judge(Store& store, const std::string& token, const Expectation& expected,
           Expected<RunTicket> ticket) {
  store.update(token, {{"status_id", processing}});
  std::string merged_output;
  const auto gather = [&](Stream /*stream*/, std::string_view bytes) {
    if (expected.includes_stderr) merged_output += bytes;
  };
  const Expected<Result> result =
      ticket ? std::move(*ticket).run(gather) : Expected<Result>(failure(ticket));
  Json verdict = verdict_fields(expected, result, merged_output);
  store.update(token, verdict);
  return verdict;
}

class Judge0 {
 public:
  Judge0(Service& service, Edition edition, std::shared_ptr<Store> store)
      : service_(service), edition_(edition), store_(std::move(store)) {}

  Expected<Response> create(Exchange& exchange) {
    const auto view = read_view(exchange.query);
    if (!view) return failure(view);
    const auto body = take_object(exchange);
    if (!body) return failure(body);
    Reader reader(*body);
    auto submission = read(exchange, reader);
    if (reader.first_error()) return json_reply(field_errors(*reader.first_error()), 422);
    if (!submission) return failure(submission);

    if (field(exchange.query, "wait") == "true")
      return run_now(exchange, std::move(*submission), *view);
    const auto token = run_later(exchange, std::move(*submission));
    if (!token) return failure(token);
    return json_reply({{"token", *token}}, 201);
  }

  Expected<Response> create_batch(Exchange& exchange) {
    const auto body = take_object(exchange);
    if (!body) return failure(body);
    const Json& submissions = member(*body, "submissions");
    const auto checked = check_batch_size(submissions.is_array() ? submissions.size() : 0);
    if (!checked) return failure(checked);

    Json replies = Json::array();
    std::optional<Error> last_refusal;
    bool any_accepted = false;
    Service::Batch batch(service_);
    for (const Json& json : submissions) {
      exchange.caller->failure_recorded = false;
      Reader reader(json);
      auto submission = read(exchange, reader);
      if (reader.first_error()) {
        replies.push_back(field_errors(*reader.first_error()));
        continue;
      }
      // The key may use no policy, which holds for the whole batch.
      if (!submission) return failure(submission);
      const auto token = run_later(exchange, std::move(*submission), &batch);
      if (token) {
        replies.push_back({{"token", *token}});
        any_accepted = true;
      } else {
        replies.push_back({{"error", error_text(token.error())}});
        last_refusal = token.error();
      }
    }
    if (any_accepted) return json_reply(replies, 201);
    if (last_refusal) return Failure(*last_refusal);
    return json_reply(replies, 422);
  }

  Expected<Response> show(Exchange& exchange) {
    const auto view = read_view(exchange.query);
    if (!view) return failure(view);
    const std::string& token = exchange.parameters.at(0);
    const auto reserved = reserve_reply(exchange, {token});
    if (!reserved) return failure(reserved);
    const auto shown = render_stored(exchange, token, *view);
    if (!shown) return failure(shown);
    if (shown->is_null())
      return fail("not_found", "there is no such submission, or it is no longer kept", "");
    return json_reply(*shown);
  }

  Expected<Response> show_batch(Exchange& exchange) {
    const std::vector<std::string> tokens = read_tokens(exchange);
    const auto checked = check_batch_size(tokens.size());
    if (!checked) return failure(checked);
    const auto view = read_view(exchange.query);
    if (!view) return failure(view);
    const auto reserved = reserve_reply(exchange, tokens);
    if (!reserved) return failure(reserved);

    // The reply is written piece by piece, so that one that is too large is refused early.
    std::string body = R"({"submissions":[)";
    std::string_view separator;
    for (const std::string& token : tokens) {
      const auto shown = render_stored(exchange, token, *view);
      if (!shown) return failure(shown);
      body += separator;
      body += dump(*shown);
      separator = ",";
      if (std::ssize(body) > max_batch_reply) {
        return fail("request_too_large",
                    "the reply would be larger than " + format_size({max_batch_reply}),
                    "Ask for fewer submissions or fields.");
      }
    }
    body += "]}";
    return Response{.body = std::move(body)};
  }

  Expected<Response> list_languages(Exchange& exchange) {
    const auto policy = service_.default_policy(exchange.key());
    if (!policy) return failure(policy);
    const std::string wanted = exchange.parameters.empty() ? "" : exchange.parameters.front();
    Json list = Json::array();
    for (const Language& language : languages_of(*policy)) {
      if (wanted == std::to_string(language.id))
        return json_reply(language_details_json(language, *policy));
      if (edition_of(language) == edition_) list.push_back(language_json(language));
    }
    if (wanted.empty() || wanted == "all") return json_reply(list);
    return fail("not_found", "there is no language " + quote(wanted), "See /languages.");
  }

  Response about(Exchange& /*exchange*/) const { return json_reply(about_json(edition_)); }

  Expected<Response> config_info(Exchange& exchange) {
    const auto policy = service_.default_policy(exchange.key());
    if (!policy) return failure(policy);
    return json_reply(config_json(*policy));
  }

 private:
  // If the submission itself is wrong, the reader has the field that is at fault.
  Expected<Submission> read(Exchange& exchange, Reader& reader) {
    const auto policy = service_.default_policy(exchange.key());
    if (!policy) return failure(policy);
    Submission submission = read_submission(reader, *policy, read_encoding(exchange.query));
    const auto valid = reader.outcome();
    if (valid) return submission;
    service_.record_failure(*exchange.caller, valid.error());
    return failure(valid);
  }

  Expected<std::string> add_record(const Exchange& exchange, Json record) {
    auto token = store_->add(exchange.key().id, std::move(record));
    if (!token) return fail_retryable("queue_full", "queue is full", "");
    return std::move(*token);
  }

  Expected<Response> run_now(Exchange& exchange, Submission submission, const View& view) {
    Json& record = submission.record;
    const auto token = add_record(exchange, record);
    if (!token) return failure(token);
    auto ticket = service_.admit_run(*exchange.caller, std::move(submission.request));
    if (!ticket) {
      store_->drop(*token);
      return failure(ticket);
    }
    // The reply uses this copy of the record, because the store may forget its own at once.
    record.update(judge(*store_, *token, expectation_of(record), std::move(ticket)));
    record["token"] = *token;
    const auto shown = render(record, view);
    if (!shown) return json_reply({{"error", not_utf8}, {"token", *token}}, 201);
    return json_reply(*shown, 201);
  }

  // Returns the submission's token.
  Expected<std::string> run_later(Exchange& exchange, Submission submission,
                                  Service::Batch* batch = nullptr) {
    Expectation expected = expectation_of(submission.record);
    auto token = add_record(exchange, std::move(submission.record));
    if (!token) return token;
    auto run = [store = store_, token = *token,
                expected = std::move(expected)](Expected<RunTicket> ticket) {
      judge(*store, token, expected, std::move(ticket));
    };
    const auto submitted =
        service_.submit(*exchange.caller, std::move(submission.request), std::move(run), batch);
    if (submitted) return token;
    store_->drop(*token);
    return failure(submitted);
  }

  static std::vector<std::string> read_tokens(const Exchange& exchange) {
    const std::string list = exchange.headers.contains("tokens") ? exchange.header("tokens")
                                                                 : field(exchange.query, "tokens");
    std::vector<std::string> tokens;
    if (list.empty()) return tokens;
    for (const std::string_view token : split(list, ',')) tokens.emplace_back(trim(token));
    return tokens;
  }

  // A record can be large and can be fetched any number of times, so its replies need room too.
  Expected<void> reserve_reply(Exchange& exchange, const std::vector<std::string>& tokens) {
    std::int64_t bytes = 0;
    for (const std::string& token : tokens) bytes += store_->size_of(exchange.key().id, token);
    return service_.reserve_reply(*exchange.caller, std::min(bytes, max_batch_reply));
  }

  // Returns null if the key has no such submission.
  Expected<Json> render_stored(const Exchange& exchange, const std::string& token,
                               const View& view) {
    const auto record = store_->find(exchange.key().id, token);
    if (!record) return Json();
    auto shown = render(*record, view);
    if (!shown) return fail("invalid_request", not_utf8, "");
    return std::move(*shown);
  }

  Service& service_;
  const Edition edition_;
  // Background runs share the store, because they can outlive the routes.
  const std::shared_ptr<Store> store_;
};

Response list_statuses(Exchange& /*exchange*/) {
  Json list = Json::array();
  for (int id = in_queue; id <= exec_format_error; ++id) list.push_back(status_json(id));
  return json_reply(list);
}

// The router has checked the key by now.
Response authenticate(Exchange& /*exchange*/) { return json_reply(Json::object()); }

Expected<Response> refuse_route(Exchange& exchange) { return unsupported(quote(exchange.path)); }

Response refusal(const Error& error) {
  return refusal_with_body(error, {{"error", error_text(error)}});
}

std::string read_secret(const Exchange& exchange) {
  if (exchange.headers.contains("x-auth-token")) return exchange.header("x-auth-token");
  return field(exchange.query, "X-Auth-Token");
}

Protocol make_protocol(Service& service, Edition edition, std::shared_ptr<Store> store) {
  using Body = Route::Body;
  const auto adapter = std::make_shared<Judge0>(service, edition, std::move(store));
  const auto call = [&](auto method) { return std::bind_front(method, adapter); };
  return {.routes = {{"POST", "/submissions", Body::any, call(&Judge0::create)},
                     {"POST", "/submissions/", Body::any, call(&Judge0::create)},
                     {"POST", "/submissions/batch", Body::any, call(&Judge0::create_batch)},
                     {"GET", "/submissions/batch", Body::none, call(&Judge0::show_batch)},
                     {"GET", "/submissions/{}", Body::none, call(&Judge0::show)},
                     {"GET", "/languages", Body::none, call(&Judge0::list_languages)},
                     {"GET", "/languages/{}", Body::none, call(&Judge0::list_languages)},
                     {"GET", "/statuses", Body::none, list_statuses},
                     {"GET", "/about", Body::none, call(&Judge0::about)},
                     {"GET", "/config_info", Body::none, call(&Judge0::config_info)},
                     {"GET", "/system_info", Body::none, refuse_route},
                     {"GET", "/workers", Body::none, refuse_route},
                     {"POST", "/authenticate", Body::any, authenticate}},
          .refusal = refusal,
          .read_secret = read_secret};
}

}  // namespace
}  // namespace mayfly::compat::judge0

namespace mayfly::compat {

std::vector<Protocol> judge0_protocols(Service& service) {
  using namespace judge0;
  const auto store = std::make_shared<Store>(Store::Limits());
  // A client learns the edition from /about, so each edition needs a base URL of its own.
  Protocol extra_ce = make_protocol(service, Edition::extra_ce, store);
  for (Route& route : extra_ce.routes) route.pattern.insert(0, "/extra-ce");
  return {make_protocol(service, Edition::ce, store), std::move(extra_ce)};
}

}  // namespace mayfly::compat
