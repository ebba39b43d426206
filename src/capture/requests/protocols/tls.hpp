#pragma once

#include "capture/requests/protocols/protocol.hpp"

namespace weft::capture {

/// Follows the records that a TLS client sends. Their headers are not encrypted, and tell the handshake and
/// the goodbye from requests. Their sizes give HTTP/2 away.
class TlsRecords {
 public:
  enum class Content : uint8_t { no_data, data, http2, unframed };

  static Fit fits(std::string_view first_bytes);
  /// Whether a write is nothing but an alert, such as the one that comes before a close.
  static bool is_alert(std::string_view bytes);

  Content read(Payload payload);
  /// For the server's bytes. Returns whether it has chosen HTTP/2.
  bool read_reply(Payload payload);

 private:
  Content read_header(std::string_view header);
  bool shows_http2(uint64_t record_bytes);

  Scanner scanner_, reply_scanner_;
  uint64_t left_bytes_ = 0, left_reply_bytes_ = 0;
  bool has_records_ = false;
  bool is_in_data_ = false;
  bool is_in_hello_ = false;
  /// From TLS 1.3, the client's last message of the handshake looks like data.
  bool awaits_finished_ = false;
  bool has_hello_ = false;
  bool offers_http2_ = false;
  bool has_server_chosen_ = false;
  bool is_control_frame_unanswered_ = false;
  uint64_t data_count_ = 0;
};

/// Whether a client's bytes are those of HTTP/2 without TLS: its preface, or nothing but whole frames.
bool is_http2(std::string_view bytes);

}  // namespace weft::capture
