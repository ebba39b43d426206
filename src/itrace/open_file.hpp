#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::itrace {

/// A descriptor of a traced thread's. What the kernel will not tell is answered with 0 or false.
class OpenFile {
 public:
  OpenFile(pid_t tid, int number);

  /// A pipe, socket or terminal. A blocking write to one of those is short only if something ends it early.
  bool is_stream() const;
  /// /dev/zero, /dev/urandom and their kin, of which a read gives all that was asked for.
  bool is_endless() const;
  bool is_blocking() const;
  /// Whether it has an error to report, or its other end has gone.
  bool is_broken() const;
  bool has_error() const;
  bool is_unix_socket() const;
  bool is_regular() const { return S_ISREG(status_.st_mode); }
  /// How many bytes a blocking read waits for: a socket's SO_RCVLOWAT, or a terminal's VMIN.
  uint64_t low_water_bytes() const;

  /// How long a read or a write waits before it gives up; 0 for ever.
  uint64_t receive_timeout_ns() const;
  uint64_t send_timeout_ns() const { return socket_timeout_ns(false); }
  bool is_socket() const { return S_ISSOCK(status_.st_mode); }

 private:
  const Descriptor& copy() const;
  int poll_errors() const;
  int socket_option(int name) const;
  uint64_t socket_timeout_ns(bool is_receiving) const;

  pid_t tid_;
  int number_;
  struct stat status_{};
  mutable Descriptor copy_;
};

}  // namespace weft::itrace
