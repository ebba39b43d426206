#pragma once

// The socket on which programs hand over their rings.

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// A program that knew the token.
struct Arrival {
  wire::Hello hello;
  Descriptor ring;  ///< None if the program sent none, or we had no descriptor to spare.
  pid_t pid;        ///< In the recorder's pid namespace, as the kernel vouches.
};

class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  ~Listener();

  /// With the address, the token and the recorder's ids filled in.
  wire::RecorderConfig config() const;

  /// Listens in a process's network namespace as well, if that is not ours. False if that is not allowed.
  bool listen_beside(pid_t pid);

  /// Those who have called since last time. It answers at most `limit` calls on each socket.
  std::vector<Arrival> take_arrivals(size_t limit);

  /// Readable when take_arrivals has work.
  std::vector<int> descriptors() const;

 private:
  struct Caller {
    Descriptor socket;
    uint64_t deadline_ns;
  };

  /// False if the caller has yet to speak.
  bool hear(const Caller& caller, std::vector<Arrival>& arrivals) const;

  std::string token_;
  std::string address_;
  std::vector<Descriptor> sockets_;
  bool has_path_ = false;
  std::set<ino_t> namespaces_;
  std::vector<Caller> silent_callers_;
};

/// As wire::recorder_variable holds it.
std::string as_text(const wire::RecorderConfig& config);

/// For a program that reports this errno instead of a ring.
std::string explain_ring_failure(int code);

/// Whether a recorder still listens at the address of a recorder configuration.
bool is_listening(const std::string& address);

}  // namespace weft::capture
