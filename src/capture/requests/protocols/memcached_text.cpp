// memcached's text protocol, with its meta commands.

#include <utility>

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

struct TextCommand {
  std::string_view name;
  /// Which word after the name is the size of the data that follows the line; 0 for none.
  unsigned size_word = 0;
};

constexpr TextCommand text_commands[] = {
    {"get"},       {"gets"},       {"gat"},     {"gats"},      {"set", 4}, {"add", 4}, {"replace", 4},
    {"append", 4}, {"prepend", 4}, {"cas", 4},  {"delete"},    {"incr"},   {"decr"},   {"touch"},
    {"flush_all"}, {"stats"},      {"version"}, {"verbosity"}, {"quit"},   {"mg"},     {"ms", 2},
    {"md"},        {"ma"},         {"mn"},      {"me"}};

/// The first words of the lines that end a reply.
constexpr std::string_view text_statuses[] = {
    "END", "STORED",  "NOT_STORED", "EXISTS", "NOT_FOUND",    "DELETED",      "TOUCHED",
    "OK",  "VERSION", "RESET",      "ERROR",  "CLIENT_ERROR", "SERVER_ERROR", "VA",
    "HD",  "EN",      "NS",         "EX",     "NF",           "MN",           "ME"};

enum TextTag : uint8_t { other_command, retrieval, after_quiet_commands };

const TextCommand* find_text_command(std::string_view word) {
  const auto* const found = std::ranges::find(text_commands, word, &TextCommand::name);
  return found != std::end(text_commands) ? found : nullptr;
}

/// The size of a block of data with its line end, from one of a line's words.
std::optional<uint64_t> block_size(std::string_view words, unsigned index) {
  std::string_view word;
  for (unsigned count = 0; count < index; ++count) word = take_until(words = trim(words), ' ');
  const std::optional<uint32_t> size = whole_number<uint32_t>(word);
  return size ? std::optional(*size + uint64_t{2}) : std::nullopt;
}

class MemcachedTextParser final : public Protocol {
 public:
  Parsed read_requests(Scanner& bytes, RequestQueue& queue) override {
    while (bytes.skip(request_skip_bytes_) && bytes.has_bytes()) {
      queue.start();
      const std::optional<std::string_view> line = bytes.line();
      if (line && !read_command(*line, queue)) return Parsed::unframed;
    }
    return Parsed::needs_more;
  }

  Parsed read_replies(Scanner& bytes, RequestQueue& queue) override {
    while (bytes.skip(reply_skip_bytes_)) {
      if (std::exchange(ends_after_block_, false)) queue.answer();
      const std::optional<std::string_view> line = bytes.line();
      if (!line) break;
      if (!read_reply_line(*line, queue)) return Parsed::unframed;
    }
    return Parsed::needs_more;
  }

 private:
  bool read_command(std::string_view line, RequestQueue& queue) {
    const TextCommand* const command = find_text_command(take_until(line, ' '));
    if (command == nullptr) return false;
    const std::optional<uint64_t> size = command->size_word != 0 ? block_size(line, command->size_word) : 0;
    if (!size) return false;
    request_skip_bytes_ = *size;
    const std::string_view name = command->name;
    const bool is_retrieval = name.starts_with('g');
    // A quiet meta command is answered only in some cases, so its client follows it with mn.
    const bool is_quiet =
        name.size() == 2 && (line.ends_with(" q") || line.find(" q ") != std::string_view::npos);
    if (is_quiet || name == "quit" || (!is_retrieval && trim(line).ends_with("noreply"))) {
      has_quiet_commands_ |= is_quiet;
      queue.cancel();
    } else {
      queue.name(name, is_retrieval                                                ? retrieval
                       : name == "mn" && std::exchange(has_quiet_commands_, false) ? after_quiet_commands
                                                                                   : other_command);
    }
    return true;
  }

  bool read_reply_line(std::string_view line, RequestQueue& queue) {
    const std::string_view word = take_until(line, ' ');
    if (word == "STAT") return true;
    if (word == "VALUE" || word == "VA") {
      const std::optional<uint64_t> size = block_size(line, word == "VA" ? 1 : 3);
      if (!size) return false;
      reply_skip_bytes_ = *size;
      if (word == "VALUE") return has_value_ = true;
    }
    const bool is_number = whole_number<uint64_t>(word).has_value();
    if (!is_number && std::ranges::find(text_statuses, word) == std::end(text_statuses)) return false;
    const std::optional<uint8_t> tag = queue.oldest_tag();
    if (tag == after_quiet_commands && word != "MN") return true;
    const bool is_hit = std::exchange(has_value_, false);
    queue.set_status(word == "END" && tag == retrieval ? (is_hit ? "HIT" : "MISS")
                     : word == "END" || is_number      ? "OK"
                                                       : word);
    ends_after_block_ = true;
    return true;
  }

  uint64_t request_skip_bytes_ = 0, reply_skip_bytes_ = 0;
  bool has_quiet_commands_ = false;
  bool has_value_ = false;
  bool ends_after_block_ = false;
};

}  // namespace

Fit fits_memcached_text(std::string_view bytes) {
  const size_t end = bytes.find_first_of(" \r\n");
  if (end != std::string_view::npos)
    return find_text_command(bytes.substr(0, end)) != nullptr ? Fit::likely : Fit::no;
  const auto goes_on = [&](const TextCommand& command) { return command.name.starts_with(bytes); };
  return std::ranges::any_of(text_commands, goes_on) ? Fit::too_short : Fit::no;
}

std::unique_ptr<Protocol> make_memcached_text_parser() { return std::make_unique<MemcachedTextParser>(); }

}  // namespace weft::capture
