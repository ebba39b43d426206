#include "capture/bpf/wait_fields.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <bit>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

std::string_view until_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

std::string address_text(int family, const void* address) {
  char text[INET6_ADDRSTRLEN] = {};
  ::inet_ntop(family, address, text, sizeof text);
  return text;
}

/// `address` is a struct sockaddr_un. The name of one in the abstract namespace starts with a NUL.
std::string unix_name(std::string_view address) {
  const std::string_view path = address.substr(std::min(sizeof(sa_family_t), address.size()));
  return path.starts_with('\0') ? "@" + std::string(until_nul(path.substr(1))) : std::string(until_nul(path));
}

}  // namespace

void add_wait_fields(std::vector<ctf_writer::FieldLayout>& context, unsigned shape) {
  using ctf_writer::Number;
  context.push_back({.name = "wait_site", .number = Number::hexadecimal, .size = 2});
  context.push_back({.name = "syscall", .number = Number::signed_integer, .size = 2});
  if ((shape & wait_is_compat) != 0)
    context.push_back({.name = "is_compat", .number = Number::boolean, .size = 1});
  if ((shape & wait_has_futex) == 0) return;
  context.push_back({.name = "futex", .number = Number::hexadecimal});
  context.push_back({.name = "futex_is_private", .number = Number::boolean, .size = 1});
}

size_t wait_size(unsigned shape) {
  return sizeof(wait_place::site) + sizeof(wait_place::syscall) +
         ((shape & wait_is_compat) != 0 ? sizeof(bool) : 0) +
         ((shape & wait_has_futex) != 0 ? sizeof(wait_place::futex) + sizeof(bool) : 0);
}

std::byte* write_wait(std::byte* to, const wait_place& place) {
  to = store(store(to, place.site), place.syscall);
  if (place.is_compat != 0) to = store(to, true);
  return place.futex != 0 ? store(store(to, place.futex), place.is_futex_private != 0) : to;
}

uint16_t reported_state(const wait_place& place, bool is_preempted) {
  // The scheduler's own bits.
  constexpr uint16_t reported = 0x7f, idle = 0x402, on_lock_or_frozen = 0x9000;
  // Those of a report.
  constexpr uint16_t reported_uninterruptible = 0x2, reported_idle = 0x80, reported_preempted = 0x100;
  if (is_preempted) return reported_preempted;
  if ((place.state & idle) == idle) return reported_idle;
  if ((place.state & on_lock_or_frozen) != 0) return reported_uninterruptible;
  return std::bit_floor(static_cast<uint16_t>(place.state & reported));
}

std::string join_path(std::string_view components, uint8_t state) {
  if (state == PATH_UNLINKED) return std::string(until_nul(components));
  std::string path;
  while (!components.empty()) path.insert(0, "/" + std::string(take_until(components, '\0')));
  return state == PATH_CUT ? "..." + path : path.empty() ? "/" : path;
}

std::string endpoint_text(uint8_t kind, const void* address, uint16_t port) {
  if (kind != OBJECT_IPV6) return fmt::format("{}:{}", address_text(AF_INET, address), port);
  const auto bytes = load<in6_addr>(address);
  return IN6_IS_ADDR_V4MAPPED(&bytes) ? endpoint_text(OBJECT_IPV4, &bytes.s6_addr[12], port)
                                      : fmt::format("[{}]:{}", address_text(AF_INET6, &bytes), port);
}

WaitObjectNames names_of(const wait_object& object) {
  const std::string_view bytes(object.bytes, std::min<size_t>(object.size, sizeof object.bytes));
  switch (object.kind) {
    case OBJECT_FILE:
      return {.file = join_path(bytes, object.path_state)};
    case OBJECT_GIVEN_PATH: {
      const std::string_view path = until_nul(bytes);
      const bool is_cut = object.path_state == PATH_CUT || path.size() == bytes.size();
      return {.file = std::string(path) + (is_cut ? "..." : "")};
    }
    case OBJECT_IPV4:
    case OBJECT_IPV6:
      return {.peer = endpoint_text(object.kind, object.bytes, ntohs(object.port))};
    case OBJECT_UNIX:
      return {.peer = unix_name(bytes)};
    default:
      return {};
  }
}

}  // namespace weft::capture
