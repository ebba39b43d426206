#include "capture/commands/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/text.hpp"

namespace weft::capture {
namespace {

using Words = std::initializer_list<std::string_view>;

/// A shorter value could be an innocent word elsewhere.
constexpr size_t min_remembered_bytes = 6, max_remembered_count = 1024;
constexpr std::string_view blanks = " \t\n";

bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

/// "--api-key", "DB_PASSWORD", "accessToken", "Authorization". A file's name is no secret.
bool is_secret_name(std::string_view name) {
  std::string lower;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    lower += std::isalnum(byte) != 0 ? static_cast<char>(std::tolower(byte)) : '-';
  }
  const auto has = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
  const auto ends_with = [&](std::string_view part) { return lower.ends_with(part); };
  if (std::ranges::any_of(Words{"file", "path", "dir", "stdin"}, ends_with) || lower.starts_with("--no-"))
    return false;
  return std::ranges::any_of(Words{"password", "passwd", "passphrase", "secret", "token", "credential",
                                   "cookie", "authorization", "bearer"},
                             has) ||
         std::ranges::any_of(Words{"key", "pass", "-pwd", "-pw", "auth"}, ends_with);
}

bool has_form_of_key(std::string_view word) {
  const auto starts_with = [&](std::string_view prefix) { return word.starts_with(prefix); };
  return word.size() >= 16 && word.find('/') == std::string_view::npos &&
         std::ranges::any_of(
             Words{"ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "xoxb-",
                   "xoxp-", "AKIA", "ASIA", "AIza", "eyJ", "npm_", "hf_"},
             starts_with);
}

/// The options by which programs take a password, where their names do not say so.
struct PasswordOption {
  std::string_view program;
  std::string_view letters;
  bool must_be_joined = false;  ///< Alone, it makes the program ask.
};

constexpr PasswordOption password_options[] = {
    {"mysql", "p", true}, {"mariadb", "p", true}, {"7z", "p", true}, {"rar", "p", true}, {"unrar", "p", true},
    {"sshpass", "p"},     {"login", "p"},         {"mongo", "p"},    {"zip", "P"},       {"unzip", "P"},
    {"sqlcmd", "P"},      {"redis-", "a"},        {"valkey-", "a"},  {"curl", "uUb"},    {"ldap", "w"}};

/// Null if the word names no such program. Its relatives, such as mysqldump, count too.
const PasswordOption* password_option_of(std::string_view word) {
  const std::string_view name = word.substr(word.rfind('/') + 1);
  const auto* const found = std::ranges::find_if(
      password_options, [&](const PasswordOption& option) { return name.starts_with(option.program); });
  return found != std::end(password_options) && name.find('.') == std::string_view::npos ? found : nullptr;
}

/// The first word of `text`, in which blanks can be quoted.
std::string_view first_word(std::string_view text) {
  size_t end = 0;
  for (char quote = 0; end < text.size(); ++end) {
    if (quote == 0 && blanks.find(text[end]) != std::string_view::npos) break;
    if (text[end] == quote) {
      quote = 0;
    } else if (quote == 0 && (text[end] == '"' || text[end] == '\'')) {
      quote = text[end];
    }
  }
  return text.substr(0, end);
}

std::string quote_for_shell(const std::string& argument) {
  if (!argument.empty() && argument.find_first_of(" \t\n'\"\\$&|;<>()") == std::string::npos) return argument;
  std::string text = "'";
  for (const char letter : argument) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

}  // namespace

SecretMasker::SecretMasker(const char* const* environment) {
  for (; *environment != nullptr; ++environment) {
    std::string_view value = *environment;
    if (is_secret_name(take_until(value, '='))) hide(value);
  }
}

std::string SecretMasker::hide(std::string_view value) {
  const size_t first = value.find_first_not_of("\"'");
  if (first == std::string_view::npos) return std::string(value);
  const bool ends_command = value.ends_with(';');
  value = value.substr(first, value.find_last_not_of("\"';") - first + 1);
  if (value.size() >= min_remembered_bytes && known_.size() < max_remembered_count) known_.emplace(value);
  return std::string(mask) + (ends_command ? ";" : "");
}

std::string SecretMasker::command_line(std::string_view arguments) {
  std::string line;
  Context context;
  while (!arguments.empty()) {
    std::string masked = mask_word(mask_members(take_until(arguments, '\0')), context);
    for (const std::string& secret : known_) {
      for (size_t at = 0; (at = masked.find(secret, at)) != std::string::npos; at += mask.size())
        masked.replace(at, secret.size(), mask);
    }
    line.append(line.empty() ? "" : " ").append(quote_for_shell(masked));
  }
  return line;
}

/// For the members of a JSON object, and the fields of a query or a form.
std::string SecretMasker::mask_members(std::string_view text) {
  std::string masked;
  for (size_t separator = 0; (separator = text.find_first_of(":=")) != std::string_view::npos;) {
    const std::string_view before = text.substr(0, separator);
    const bool is_member = text[separator] == ':' && before.size() > 1 && before.ends_with('"');
    const size_t opening = is_member ? before.rfind('"', separator - 2) : before.find_last_of("?& ");
    const bool is_named =
        opening != std::string_view::npos && (is_member || (text[separator] == '=' && text[opening] != ' '));
    const size_t start = std::min(text.find_first_not_of(is_member ? " \"" : "", separator + 1), text.size());
    masked += text.substr(0, start);
    const std::string_view name =
        is_named ? before.substr(opening + 1, separator - opening - (is_member ? 2 : 1)) : "";
    text.remove_prefix(start);
    if (!is_secret_name(name)) continue;
    const std::string_view value = text.substr(0, text.find_first_of(is_member ? "\"}" : "&'\" "));
    masked += hide(value);
    text.remove_prefix(value.size());
  }
  return masked.append(text);
}

/// For an argument that is a script, or a header.
std::string SecretMasker::mask_words(std::string_view text, Context& context) {
  std::string masked;
  while (!text.empty()) {
    const size_t blank_count = std::min(text.find_first_not_of(blanks), text.size());
    masked += text.substr(0, blank_count);
    const std::string_view word = first_word(text.substr(blank_count));
    text.remove_prefix(blank_count + word.size());
    if (word.empty()) break;
    const size_t quote = word.find_first_of("\"'");
    if (context.awaits_value || quote == std::string_view::npos || word.find('=') < quote) {
      masked += mask_word(word, context);
      continue;
    }
    // What is in quotes may be a script or a header in turn.
    const size_t closing = std::min(word.find(word[quote], quote + 1), word.size());
    masked.append(word.substr(0, quote + 1))
        .append(mask_word(word.substr(quote + 1, closing - quote - 1), context))
        .append(word.substr(closing, 1));
    text = {word.begin() + std::min(closing + 1, word.size()), text.end()};
  }
  return masked;
}

/// Each call of itself, also through mask_words(), is for a shorter word.
std::string SecretMasker::mask_word(std::string_view word, Context& context) {
  const bool is_option = word.starts_with('-');
  if (std::exchange(context.awaits_value, false) && !is_option) return hide(word);
  if (has_form_of_key(word)) return hide(word);

  // NAME=value, --name=value, or Name: value.
  const size_t separator = word.find_first_of("=:");
  const std::string_view name = word.substr(0, separator);
  const bool is_named = separator != std::string_view::npos && !word.substr(separator).starts_with("://") &&
                        name.find_first_of(" \t\n/\"&") == std::string_view::npos;
  const std::string_view value = is_named ? word.substr(separator + 1) : "";
  if (is_named && is_secret_name(name)) {
    context.awaits_value = value.empty() && word[separator] == ':';
    const size_t start = std::min(value.find_first_not_of(' '), value.size());
    return std::string(word.substr(0, separator + 1 + start)) + hide(value.substr(start));
  }
  const PasswordOption* const option = is_option ? password_option_of(context.program) : nullptr;
  if (option != nullptr && word.size() > 2 && option->letters.find(word[1]) != std::string_view::npos)
    return std::string(word.substr(0, 2)) + hide(word.substr(2));

  const std::string_view first = first_word(word);
  const bool is_one_word = first.size() == word.size();
  const size_t quote = word.find_first_of("\"'"), equals = word.find('=');
  Context inner;
  // With blanks, it is a script or a list, unless it is one option or its value is a header.
  if (is_named && separator == equals && (is_one_word || is_option || first.ends_with(':')))
    return std::string(word.substr(0, equals + 1)) + mask_word(value, inner);
  if (is_one_word && quote != std::string_view::npos && equals < quote) {
    if (word.find("://") < equals) return mask_url(word);
    return std::string(word.substr(0, equals + 1)) + mask_word(word.substr(equals + 1), inner);
  }
  if (!is_one_word || quote != std::string_view::npos) return mask_words(word, inner);

  // The letter can be the last of a few, as in curl -su.
  const bool ends_with_letter = option != nullptr && !option->must_be_joined && !word.starts_with("--") &&
                                word.size() <= 6 &&
                                option->letters.find(word.back()) != std::string_view::npos;
  context.awaits_value = (is_option && is_secret_name(word)) || ends_with_letter || word == "Bearer" ||
                         (context.program == "curl" && is_one_of(word, {"--user", "--proxy-user"}));
  // A program can come after any other, as after sudo, timeout, ssh or docker exec.
  if (!is_option && password_option_of(word) != nullptr) context.program = word.substr(word.rfind('/') + 1);
  if (word.ends_with(';') || is_one_of(word, {"&&", "||", "|"})) context = {};
  return mask_url(word);
}

std::string SecretMasker::mask_url(std::string_view word) {
  const size_t scheme_end = word.find("://");
  if (scheme_end == std::string_view::npos) return std::string(word);
  std::string masked(word.substr(0, scheme_end + 3));
  std::string_view query = word.substr(scheme_end + 3);
  std::string_view rest = take_until(query, '?');
  // A password can hold a slash, but then its colon is not that of a port.
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const bool has_user = authority.find('@') != std::string_view::npos ||
                        (authority.find(':') != std::string_view::npos &&
                         !leading_number(authority.substr(authority.rfind(':') + 1)));
  if (const size_t at = rest.rfind('@'); has_user && at != std::string_view::npos) {
    // A user with no password is mostly a token.
    const size_t colon = rest.substr(0, at).find(':') + 1;
    masked.append(rest.substr(0, colon)).append(hide(rest.substr(colon, at - colon)));
    rest.remove_prefix(at);
  }
  return masked.append(rest).append(query.empty() ? "" : "?" + std::string(mask));
}

}  // namespace weft::capture
