#include "formats/ftrace/address_format.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/ftrace/conversion.hpp"

namespace weft::ftrace {
namespace {

class AddressPrinter {
 public:
  AddressPrinter(Message& message, std::string_view extension, Bytes address, Machine machine)
      : message_(message), extension_(extension), machine_(machine) {
    std::ranges::copy(address.first(std::min(address.size(), bytes_.size())), bytes_.begin());
  }

  void add() {
    if (extension_[0] == 'U') return add_uuid();
    if (extension_[0] == 'm' || extension_[0] == 'M') return add_mac();
    if (extension_[1] == 'S') return add_socket_address();
    extension_[1] == '4' ? add_ipv4(0) : add_ipv6(0);
  }

 private:
  bool has(char option) const { return extension_.find(option, 1) != std::string_view::npos; }
  bool has_separators() const { return std::isupper(extension_[0]) != 0; }
  std::span<std::byte> part(size_t offset, size_t size) { return std::span(bytes_).subspan(offset, size); }

  void add_mac() {
    if (has('R')) std::ranges::reverse(part(0, 6));
    add_bytes(message_, part(0, 6), !has_separators() ? "" : has('F') ? "-" : ":");
  }

  void add_uuid() {
    size_t offset = 0;
    for (const size_t size : {4, 2, 2, 2, 6}) {
      if (offset != 0) message_.add('-');
      if ((has('l') || has('L')) && offset < 8) std::ranges::reverse(part(offset, size));
      for (const std::byte byte : part(offset, size)) {
        const auto value = static_cast<unsigned>(byte);
        message_.add(has('B') || has('L') ? fmt::format("{:02X}", value) : fmt::format("{:02x}", value));
      }
      offset += size;
    }
  }

  void add_ipv4(size_t offset) {
    if (has('l') || (has('h') && !machine_.is_big_endian())) std::ranges::reverse(part(offset, 4));
    for (size_t index = 0; index < 4; ++index) {
      const auto value = static_cast<unsigned>(bytes_[offset + index]);
      if (index != 0) message_.add('.');
      has_separators() ? add_decimal(message_, value) : message_.add(fmt::format("{:03}", value));
    }
  }

  void add_ipv6(size_t offset) {
    char text[INET6_ADDRSTRLEN];
    if (has('c') && has_separators())
      return message_.add(::inet_ntop(AF_INET6, &bytes_[offset], text, sizeof text));
    for (size_t group = 0; group < 16; group += 2) {
      if (group != 0 && has_separators()) message_.add(':');
      add_bytes(message_, part(offset + group, 2), "");
    }
  }

  void add_socket_address() {
    const uint16_t family = machine_.load16(bytes_.data());
    if (family == AF_INET) {
      add_ipv4(offsetof(sockaddr_in, sin_addr));
    } else if (family == AF_INET6) {
      if (has('p')) message_.add('[');
      add_ipv6(offsetof(sockaddr_in6, sin6_addr));
      if (has('p')) message_.add(']');
    } else {
      return;
    }
    if (!has('p')) return;
    message_.add(':');
    add_decimal(message_, ntohs(load<uint16_t>(&bytes_[offsetof(sockaddr_in, sin_port)])));
  }

  Message& message_;
  std::string_view extension_;
  Machine machine_;
  std::array<std::byte, sizeof(sockaddr_in6)> bytes_{};
};

}  // namespace

void add_address(Message& message, std::string_view extension, Bytes address, Machine machine) {
  AddressPrinter(message, extension, address, machine).add();
}

}  // namespace weft::ftrace
