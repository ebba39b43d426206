#include "capture/requests/protocols/tls.hpp"

#include <utility>

namespace weft::capture {
namespace {

enum RecordType : char { change_cipher_spec = 20, alert = 21, handshake = 22, application_data = 23 };

constexpr size_t record_header_bytes = 5;
constexpr uint64_t max_record_bytes = (1 << 14) + 2048;
/// What encryption adds to a record in TLS 1.3, and with AES-GCM in TLS 1.2.
constexpr uint64_t tls13_overhead_bytes = 17, tls12_overhead_bytes = 24;
constexpr uint64_t alert_bytes = 2;
constexpr size_t frame_header_bytes = 9;
constexpr uint64_t opening_record_count = 8;

/// The acknowledgement of settings, and the update of a window, are shorter than any request of HTTP/1.
bool has_size_of_control_frame(uint64_t record_bytes) {
  return std::ranges::any_of(std::initializer_list<uint64_t>{tls13_overhead_bytes, tls12_overhead_bytes},
                             [&](uint64_t overhead_bytes) {
                               const uint64_t size = record_bytes - overhead_bytes;
                               return size == frame_header_bytes || size == frame_header_bytes + 4;
                             });
}

constexpr std::string_view http2_extension("\0\x10\0\5\0\3\2h2", 9);

/// In TLS 1.3 the server's first encrypted record is its list of extensions. That has the protocol, and may
/// have an empty one that acknowledges the host's name.
bool has_size_of_choice_of_http2(uint64_t record_bytes) {
  constexpr uint64_t list_header_bytes = 6, empty_extension_bytes = 4;
  const uint64_t other_bytes =
      record_bytes - tls13_overhead_bytes - list_header_bytes - http2_extension.size();
  return other_bytes == 0 || other_bytes == empty_extension_bytes;
}

}  // namespace

Fit TlsRecords::fits(std::string_view first_bytes) {
  if (first_bytes.empty() || first_bytes[0] < change_cipher_spec || first_bytes[0] > application_data)
    return Fit::no;
  if (first_bytes.size() < record_header_bytes) return Fit::too_short;
  const bool has_version = first_bytes[1] == 3 && big_endian(first_bytes.substr(2, 1)) <= 3;
  return has_version && big_endian(first_bytes.substr(3, 2)) <= max_record_bytes ? Fit::yes : Fit::no;
}

bool TlsRecords::is_alert(std::string_view bytes) {
  return fits(bytes) == Fit::yes &&
         (bytes[0] == alert || bytes.size() == record_header_bytes + tls13_overhead_bytes + alert_bytes);
}

TlsRecords::Content TlsRecords::read(Payload payload) {
  scanner_.feed(payload);
  bool has_data = is_in_data_ && left_bytes_ != 0;
  while (scanner_.skip(left_bytes_) && scanner_.has_bytes()) {
    const std::optional<std::string_view> header = scanner_.take(record_header_bytes);
    if (!header) break;
    const Content content = read_header(*header);
    if (content > Content::data) return content;
    has_data |= is_in_data_ = content == Content::data;
  }
  // The hello lists the protocols that the client would speak, each after its length.
  if (is_in_hello_) offers_http2_ |= payload.seen.find("\x02h2") != std::string_view::npos;
  return scanner_.is_blind() ? Content::unframed : has_data ? Content::data : Content::no_data;
}

bool TlsRecords::read_reply(Payload payload) {
  is_control_frame_unanswered_ = false;
  if (!offers_http2_ || has_server_chosen_) return false;
  // Before TLS 1.3, the choice is in the server's hello.
  if (payload.seen.find(http2_extension) != std::string_view::npos) return true;
  reply_scanner_.feed(payload);
  while (reply_scanner_.skip(left_reply_bytes_)) {
    const std::optional<std::string_view> header = reply_scanner_.take(record_header_bytes);
    if (!header) break;
    left_reply_bytes_ = big_endian(header->substr(3, 2));
    has_server_chosen_ = header->front() == application_data;
    if (has_server_chosen_) return has_size_of_choice_of_http2(left_reply_bytes_);
  }
  has_server_chosen_ = reply_scanner_.is_blind();
  return false;
}

TlsRecords::Content TlsRecords::read_header(std::string_view header) {
  if (fits(header) != Fit::yes) return Content::unframed;
  left_bytes_ = big_endian(header.substr(3, 2));
  const bool is_first = !std::exchange(has_records_, true);
  is_in_hello_ = is_first && header[0] == handshake;
  has_hello_ |= is_in_hello_;
  // Before TLS 1.3, further records of the handshake follow the hello under their own type.
  if (header[0] == handshake) awaits_finished_ = is_first;
  if (header[0] != application_data || std::exchange(awaits_finished_, false) ||
      left_bytes_ == tls13_overhead_bytes + alert_bytes)
    return Content::no_data;
  return shows_http2(left_bytes_) ? Content::http2 : Content::data;
}

/// HTTP/2 opens with control frames. Later on, a record of their size could also be a short request of
/// another protocol, but that would be answered.
bool TlsRecords::shows_http2(uint64_t record_bytes) {
  const bool may_be_control = has_size_of_control_frame(record_bytes);
  if (has_hello_) return offers_http2_ && ++data_count_ <= opening_record_count && may_be_control;
  return std::exchange(is_control_frame_unanswered_, may_be_control);
}

bool is_http2(std::string_view bytes) {
  if (bytes.starts_with("PRI * HTTP/2")) return true;
  constexpr char headers_type = 1, last_type = 9;
  bool has_headers = false;
  while (bytes.size() >= frame_header_bytes) {
    const uint64_t size = big_endian(bytes.substr(0, 3)), stream = big_endian(bytes.substr(5, 4));
    // A client's streams have odd numbers.
    if (bytes[3] < 0 || bytes[3] > last_type || (stream != 0 && stream % 2 == 0) ||
        size > bytes.size() - frame_header_bytes)
      return false;
    constexpr char end_headers_flag = 4;
    has_headers |= bytes[3] == headers_type && stream != 0 && (bytes[4] & end_headers_flag) != 0;
    bytes.remove_prefix(frame_header_bytes + size);
  }
  return bytes.empty() && has_headers;
}

}  // namespace weft::capture
