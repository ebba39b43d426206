#pragma once

// A protocol's parser finds where requests and replies begin and end. The bytes come from anybody who can
// connect, so a parser holds a bounded amount, and gives only names and statuses from a small alphabet.
//
// To add a protocol, write a parser with a function that recognises it, and add both to protocol.cpp.

#include <bitset>
#include <memory>

#include "capture/requests/protocols/scanner.hpp"

namespace weft::capture {

enum class RequestKind : uint8_t { socket, http, redis, postgres, memcached };
constexpr size_t request_kind_count = 5;
std::string_view name_of(RequestKind kind);

/// What a parser tells of a connection. Replies come in the order of their requests.
class RequestQueue {
 public:
  /// The next byte is the first of a request. Until it is named or cancelled, further calls do nothing.
  virtual void start() = 0;
  /// `tag` is the parser's own. A handshake is no request to the server, but its client waits for it.
  virtual void name(std::string_view name, uint8_t tag = 0, bool is_handshake = false) = 0;
  /// It gets no reply, so it has no duration.
  virtual void cancel() = 0;
  /// That of the oldest request that waits for its reply; empty if none does.
  virtual std::optional<uint8_t> oldest_tag() const = 0;
  /// The status of that request, for a reply that has begun.
  virtual void set_status(std::string_view status) = 0;
  /// Its reply is complete.
  virtual void answer() = 0;
  /// Its reply is all that the server writes until the connection closes.
  virtual void answer_at_close() = 0;

 protected:
  ~RequestQueue() = default;
};

/// Why a parser has stopped.
enum class Parsed : uint8_t {
  needs_more,
  unframed,  ///< It cannot tell where this message ends.
  stream,    ///< The connection no longer has requests and replies.
};

class Protocol {
 public:
  virtual ~Protocol() = default;
  // Each reads as far as it can. Neither is called again once one has returned anything but `needs_more`.
  virtual Parsed read_requests(Scanner& bytes, RequestQueue& queue) = 0;
  virtual Parsed read_replies(Scanner& bytes, RequestQueue& queue) = 0;
};

/// How the first bytes that a client sends fit a protocol, from worst to best.
enum class Fit : uint8_t {
  no,
  likely,  ///< Only a reply can confirm it.
  too_short,
  yes,
};

/// Whether `bytes` start with `prefix`: yes, no or too_short.
Fit fit_of_prefix(std::string_view bytes, std::string_view prefix);

struct Recognition {
  Fit fit = Fit::no;
  RequestKind kind = RequestKind::socket;
  std::unique_ptr<Protocol> parser;  ///< If the fit is `likely` or `yes`.
};
/// No protocol needs more bytes than this to be recognised.
constexpr size_t max_recognition_bytes = 32;
using RequestKinds = std::bitset<request_kind_count>;
/// The `doubted` protocols are not taken to be likely.
Recognition recognise_protocol(std::string_view first_bytes, RequestKinds doubted);

/// Of the header of the PROXY protocol, which a load balancer sends ahead of its client's bytes; 0 for none.
uint64_t size_of_proxy_header(std::string_view first_bytes);

Fit fits_http(std::string_view bytes);
Fit fits_redis(std::string_view bytes);
Fit fits_postgres(std::string_view bytes);
Fit fits_memcached_text(std::string_view bytes);
Fit fits_memcached_binary(std::string_view bytes);
std::unique_ptr<Protocol> make_http_parser();
std::unique_ptr<Protocol> make_redis_parser();
std::unique_ptr<Protocol> make_postgres_parser();
std::unique_ptr<Protocol> make_memcached_text_parser();
std::unique_ptr<Protocol> make_memcached_binary_parser();

/// The letters that `text` starts with.
std::string_view leading_letters(std::string_view text);
std::string in_capitals(std::string_view text);

}  // namespace weft::capture
