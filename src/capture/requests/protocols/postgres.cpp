// PostgreSQL's protocol, version 3. A request is a simple query, or the extended protocol's messages up to a
// Sync. Its reply ends with ReadyForQuery.

#include <map>
#include <utility>

#include "base/text.hpp"
#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t max_message_bytes = 1 << 30, max_startup_bytes = 10'000;
/// Of a message, no more than this is looked at.
constexpr size_t head_bytes = 256;
constexpr size_t max_statements = 256;
constexpr uint64_t startup_major_version = 3, special_request_major_version = 1234,
                   cancel_minor_version = 5678;

/// Only these words are ever taken from a statement.
constexpr std::string_view sql_verbs[] = {
    "SELECT",     "INSERT",  "UPDATE",     "DELETE",  "WITH",    "BEGIN",   "COMMIT",   "ROLLBACK",
    "END",        "START",   "ABORT",      "MERGE",   "VALUES",  "TABLE",   "CALL",     "DO",
    "COPY",       "SET",     "RESET",      "SHOW",    "LOCK",    "CREATE",  "ALTER",    "DROP",
    "TRUNCATE",   "GRANT",   "REVOKE",     "VACUUM",  "ANALYZE", "EXPLAIN", "PREPARE",  "EXECUTE",
    "DECLARE",    "FETCH",   "MOVE",       "CLOSE",   "LISTEN",  "NOTIFY",  "UNLISTEN", "SAVEPOINT",
    "RELEASE",    "DISCARD", "DEALLOCATE", "REINDEX", "CLUSTER", "REFRESH", "COMMENT",  "LOAD",
    "CHECKPOINT", "IMPORT",  "REASSIGN",   "SECURITY"};

std::string_view verb_of(std::string_view sql) {
  for (;;) {
    sql.remove_prefix(std::min(sql.find_first_not_of(" \t\r\n(;"), sql.size()));
    const std::string_view closing = sql.starts_with("--") ? "\n" : sql.starts_with("/*") ? "*/" : "";
    if (closing.empty()) break;
    const size_t end = sql.find(closing, 2);
    sql = end != std::string_view::npos ? sql.substr(end + closing.size()) : "";
  }
  const auto* const verb = std::ranges::find(sql_verbs, in_capitals(leading_letters(sql)));
  return verb != std::end(sql_verbs) ? *verb : "QUERY";
}

/// The five characters of an ErrorResponse's SQLSTATE.
std::string_view error_code_of(std::string_view fields) {
  while (!fields.empty()) {
    std::string_view field = take_until(fields, '\0');
    if (take_prefix(field, "C") && field.size() == 5 &&
        field.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string_view::npos)
      return field;
  }
  return "ERROR";
}

/// One direction's messages: a type, a length, and a body of which the head may be wanted.
class PostgresMessages {
 public:
  /// Gives each message's type and head to `on_message` once all of it has passed, until that returns
  /// anything but `needs_more`. `on_start` is asked before each message whether it has a type.
  Parsed read(Scanner& bytes, std::string_view types, std::string_view types_with_heads, const auto& on_start,
              const auto& on_message) {
    for (;;) {
      if (!type_) {
        if (!bytes.has_bytes()) return Parsed::needs_more;
        const bool has_type = on_start(bytes.first_byte());
        const std::optional<std::string_view> header = bytes.take(has_type ? 5 : 4);
        if (!header) return Parsed::needs_more;
        type_ = has_type ? header->front() : '\0';
        left_bytes_ = big_endian(header->substr(header->size() - 4)) - 4;
        if (left_bytes_ > max_message_bytes || (has_type && types.find(*type_) == std::string_view::npos))
          return Parsed::unframed;
        const bool has_head = !has_type || types_with_heads.find(*type_) != std::string_view::npos;
        wanted_bytes_ = has_head ? std::min<size_t>(left_bytes_, head_bytes) : 0;
        head_.clear();
      }
      if (wanted_bytes_ != 0) {
        const std::optional<std::string_view> head = bytes.take(wanted_bytes_);
        if (!head) return Parsed::needs_more;
        head_ = *head;
        left_bytes_ -= std::exchange(wanted_bytes_, 0);
      }
      if (!bytes.skip(left_bytes_)) return Parsed::needs_more;
      const Parsed parsed = on_message(*std::exchange(type_, std::nullopt), std::string_view(head_));
      if (parsed != Parsed::needs_more) return parsed;
    }
  }

 private:
  std::optional<char> type_;
  size_t wanted_bytes_ = 0;
  uint64_t left_bytes_ = 0;
  std::string head_;
};

class PostgresParser final : public Protocol {
 public:
  Parsed read_requests(Scanner& bytes, RequestQueue& queue) override {
    const auto on_start = [&](char type) {
      // The others carry on a request that has begun, or end the connection.
      const bool is_start = std::string_view("\0QFPBDECS", 9).find(type) != std::string_view::npos;
      if (is_start && !(type == 'S' && is_after_copy_)) queue.start();
      return type != '\0';
    };
    return requests_.read(bytes, "QFPBDECSHXdcfp", "QPB", on_start,
                          [&](char type, std::string_view head) { return read_request(type, head, queue); });
  }

  Parsed read_replies(Scanner& bytes, RequestQueue& queue) override {
    if (asks_for_encryption_ && bytes.has_bytes()) {
      asks_for_encryption_ = false;
      const bool is_refused = bytes.take(1) == "N";
      queue.answer();
      if (!is_refused) return Parsed::unframed;
    }
    return replies_.read(
        bytes, "123ACDEGHIKNRSTVWZcdnstv", "E", [](char) { return true; },
        [&](char type, std::string_view head) { return read_reply(type, head, queue); });
  }

 private:
  Parsed read_request(char type, std::string_view head, RequestQueue& queue) {
    // A COPY in the extended protocol is followed by a second Sync, and only one of the two is answered.
    const bool is_spare_sync = std::exchange(is_after_copy_, type == 'c' || type == 'f') && type == 'S';
    if (type == '\0') return read_startup(head, queue);
    if (type == 'Q') queue.name(verb_of(head));
    if (type == 'F') queue.name("CALL");
    if (type == 'P') prepare(head);
    if (type == 'B') bind(head);
    if (type == 'S' && !is_spare_sync) queue.name(verb_.empty() ? "SYNC" : verb_);
    if (type == 'S' || type == 'Q') verb_ = {};
    return Parsed::needs_more;
  }

  Parsed read_startup(std::string_view head, RequestQueue& queue) {
    if (head.size() < 4) return Parsed::unframed;
    const bool is_special = big_endian(head.substr(0, 2)) == special_request_major_version;
    if (is_special && big_endian(head.substr(2, 2)) == cancel_minor_version) {
      queue.cancel();
    } else {
      asks_for_encryption_ = is_special;
      queue.name("STARTUP", 0, true);
    }
    return Parsed::needs_more;
  }

  void prepare(std::string_view head) {
    if (verbs_.size() == max_statements) verbs_.clear();
    const size_t statement = std::hash<std::string_view>()(take_until(head, '\0'));
    verbs_[statement] = verb_of(head);
    if (verb_.empty()) verb_ = "PREPARE";
  }

  /// A driver sends BEGIN together with a transaction's first statement, which says more.
  void bind(std::string_view head) {
    take_until(head, '\0');
    const auto known = verbs_.find(std::hash<std::string_view>()(take_until(head, '\0')));
    if (verb_.empty() || verb_ == "PREPARE" || verb_ == "BEGIN")
      verb_ = known != verbs_.end() ? known->second : "EXECUTE";
  }

  Parsed read_reply(char type, std::string_view head, RequestQueue& queue) {
    if (type == 'W') return Parsed::stream;  // Replication.
    if (type == 'E') queue.set_status(error_code_of(head));
    has_failed_ |= type == 'E';
    if (type != 'Z') return Parsed::needs_more;
    if (!std::exchange(has_failed_, false)) queue.set_status("OK");
    queue.answer();
    return Parsed::needs_more;
  }

  PostgresMessages requests_, replies_;
  std::map<size_t, std::string_view> verbs_;  ///< By the hash of a prepared statement's name.
  std::string_view verb_;                     ///< Of the messages since the last Sync.
  bool asks_for_encryption_ = false;
  bool is_after_copy_ = false;
  bool has_failed_ = false;
};

}  // namespace

Fit fits_postgres(std::string_view bytes) {
  if (bytes.starts_with('\0')) {
    if (bytes.size() < 8) return Fit::too_short;
    const uint64_t size = big_endian(bytes.substr(0, 4)), major_version = big_endian(bytes.substr(4, 2));
    const bool is_startup =
        size >= 8 && size <= max_startup_bytes &&
        (major_version == startup_major_version || major_version == special_request_major_version);
    return is_startup ? Fit::yes : Fit::no;
  }
  if (bytes.find_first_of("QPB") != 0) return Fit::no;
  // The length of a statement below 16 MiB starts with a zero, which no text has.
  if (bytes.size() < 5)
    return fit_of_prefix(bytes.substr(1), {"\0", 1}) == Fit::no ? Fit::no : Fit::too_short;
  if (bytes[1] != '\0' || big_endian(bytes.substr(1, 4)) < 5) return Fit::no;
  return bytes[0] == 'Q' && verb_of(bytes.substr(5)) != "QUERY" ? Fit::yes : Fit::likely;
}

std::unique_ptr<Protocol> make_postgres_parser() { return std::make_unique<PostgresParser>(); }

}  // namespace weft::capture
