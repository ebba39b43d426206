#pragma once

#include <set>
#include <string>
#include <string_view>

namespace weft::capture {

/// Masks the values in command lines that look like secrets: those of options and variables with such names
/// as "password" or "token", the passwords and queries of URLs, and keys of well-known forms. It remembers
/// each, as a script may pass it on with no name.
class SecretMasker {
 public:
  static constexpr std::string_view mask = "***";

  /// Remembers the values of the secret variables among these "NAME=value" entries, which end with a null.
  explicit SecretMasker(const char* const* environment);

  /// `arguments` are each ended by a NUL, and a few KiB in all. Returns them as a shell would take them.
  std::string command_line(std::string_view arguments);

 private:
  /// Where in a command the next word stands.
  struct Context {
    std::string program;  ///< The latest that has an option for a password.
    bool awaits_value = false;
  };

  std::string mask_members(std::string_view text);
  std::string mask_words(std::string_view text, Context& context);
  std::string mask_word(std::string_view word, Context& context);
  std::string mask_url(std::string_view word);
  std::string hide(std::string_view value);

  std::set<std::string, std::greater<>> known_;
};

}  // namespace weft::capture
