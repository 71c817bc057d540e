#include <curl/curl.h>
#include <fmt/core.h>

#include <mutex>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "batch/grader.hpp"
#include "batch/server_reply.hpp"

namespace mayfly::batch {
namespace {

using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using CurlHeaders = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

constexpr long connect_timeout_seconds = 10;
// This leaves room for 10,000 failing cases, each with its excerpts.
constexpr std::size_t max_reply_size = 1 * gib;

// libcurl ends the transfer if this returns less than it was given.
std::size_t append_to_reply(char* bytes, std::size_t /*one*/, std::size_t size,
                            void* reply) noexcept try {
  std::string& body = *static_cast<std::string*>(reply);
  if (body.size() + size > max_reply_size) return 0;
  body.append(bytes, size);
  return size;
} catch (const std::exception&) {
  return 0;
}

// libcurl calls this at least once a second, and ends the transfer if it does not return 0.
int check_for_stop(void* stop, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                   curl_off_t /*to_send*/, curl_off_t /*sent*/) noexcept {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

CurlHeaders request_headers(std::string_view key) {
  curl_slist* list = curl_slist_append(nullptr, "Content-Type: application/json");
  if (!key.empty()) {
    list = curl_slist_append(list, fmt::format("Authorization: Bearer {}", key).c_str());
  }
  return {list, curl_slist_free_all};
}

class ServerGrader : public Grader {
 public:
  ServerGrader(std::string url, std::string_view key)
      : url_(std::move(url)), headers_(request_headers(key)) {}

  Attempt grade(const Json& request, const std::stop_token& stop) override {
    CurlHandle handle = take_handle();
    if (!handle) return {.grade = transfer_error(CURLE_FAILED_INIT)};
    Attempt attempt = post(handle.get(), dump_exact(request), stop);
    const std::lock_guard lock(mutex_);
    idle_handles_.push_back(std::move(handle));
    return attempt;
  }

 private:
  // A handle keeps its connection open, so each is used again.
  CurlHandle take_handle() {
    const std::lock_guard lock(mutex_);
    if (idle_handles_.empty()) return {curl_easy_init(), curl_easy_cleanup};
    CurlHandle handle = std::move(idle_handles_.back());
    idle_handles_.pop_back();
    return handle;
  }

  Attempt post(CURL* handle, const std::string& body, const std::stop_token& stop) const {
    std::string reply;
    curl_easy_setopt(handle, CURLOPT_URL, (url_ + "/v1/grades").c_str());
    // As in the Python client, http_proxy and its like do not divert the code and the key.
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
    // A grade may rightly take hours, so only TCP's own probes can find a server that is gone.
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.data());
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, append_to_reply);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &reply);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_for_stop);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &stop);
    const CURLcode code = curl_easy_perform(handle);

    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    // A server that refuses a request may close the connection while the body is still being sent.
    const bool was_refused = status >= 400;
    if (code != CURLE_OK && !was_refused) return {.grade = transfer_error(code)};
    curl_off_t retry_after = 0;
    curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
    return {.grade = read_server_reply(status, reply),
            .retry_after = std::chrono::seconds(retry_after)};
  }

  [[nodiscard]] Failure transfer_error(CURLcode code) const {
    if (code == CURLE_ABORTED_BY_CALLBACK) return cancelled();
    return fail_retryable(
        "server_unreachable",
        fmt::format("no answer from {}: {}", printable(url_), curl_easy_strerror(code)),
        "Check the URL, and that `mayfly serve` runs there.");
  }

  const std::string url_;
  const CurlHeaders headers_;
  std::mutex mutex_;
  std::vector<CurlHandle> idle_handles_;
};

}  // namespace

Expected<std::unique_ptr<Grader>> make_server_grader(const std::string& url,
                                                     const std::string& key) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    return fail("usage", fmt::format("--server is {}, which is not an HTTP URL", quote(url)),
                "Give one such as http://127.0.0.1:8470.");
  }
  const std::string_view secret = trim(key);
  if (secret.find_first_of("\r\n") != std::string_view::npos) {
    return fail("usage", "MAYFLY_API_KEY has more than one line", "Set it to the key alone.");
  }
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::string without_last_slash = url.substr(0, url.find_last_not_of('/') + 1);
  return std::make_unique<ServerGrader>(without_last_slash, secret);
}

}  // namespace mayfly::batch
