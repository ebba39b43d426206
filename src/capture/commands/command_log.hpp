#pragma once

#include "capture/commands/secrets.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// Writes the tree of processes that a launched command starts, with their command lines, as process: events.
/// The times are on the kernel's clock.
class CommandLog {
 public:
  /// The first exec gets `launched` for its arguments, which are those that the user gave.
  CommandLog(Output& output, const ChannelSettings& channel, std::string launched);

  void start(uint64_t time_ns, uint32_t pid, uint32_t parent_pid);
  /// `arguments` are each ended by a NUL.
  void exec(uint64_t time_ns, uint32_t pid, std::string_view arguments);
  void exit(uint64_t time_ns, uint32_t pid);

 private:
  std::byte* add_event(uint64_t time_ns, uint32_t pid, ctf_writer::EventId id, size_t size);

  ctf_writer::EventSink& sink_;
  ctf_writer::EventId start_id_, exec_id_, exit_id_;
  SecretMasker masker_;
  std::string launched_;
  uint64_t latest_ns_ = 0;
};

}  // namespace weft::capture
