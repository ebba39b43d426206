#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {
namespace {

struct KnownProtocol {
  RequestKind kind;
  Fit (*fits)(std::string_view);
  std::unique_ptr<Protocol> (*make_parser)();
};

/// Of two that fit equally well, the first is taken.
constexpr KnownProtocol known_protocols[] = {
    {RequestKind::http, fits_http, make_http_parser},
    {RequestKind::postgres, fits_postgres, make_postgres_parser},
    {RequestKind::memcached, fits_memcached_binary, make_memcached_binary_parser},
    {RequestKind::memcached, fits_memcached_text, make_memcached_text_parser},
    {RequestKind::redis, fits_redis, make_redis_parser},
};

}  // namespace

std::string_view name_of(RequestKind kind) {
  constexpr std::string_view names[request_kind_count] = {"socket", "http", "redis", "postgres", "memcached"};
  return names[static_cast<size_t>(kind)];
}

Fit fit_of_prefix(std::string_view bytes, std::string_view prefix) {
  return bytes.starts_with(prefix) ? Fit::yes : prefix.starts_with(bytes) ? Fit::too_short : Fit::no;
}

Recognition recognise_protocol(std::string_view first_bytes, RequestKinds doubted) {
  Recognition best;
  const KnownProtocol* chosen = nullptr;
  for (const KnownProtocol& protocol : known_protocols) {
    const Fit fit = protocol.fits(first_bytes.substr(0, max_recognition_bytes));
    if (fit <= best.fit || (fit == Fit::too_short && first_bytes.size() >= max_recognition_bytes)) continue;
    if (fit == Fit::likely && doubted[static_cast<size_t>(protocol.kind)]) continue;
    best.fit = fit;
    chosen = &protocol;
  }
  if (chosen == nullptr || best.fit == Fit::too_short) return best;
  return {best.fit, chosen->kind, chosen->make_parser()};
}

uint64_t size_of_proxy_header(std::string_view first_bytes) {
  constexpr std::string_view binary_signature("\r\n\r\n\0\r\nQUIT\n", 12);
  constexpr size_t binary_bytes = 16;
  if (first_bytes.starts_with(binary_signature) && first_bytes.size() >= binary_bytes)
    return binary_bytes + big_endian(first_bytes.substr(binary_bytes - 2, 2));
  const bool is_text = first_bytes.starts_with("PROXY TCP") || first_bytes.starts_with("PROXY UNKNOWN");
  return is_text ? first_bytes.find('\n') + 1 : 0;
}

std::string_view leading_letters(std::string_view text) {
  const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
  return {text.begin(), std::ranges::find_if_not(text, is_letter)};
}

std::string in_capitals(std::string_view text) {
  std::string capitals(text);
  for (char& byte : capitals) {
    if (byte >= 'a' && byte <= 'z') byte -= 'a' - 'A';
  }
  return capitals;
}

}  // namespace weft::capture
