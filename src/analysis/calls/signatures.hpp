#pragma once

// What the arguments of the common system calls are, on 64-bit machines.

#include <cstdint>
#include <span>
#include <string_view>

namespace weft::analysis {

enum class ArgumentKind : uint8_t {
  // Numbers.
  integer,  ///< Of 32 bits, with a sign.
  natural,  ///< Of 32 bits.
  size,
  offset,  ///< Of 64 bits, with a sign.
  hex,
  pointer,
  mode,
  fd,
  folder_fd,
  path,
  data,  ///< Bytes, of which the next argument is the count.
  // Constants and flags that are the same on every architecture.
  access_mode,
  at_flags,
  unlink_flags,
  access_flags,
  statx_flags,
  statx_mask,
  rename_flags,
  protection,
  remap_flags,
  sync_flags,
  whence,
  clock,
  timer_flags,
  futex_operation,
  epoll_operation,
  lock_operation,
  random_flags,
  wait_options,
  clone_flags,
  family,
  message_flags,
  shutdown_side,
  // Those that are not.
  open_flags,
  descriptor_flags,
  epoll_flags,
  event_flags,
  map_flags,
  memory_advice,
  file_advice,
  signal,
  mask_change,
  resource,
  fcntl_command,
  ioctl_request,
  prctl_option,
  arch_option,
  socket_type,
  socket_flags,
  socket_level,
  // These depend on an earlier argument.
  socket_option,
  protocol,
};

/// Null for a call that is not known.
const std::span<const ArgumentKind>* signature_of(std::string_view call);

}  // namespace weft::analysis
