// memcached's binary protocol. Every message is a header of 24 bytes and a body.

#include <utility>

#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

constexpr size_t binary_header_bytes = 24;
constexpr char request_magic = '\x80', reply_magic = '\x81';
constexpr uint8_t stats_opcode = 0x10;

/// By opcode. A quiet command has no name, as it is answered only in some cases.
constexpr std::string_view binary_commands[] = {
    "get",  "set",     "add",  "replace", "delete", "incr",    "decr",  "quit",      "flush_all", "",
    "noop", "version", "get",  "",        "append", "prepend", "stats", "",          "",          "",
    "",     "",        "",     "",        "",       "",        "",      "verbosity", "touch",     "gat",
    "",     "other",   "sasl", "sasl",    "sasl",   "gat",     ""};

struct BinaryHeader {
  explicit BinaryHeader(std::string_view bytes)
      : magic(bytes[0]),
        opcode(static_cast<uint8_t>(bytes[1])),
        key_bytes(big_endian(bytes.substr(2, 2))),
        status(big_endian(bytes.substr(6, 2))),
        body_bytes(big_endian(bytes.substr(8, 4))) {}

  std::string_view command() const {
    return opcode < std::size(binary_commands) ? binary_commands[opcode] : "other";
  }
  std::string_view status_name() const {
    if (command().starts_with('g') && status <= 1) return status == 0 ? "HIT" : "MISS";
    return status == 0   ? "OK"
           : status == 1 ? "NOT_FOUND"
           : status == 2 ? "EXISTS"
           : status == 5 ? "NOT_STORED"
                         : "ERROR";
  }

  char magic;
  uint8_t opcode;
  uint64_t key_bytes, status, body_bytes;
};

class MemcachedBinaryParser final : public Protocol {
 public:
  Parsed read_requests(Scanner& bytes, RequestQueue& queue) override {
    while (bytes.skip(request_skip_bytes_) && bytes.has_bytes()) {
      queue.start();
      const std::optional<std::string_view> taken = bytes.take(binary_header_bytes);
      if (!taken) break;
      const BinaryHeader header(*taken);
      if (header.magic != request_magic) return Parsed::unframed;
      request_skip_bytes_ = header.body_bytes;
      header.command().empty() ? queue.cancel() : queue.name(header.command(), header.opcode);
    }
    return Parsed::needs_more;
  }

  Parsed read_replies(Scanner& bytes, RequestQueue& queue) override {
    while (bytes.skip(reply_skip_bytes_)) {
      if (std::exchange(ends_after_body_, false)) queue.answer();
      const std::optional<std::string_view> taken = bytes.take(binary_header_bytes);
      if (!taken) break;
      const BinaryHeader header(*taken);
      if (header.magic != reply_magic) return Parsed::unframed;
      reply_skip_bytes_ = header.body_bytes;
      // Statistics come as one message each, and then one without a key.
      ends_after_body_ =
          queue.oldest_tag() == header.opcode && (header.opcode != stats_opcode || header.key_bytes == 0);
      if (ends_after_body_) queue.set_status(header.status_name());
    }
    return Parsed::needs_more;
  }

 private:
  uint64_t request_skip_bytes_ = 0, reply_skip_bytes_ = 0;
  bool ends_after_body_ = false;
};

}  // namespace

Fit fits_memcached_binary(std::string_view bytes) {
  if (!bytes.starts_with(request_magic)) return Fit::no;
  if (bytes.size() < binary_header_bytes) return Fit::too_short;
  const BinaryHeader header(bytes);
  return header.opcode < std::size(binary_commands) && header.key_bytes <= header.body_bytes ? Fit::likely
                                                                                             : Fit::no;
}

std::unique_ptr<Protocol> make_memcached_binary_parser() { return std::make_unique<MemcachedBinaryParser>(); }

}  // namespace weft::capture
