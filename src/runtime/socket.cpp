#include "runtime/socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

bool send_hello(int socket, wire::Hello& hello, int file) {
  iovec body = {&hello, sizeof hello};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof file)] = {};
  msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
  if (file >= 0) {
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof file);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  }
  return ::syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof hello;
}

/// Anybody can take over the address of a recorder that has died. In a user namespace the recorder's user has
/// another number: root's, or the program's own.
bool is_trusted(const ucred& peer, const wire::RecorderConfig& config) {
  return peer.uid == config.recorder_uid || peer.uid == 0 || peer.uid == ::geteuid();
}

SendResult connect_at(bool is_abstract, const wire::RecorderConfig& config, wire::Hello* hello, int file) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t length = ::strnlen(config.address, sizeof config.address);
  static_assert(sizeof config.address < sizeof address.sun_path);
  std::memcpy(address.sun_path + (is_abstract ? 1 : 0), config.address, length);

  const Descriptor socket(::syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) return SendResult::try_later;
  if (::syscall(SYS_connect, socket.get(), &address, offsetof(sockaddr_un, sun_path) + 1 + length) != 0) {
    return errno == EAGAIN || errno == ENOMEM ? SendResult::try_later : SendResult::no_listener;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::syscall(SYS_getsockopt, socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return SendResult::try_later;
  if (!is_trusted(peer, config)) return SendResult::no_listener;
  if (hello == nullptr) return SendResult::done;
  hello->is_in_other_pid_namespace = static_cast<uint32_t>(peer.pid) != config.recorder_pid ? 1 : 0;
  return send_hello(socket.get(), *hello, file) ? SendResult::done : SendResult::try_later;
}

}  // namespace

SendResult connect_to_recorder(const wire::RecorderConfig& config, wire::Hello* hello, int file) {
  const SendResult outcome = connect_at(true, config, hello, file);
  return outcome == SendResult::no_listener ? connect_at(false, config, hello, file) : outcome;
}

}  // namespace weft::runtime
