#pragma once

// Receiving from a Unix socket of type SOCK_SEQPACKET. Linux looks for a packet first, and for a hang-up
// afterwards. So if the peer sends and hangs up in between, it reports the end ahead of that packet. Only a
// second report of the end is true.

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace weft {

inline ssize_t receive_packet(int socket, msghdr& message, int flags) {
  const msghdr empty = message;
  const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket, &message, flags));
  if (size != 0) return size;
  message = empty;
  return ::recvmsg(socket, &message, flags);
}

inline ssize_t receive_packet(int socket, void* bytes, size_t size, int flags) {
  iovec body = {bytes, size};
  msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
  return receive_packet(socket, message, flags);
}

}  // namespace weft
