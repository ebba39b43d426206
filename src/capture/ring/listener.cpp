#include "capture/ring/listener.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>
#include <ctime>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/packet_socket.hpp"
#include "base/proc.hpp"

namespace weft::capture {
namespace {

// Not TMPDIR, which a program that drops its privileges may be unable to enter.
constexpr std::string_view socket_folder = "/tmp/";
constexpr std::string_view socket_prefix = ".weft-recorder-";
/// A socket's path has this suffix until it listens.
constexpr std::string_view temporary_suffix = ".new";

// Anybody may connect, so connections that send nothing are limited in number and in time.
constexpr size_t max_pending_connections = 256;
constexpr uint64_t handshake_timeout_ns = 30'000'000'000;

std::string random_text(size_t length) {
  std::string text(length, '\0');
  if (::getrandom(text.data(), length, 0) != static_cast<ssize_t>(length)) {
    throw errno_error(errno, "cannot get random bytes for the recording's token");
  }
  for (char& letter : text) letter = "0123456789abcdef"[letter & 15];
  return text;
}

struct Address {
  sockaddr_un storage = {.sun_family = AF_UNIX};
  socklen_t size;

  Address(const std::string& text, bool is_abstract) {
    const size_t length = text.copy(storage.sun_path + (is_abstract ? 1 : 0), sizeof storage.sun_path - 1);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

Descriptor make_socket() {
  return Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

Descriptor listen_at(const Address& address) {
  Descriptor socket = make_socket();
  if (socket &&
      (::bind(socket.get(), address.get(), address.size) != 0 || ::listen(socket.get(), 65535) != 0)) {
    const int code = errno;
    socket.reset();
    errno = code;
  }
  return socket;
}

bool is_refused(const Address& address) {
  const Descriptor socket = make_socket();
  return socket && ::connect(socket.get(), address.get(), address.size) != 0 && errno != EAGAIN;
}

/// Removes the sockets that killed recorders of this user left behind. A recent one with the temporary suffix
/// is kept, as it may be about to listen.
void remove_dead_sockets() {
  for (const std::string& name : list_folder(std::string(socket_folder))) {
    if (!name.starts_with(socket_prefix)) continue;
    const std::string path = std::string(socket_folder) + name;
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) && status.st_uid == ::geteuid() &&
        (!name.ends_with(temporary_suffix) || status.st_mtime + 2 < std::time(nullptr)) &&
        is_refused(Address(path, false))) {
      ::unlink(path.c_str());
    }
  }
}

bool is_same_secret(const char* left, const char* right, size_t length) {
  unsigned difference = 0;
  for (size_t index = 0; index < length; ++index)
    difference |= static_cast<unsigned char>(left[index] ^ right[index]);
  return difference == 0;
}

}  // namespace

std::string explain_ring_failure(int code) {
  return fmt::format(
      "it could not make a ring ({}); raise its limits on descriptors, file size, address space or locked "
      "memory",
      std::strerror(code));
}

bool is_listening(const std::string& address) {
  return !is_refused(Address(address, true)) || !is_refused(Address(address, false));
}

std::string as_text(const wire::RecorderConfig& config) {
  return fmt::format("{} {} {} {} {} {} {} {} {} {}", wire::layout_version, config.recorder_uid,
                     std::string_view(config.token, sizeof config.token), &config.address[0],
                     config.recorder_pid, config.buffer_bytes, config.may_use_counter, config.stack_depth,
                     &config.rules[0], static_cast<uint32_t>(config.safe_filters));
}

Listener::Listener()
    : token_(random_text(wire::token_length)),
      address_(fmt::format("{}{}{}", socket_folder, socket_prefix, random_text(16))) {
  remove_dead_sockets();
  Descriptor socket = listen_at(Address(address_, true));
  if (!socket) {
    throw errno_error(errno, "cannot open a socket for the program's tracepoints",
                      "allow Unix sockets in this sandbox, or raise 'ulimit -n'");
  }
  sockets_.push_back(std::move(socket));
  // Only programs that leave the network namespace need the path, so a failure here is not an error.
  const std::string temporary = address_ + std::string(temporary_suffix);
  socket = listen_at(Address(temporary, false));
  has_path_ = socket && ::chmod(temporary.c_str(), DEFFILEMODE) == 0 &&
              ::rename(temporary.c_str(), address_.c_str()) == 0;
  if (has_path_) {
    sockets_.push_back(std::move(socket));
  } else if (socket) {
    ::unlink(temporary.c_str());
  }
}

Listener::~Listener() {
  if (has_path_) ::unlink(address_.c_str());
}

wire::RecorderConfig Listener::config() const {
  wire::RecorderConfig config = {.recorder_uid = ::geteuid(),
                                 .recorder_pid = static_cast<uint32_t>(::getpid())};
  token_.copy(config.token, sizeof config.token);
  address_.copy(config.address, sizeof config.address - 1);
  return config;
}

bool Listener::listen_in_namespace_of(pid_t pid) {
  const Descriptor theirs(::open((living_folder_of(pid) + "/ns/net").c_str(), O_RDONLY | O_CLOEXEC));
  struct stat their_status{};
  struct stat our_status{};
  if (!theirs || ::fstat(theirs.get(), &their_status) != 0 || ::stat("/proc/self/ns/net", &our_status) != 0 ||
      their_status.st_ino == our_status.st_ino || namespaces_.contains(their_status.st_ino)) {
    return true;
  }
  Descriptor socket;
  // A socket stays in the namespace that it was made in, and only this thread goes there.
  std::thread([&] {
    if (::setns(theirs.get(), CLONE_NEWNET) == 0) socket = listen_at(Address(address_, true));
  }).join();
  if (!socket) return false;
  sockets_.push_back(std::move(socket));
  namespaces_.insert(their_status.st_ino);
  return true;
}

std::vector<int> Listener::descriptors() const {
  std::vector<int> numbers;
  numbers.reserve(sockets_.size() + pending_connections_.size());
  for (const Descriptor& socket : sockets_) numbers.push_back(socket.get());
  for (const Connection& connection : pending_connections_) numbers.push_back(connection.socket.get());
  return numbers;
}

std::vector<Handshake> Listener::accept_handshakes(size_t limit) {
  std::vector<Handshake> handshakes;
  const uint64_t now_ns = monotonic_ns();
  std::erase_if(pending_connections_, [&](const Connection& connection) {
    return receive_hello(connection, handshakes) || now_ns > connection.deadline_ns;
  });
  for (const Descriptor& socket : sockets_) {
    for (size_t calls = 0; calls < limit; ++calls) {
      Connection connection = {
          Descriptor(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)),
          now_ns + handshake_timeout_ns};
      if (!connection.socket) break;
      if (receive_hello(connection, handshakes)) continue;
      if (pending_connections_.size() == max_pending_connections)
        pending_connections_.erase(pending_connections_.begin());
      pending_connections_.push_back(std::move(connection));
    }
  }
  return handshakes;
}

bool Listener::receive_hello(const Connection& connection, std::vector<Handshake>& handshakes) const {
  Handshake handshake{};
  iovec body = {&handshake.hello, sizeof handshake.hello};
  // There is room for exactly one descriptor. The kernel closes any others.
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  msghdr message = {
      .msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t size = receive_packet(connection.socket.get(), message, MSG_CMSG_CLOEXEC);
  if (size < 0) return errno != EAGAIN;

  const cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    handshake.ring.reset(number);
  }
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  if (is_same_secret(handshake.hello.token, token_.data(), wire::token_length) &&
      ::getsockopt(connection.socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0) {
    handshake.pid = peer.pid;
    handshakes.push_back(std::move(handshake));
  }
  return true;
}

}  // namespace weft::capture
