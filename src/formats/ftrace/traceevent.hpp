#pragma once

// All use of libtraceevent. It trusts its input, so it gets only screened text and records of our own making.

#include <memory>
#include <string>

#include "formats/ftrace/event_format.hpp"
#include "formats/ftrace/message.hpp"

struct tep_event;
struct tep_handle;

namespace weft::ftrace {

constexpr size_t max_print_format_bytes = size_t{64} * 1024;
constexpr int max_print_format_nesting = 64;
constexpr int max_print_format_operators = 4096;

/// An event as libtraceevent has parsed it.
class ParsedFormat {
 public:
  explicit ParsedFormat(const EventFormat& format, Machine machine = {});

  /// Null if the print format is refused or cannot be parsed. It lives as long as this object.
  tep_event* event() const { return event_; }

 private:
  std::unique_ptr<tep_handle, void (*)(tep_handle*)> handle_;
  tep_event* event_ = nullptr;
};

/// Has libtraceevent word a MAC address, an IP address, a socket address or a UUID.
class AddressFormat {
 public:
  /// Whether the letters after "%p" ask for one of those.
  static bool handles(std::string_view extension) { return extension.find_first_of("mMiIU") == 0; }

  explicit AddressFormat(std::string_view extension);
  void add(Message& message, Bytes address) const;

 private:
  uint32_t size_;
  ParsedFormat parsed_;
};

}  // namespace weft::ftrace
