#pragma once

// The socket on which programs hand over their rings.

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// What a program has sent, once its token has been checked.
struct Handshake {
  wire::Hello hello;
  Descriptor ring;  ///< None if the program sent none, or we had no descriptor to spare.
  pid_t pid;        ///< From SO_PEERCRED, so in the recorder's pid namespace.
};

class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  ~Listener();

  /// A configuration with only the address, the token and the recorder's ids filled in.
  wire::RecorderConfig config() const;

  /// Listens in a process's network namespace as well, if that is not ours. False if that is not allowed.
  bool listen_in_namespace_of(pid_t pid);

  /// The handshakes that have come in since the last call. It accepts at most `limit` connections on each
  /// socket.
  std::vector<Handshake> accept_handshakes(size_t limit);

  /// Readable when accept_handshakes has work.
  std::vector<int> descriptors() const;

 private:
  struct Connection {
    Descriptor socket;
    uint64_t deadline_ns;
  };

  /// False if the peer has not sent anything yet.
  bool receive_hello(const Connection& connection, std::vector<Handshake>& handshakes) const;

  std::string token_;
  std::string address_;
  std::vector<Descriptor> sockets_;
  bool has_path_ = false;
  std::set<ino_t> namespaces_;
  std::vector<Connection> pending_connections_;
};

/// A configuration in the text form of wire::recorder_variable.
std::string as_text(const wire::RecorderConfig& config);

/// The message for a program that has sent this errno instead of a ring.
std::string explain_ring_failure(int code);

/// Whether a recorder still listens at a RecorderConfig::address.
bool is_listening(const std::string& address);

}  // namespace weft::capture
