#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::itrace {

/// Inspects a file descriptor of a traced thread. A property that cannot be read is 0 or false.
class OpenFile {
 public:
  OpenFile(pid_t tid, int number);

  /// Whether it is a pipe, stream socket or terminal, to which a blocking write normally writes everything.
  bool is_stream() const;
  /// Whether it is a device such as /dev/zero or /dev/urandom, whose reads normally fill the whole buffer.
  bool is_infinite_device() const;
  bool is_blocking() const;
  /// Whether it has an error to report, or its other end has gone.
  bool has_error_or_hangup() const;
  bool has_error() const;
  bool is_unix_socket() const;
  bool is_regular() const { return S_ISREG(status_.st_mode); }
  /// How many bytes a blocking read waits for: a socket's SO_RCVLOWAT, or a terminal's VMIN.
  uint64_t low_water_bytes() const;

  /// The timeouts of a blocking read and write; 0 if there is none.
  uint64_t receive_timeout_ns() const;
  uint64_t send_timeout_ns() const { return socket_timeout_ns(false); }
  bool is_socket() const { return S_ISSOCK(status_.st_mode); }

 private:
  const Descriptor& duplicate() const;
  int poll_errors() const;
  int socket_option(int name) const;
  uint64_t socket_timeout_ns(bool is_receiving) const;

  pid_t tid_;
  int number_;
  struct stat status_{};
  mutable Descriptor duplicate_;
};

}  // namespace weft::itrace
