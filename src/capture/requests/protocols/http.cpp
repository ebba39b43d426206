// HTTP/1.0 and 1.1, as RFC 9112 frames them.

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_method_bytes = 16, max_path_bytes = 200;

enum HttpTag : uint8_t { plain_method, head_method, connect_method };

std::string_view leading_method(std::string_view text) {
  return text.substr(0, text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
}

/// "GET /cart". What follows the path can be secret, and so can the user in a whole URL.
std::string name_request(std::string_view method, std::string_view target) {
  target = {target.begin(), std::ranges::find_if(target, [](uint8_t byte) {
              return byte <= ' ' || byte == '?' || byte == '#' || byte == ';';
            })};
  if (!target.starts_with('/')) {
    const size_t scheme_end = target.find("://");
    if (scheme_end == std::string_view::npos) return std::string(method);
    const size_t path = target.find('/', scheme_end + 3);
    target = path != std::string_view::npos ? target.substr(path) : "/";
  }
  std::string name(method);
  name.append(" ").append(target.substr(0, max_path_bytes));
  return target.size() > max_path_bytes ? name + "..." : name;
}

/// If `line` is that header, its value. The name is in small letters.
std::optional<std::string_view> header_value(std::string_view line, std::string_view name) {
  if (line.size() <= name.size() || line[name.size()] != ':' ||
      !std::ranges::equal(line.substr(0, name.size()), name, {}, [](char byte) { return byte | 0x20; }))
    return std::nullopt;
  return trim(line.substr(name.size() + 1));
}

/// What follows the first line of a request or a reply.
class HttpMessage {
 public:
  enum class Body : uint8_t { none, if_declared, until_close_unless_declared };

  bool is_open() const { return step_ != Step::over; }
  bool lasts_until_close() const { return step_ == Step::until_close; }
  void open(Body body) {
    *this = {};
    step_ = Step::headers;
    body_ = body;
  }

  /// The message has ended if it is no longer open afterwards.
  Parsed read(Scanner& bytes) {
    while (is_open()) {
      if (step_ == Step::body || step_ == Step::chunk || step_ == Step::until_close) {
        if (!bytes.skip(left_bytes_)) break;
        step_ = step_ == Step::body ? Step::over : Step::chunk_end;
        continue;
      }
      const std::optional<std::string_view> line = bytes.line();
      if (!line) break;
      if (!read_line(*line)) return Parsed::unframed;
    }
    return Parsed::needs_more;
  }

 private:
  enum class Step : uint8_t { over, headers, body, until_close, chunk_size, chunk, chunk_end, trailers };

  bool read_line(std::string_view line) {
    switch (step_) {
      case Step::headers:
        if (line.empty()) begin_body();
        return read_header(line);
      case Step::chunk_size: {
        const std::optional<uint64_t> size = leading_number(line, 16);
        left_bytes_ = size.value_or(0);
        step_ = left_bytes_ != 0 ? Step::chunk : Step::trailers;
        return size.has_value();
      }
      case Step::chunk_end:
        step_ = Step::chunk_size;
        return line.empty();
      default:
        if (line.empty()) step_ = Step::over;
        return true;
    }
  }

  bool read_header(std::string_view line) {
    if (const auto codings = header_value(line, "transfer-encoding"))
      is_chunked_ = in_capitals(*codings).ends_with("CHUNKED");
    const auto length = header_value(line, "content-length");
    if (length) length_ = whole_number<uint64_t>(*length);
    return !length || length_;
  }

  void begin_body() {
    const bool is_unbounded = body_ == Body::until_close_unless_declared && !is_chunked_ && !length_;
    left_bytes_ = is_unbounded ? UINT64_MAX : length_.value_or(0);
    step_ = body_ == Body::none ? Step::over
            : is_chunked_       ? Step::chunk_size
            : is_unbounded      ? Step::until_close
                                : Step::body;
  }

  Step step_ = Step::over;
  Body body_ = Body::none;
  bool is_chunked_ = false;
  std::optional<uint64_t> length_;
  uint64_t left_bytes_ = 0;
};

class HttpParser final : public Protocol {
 public:
  Parsed read_requests(Scanner& bytes, RequestQueue& queue) override {
    for (;;) {
      if (const Parsed parsed = request_.read(bytes); parsed != Parsed::needs_more) return parsed;
      if (request_.is_open() || !bytes.has_bytes()) return Parsed::needs_more;
      queue.start();
      const std::optional<std::string_view> line = bytes.line();
      if (line && !read_request_line(*line, queue)) return Parsed::unframed;
    }
  }

  Parsed read_replies(Scanner& bytes, RequestQueue& queue) override {
    for (;;) {
      if (!reply_.is_open()) {
        const std::optional<std::string_view> line = bytes.line();
        if (!line) return Parsed::needs_more;
        if (!read_status_line(*line, queue)) return Parsed::unframed;
      }
      if (const Parsed parsed = reply_.read(bytes); parsed != Parsed::needs_more) return parsed;
      if (reply_.lasts_until_close()) queue.answer_at_close();
      if (reply_.is_open()) return Parsed::needs_more;
      if (is_final_) queue.answer();
      if (is_tunnel_) return Parsed::stream;
    }
  }

 private:
  bool read_request_line(std::string_view line, RequestQueue& queue) {
    // Some clients end a body with a spare line.
    if (line.empty()) {
      queue.cancel();
      return true;
    }
    const bool is_whole = line.size() + 2 < Scanner::max_kept_bytes;
    if (fits_http(line) != Fit::yes ||
        (is_whole && !line.ends_with(" HTTP/1.1") && !line.ends_with(" HTTP/1.0")))
      return false;
    const std::string_view method = take_until(line, ' ');
    queue.name(name_request(method, line), method == "HEAD"      ? head_method
                                           : method == "CONNECT" ? connect_method
                                                                 : plain_method);
    request_.open(HttpMessage::Body::if_declared);
    return true;
  }

  bool read_status_line(std::string_view line, RequestQueue& queue) {
    if (!take_until(line, ' ').starts_with("HTTP/1.")) return false;
    const std::string_view status = take_until(line, ' ');
    const unsigned code = status.size() == 3 ? whole_number<unsigned>(status).value_or(0) : 0;
    if (code < 100) return false;
    const std::optional<uint8_t> method = queue.oldest_tag();
    is_tunnel_ = code == 101 || (method == connect_method && code / 100 == 2);
    is_final_ = code >= 200 || is_tunnel_;
    if (is_final_) queue.set_status(status);
    const bool has_body = code >= 200 && code != 204 && code != 304 && method != head_method && !is_tunnel_;
    reply_.open(has_body ? HttpMessage::Body::until_close_unless_declared : HttpMessage::Body::none);
    return true;
  }

  HttpMessage request_, reply_;
  bool is_final_ = false, is_tunnel_ = false;
};

}  // namespace

Fit fits_http(std::string_view bytes) {
  const std::string_view method = leading_method(bytes), rest = bytes.substr(method.size());
  if (method.empty() || method.size() > max_method_bytes) return Fit::no;
  if (method == "CONNECT") return fit_of_prefix(rest, " ");
  return std::max({fit_of_prefix(rest, " /"), fit_of_prefix(rest, " http://"),
                   fit_of_prefix(rest, " https://"), fit_of_prefix(rest, " * HTTP/1")});
}

std::unique_ptr<Protocol> make_http_parser() { return std::make_unique<HttpParser>(); }

}  // namespace weft::capture
