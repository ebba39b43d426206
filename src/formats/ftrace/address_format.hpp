#pragma once

#include "formats/ftrace/byte_order.hpp"
#include "formats/ftrace/message.hpp"

namespace weft::ftrace {

/// Whether the letters after "%p" ask for a MAC address, an IP address, a socket address or a UUID.
inline bool is_address_format(std::string_view extension) { return extension.find_first_of("mMiIU") == 0; }

/// Prints one of those as the kernel's printk does. Bytes that are missing count as 0.
void add_address(Message& message, std::string_view extension, Bytes address, Machine machine);

}  // namespace weft::ftrace
