#include "base/plain_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

namespace weft {
namespace {

/// Converts UTF-16 up to the first malformed character. The byte-order mark at its start gives the byte
/// order.
std::string from_utf16(std::string bytes) {
  auto* const converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return bytes;
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t from_left = bytes.size();
  size_t to_left = text.size();
  ::iconv(converter, &from, &from_left, &to, &to_left);
  ::iconv_close(converter);
  text.resize(text.size() - to_left);
  return text;
}

}  // namespace

std::string plain_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) bytes = from_utf16(std::move(bytes));
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  if (bytes.find('\n') == std::string::npos) std::ranges::replace(bytes, '\r', '\n');
  size_t size = bytes.find("\r\n");
  if (size == std::string::npos) return bytes;
  for (size_t at = size; at < bytes.size(); ++at) {
    if (bytes[at] != '\r' || bytes[at + 1] != '\n') bytes[size++] = bytes[at];
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace weft
