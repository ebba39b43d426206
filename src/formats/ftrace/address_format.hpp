#pragma once

#include <memory>

#include "formats/ftrace/byte_order.hpp"
#include "formats/ftrace/message.hpp"

struct tep_handle;

namespace weft::ftrace {

/// Has libtraceevent word a MAC address, an IP address, a socket address or a UUID. The library trusts its
/// input, so it gets only a format and a record of our own making. Any thread may call.
class AddressFormat {
 public:
  /// Whether the letters after "%p" ask for one of those.
  static bool handles(std::string_view extension) { return extension.find_first_of("mMiIU") == 0; }
  /// For a Conversion's extension, of which there are few. It lives as long as the program.
  static const AddressFormat& of(std::string_view extension);

  explicit AddressFormat(std::string_view extension);
  void add(Message& message, Bytes address) const;

 private:
  uint32_t size_;
  std::unique_ptr<tep_handle, void (*)(tep_handle*)> handle_;
};

}  // namespace weft::ftrace
