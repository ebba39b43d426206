// redis's protocol, RESP 2 and 3. A request is an array of strings, or one line of words.

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_command_bytes = 32;
/// Bounds the sum of what nested replies announce.
constexpr int64_t max_element_count = INT32_MAX;

/// Any line of text looks like an inline command, so only these are taken for one.
constexpr std::string_view inline_commands =
    " ACL APPEND AUTH BGREWRITEAOF BGSAVE BITCOUNT BITOP BLMOVE BLPOP BRPOP BRPOPLPUSH BZPOPMAX BZPOPMIN "
    "CLIENT"
    " CLUSTER COMMAND CONFIG COPY DBSIZE DEBUG DECR DECRBY DEL DISCARD DUMP ECHO EVAL EVALSHA EXEC EXISTS "
    "EXPIRE"
    " EXPIREAT FCALL FLUSHALL FLUSHDB FUNCTION GEOADD GEOSEARCH GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL "
    "HELLO"
    " HEXISTS HGET HGETALL HINCRBY HKEYS HLEN HMGET HMSET HSCAN HSET HSETNX HVALS INCR INCRBY INCRBYFLOAT "
    "INFO KEYS"
    " LASTSAVE LATENCY LINDEX LINSERT LLEN LMOVE LPOP LPOS LPUSH LRANGE LREM LSET LTRIM MEMORY MGET MODULE "
    "MONITOR"
    " MOVE MSET MSETNX MULTI OBJECT PERSIST PEXPIRE PFADD PFCOUNT PING PSETEX PSUBSCRIBE PSYNC PTTL PUBLISH "
    "PUBSUB"
    " QUIT RANDOMKEY RENAME REPLCONF REPLICAOF RESET ROLE RPOP RPOPLPUSH RPUSH SADD SAVE SCAN SCARD SCRIPT "
    "SDIFF"
    " SELECT SENTINEL SET SETBIT SETEX SETNX SETRANGE SHUTDOWN SINTER SISMEMBER SLOWLOG SMEMBERS SORT SPOP"
    " SRANDMEMBER SREM SSCAN SSUBSCRIBE STRLEN SUBSCRIBE SUNION SYNC TIME TOUCH TTL TYPE UNLINK UNSUBSCRIBE "
    "UNWATCH"
    " WAIT WATCH XACK XADD XLEN XRANGE XREAD XREADGROUP ZADD ZCARD ZCOUNT ZINCRBY ZPOPMAX ZPOPMIN ZRANGE"
    " ZRANGEBYSCORE ZRANK ZREM ZREVRANGE ZSCAN ZSCORE ZUNIONSTORE ";

bool is_inline_command(std::string_view word) {
  return inline_commands.find(' ' + in_capitals(word) + ' ') != std::string_view::npos;
}

/// A module's commands have dots, as in JSON.GET.
std::string name_command(std::string_view word) {
  std::string name = in_capitals(word);
  const bool is_name = !name.empty() && std::ranges::all_of(name, [](char byte) {
    return (byte >= 'A' && byte <= 'Z') || byte == '.' || byte == '_' || byte == '-';
  });
  return is_name && name.size() < max_command_bytes ? name : "UNKNOWN";
}

/// After these, the server sends unasked, or leaves commands unanswered.
bool starts_stream(std::string_view command, std::string_view argument) {
  return command.ends_with("SUBSCRIBE") || command == "MONITOR" || command == "SYNC" || command == "PSYNC" ||
         command == "REPLCONF" || (command == "CLIENT" && in_capitals(argument) == "REPLY");
}

/// The number after a line's first byte; -1 stands for a null.
std::optional<int64_t> announced_count(std::string_view line) {
  const std::optional<int64_t> count = line.empty() ? std::nullopt : whole_number<int64_t>(line.substr(1));
  return count >= -1 && count <= max_element_count ? count : std::nullopt;
}

class RedisParser final : public Protocol {
 public:
  Parsed read_requests(Scanner& bytes, RequestQueue& queue) override {
    for (;;) {
      if (word_bytes_) {
        const std::optional<std::string_view> word = bytes.take(*word_bytes_);
        if (!word) return Parsed::needs_more;
        word_bytes_.reset();
        if (!read_word(*word, queue)) return Parsed::stream;
      }
      if (!bytes.skip(request_skip_bytes_) || !bytes.has_bytes()) return Parsed::needs_more;
      if (argument_count_ == 0) queue.start();
      const std::optional<std::string_view> line = bytes.line();
      if (!line) return Parsed::needs_more;
      if (const Parsed parsed = read_request_line(*line, queue); parsed != Parsed::needs_more) return parsed;
    }
  }

  Parsed read_replies(Scanner& bytes, RequestQueue& queue) override {
    while (bytes.skip(reply_skip_bytes_)) {
      if (is_in_reply_ && value_count_ == 0) {
        is_in_reply_ = false;
        if (!is_push_) queue.answer();
      }
      if (!bytes.has_bytes()) break;
      if (std::string_view("+-:$*_,#!=(%~|>").find(bytes.first_byte()) == std::string_view::npos)
        return Parsed::unframed;
      const std::optional<std::string_view> line = bytes.line();
      if (line && !read_value(*line, queue)) return Parsed::unframed;
    }
    return Parsed::needs_more;
  }

 private:
  Parsed read_request_line(std::string_view line, RequestQueue& queue) {
    if (argument_count_ == 0 && !line.starts_with('*')) return read_inline_command(trim(line), queue);
    const std::optional<int64_t> count = announced_count(line);
    if (!count) return Parsed::unframed;
    if (argument_count_ == 0) {
      argument_count_ = std::max<int64_t>(*count, 0);
      command_.clear();
      if (argument_count_ == 0) queue.cancel();
      return Parsed::needs_more;
    }
    if (!line.starts_with('$') || *count < 0) return Parsed::unframed;
    --argument_count_;
    if (command_.empty() || command_ == "CLIENT") word_bytes_ = std::min<size_t>(*count, max_command_bytes);
    request_skip_bytes_ = *count - word_bytes_.value_or(0) + 2;
    return Parsed::needs_more;
  }

  Parsed read_inline_command(std::string_view line, RequestQueue& queue) {
    if (line.empty()) {
      queue.cancel();
      return Parsed::needs_more;
    }
    const std::string_view word = take_until(line, ' ');
    const bool is_known = is_inline_command(word);
    // The connection may have been joined in the middle of a command.
    if (!is_known && !has_replied_) return Parsed::unframed;
    const std::string command = name_command(is_known ? word : "");
    if (starts_stream(command, take_until(line, ' '))) return Parsed::stream;
    queue.name(command);
    return Parsed::needs_more;
  }

  /// Returns whether requests and replies go on.
  bool read_word(std::string_view word, RequestQueue& queue) {
    if (!command_.empty()) return !starts_stream(command_, word);
    command_ = name_command(word);
    if (starts_stream(command_, {})) return false;
    queue.name(command_);
    return true;
  }

  bool read_value(std::string_view line, RequestQueue& queue) {
    const char type = line[0];
    if (!is_in_reply_) {
      has_replied_ = is_in_reply_ = true;
      is_push_ = type == '>';
      value_count_ = 1;
      if (!is_push_) queue.set_status(status_of(line));
    }
    --value_count_;
    if (std::string_view("+-:_,#(").find(type) != std::string_view::npos) return true;
    const std::optional<int64_t> count = announced_count(line);
    if (!count || *count < 0) return count.has_value();
    if (type == '$' || type == '!' || type == '=') {
      reply_skip_bytes_ = *count + 2;
    } else {
      // Attributes are a map that comes before a value, and is none itself.
      value_count_ += type == '|' ? 2 * *count + 1 : type == '%' ? 2 * *count : *count;
    }
    return value_count_ <= 2 * max_element_count;
  }

  /// An error starts with its kind, in capitals. The rest can quote the request.
  static std::string_view status_of(std::string_view line) {
    if (line[0] != '-') return line[0] == '!' ? "ERR" : "OK";
    const std::string_view kind = line.substr(1, line.find(' ') - 1);
    const bool is_kind = !kind.empty() && kind.size() <= 12 &&
                         std::ranges::all_of(kind, [](char byte) { return byte >= 'A' && byte <= 'Z'; });
    return is_kind ? kind : "ERR";
  }

  std::string command_;
  int64_t argument_count_ = 0;  ///< Of those still to come.
  std::optional<size_t> word_bytes_;
  uint64_t request_skip_bytes_ = 0;

  bool has_replied_ = false, is_in_reply_ = false, is_push_ = false;
  int64_t value_count_ = 0;  ///< Of those still to come, at any depth.
  uint64_t reply_skip_bytes_ = 0;
};

}  // namespace

Fit fits_redis(std::string_view bytes) {
  if (take_prefix(bytes, "*")) {
    const size_t digits = std::min(bytes.find_first_not_of("0123456789"), bytes.size());
    return digits == 0 && !bytes.empty() ? Fit::no : fit_of_prefix(bytes.substr(digits), "\r\n$");
  }
  const size_t letters = leading_letters(bytes).size();
  if (letters == bytes.size()) return Fit::too_short;
  return std::string_view(" \r\n").find(bytes[letters]) != std::string_view::npos &&
                 is_inline_command(bytes.substr(0, letters))
             ? Fit::likely
             : Fit::no;
}

std::unique_ptr<Protocol> make_redis_parser() { return std::make_unique<RedisParser>(); }

}  // namespace weft::capture
