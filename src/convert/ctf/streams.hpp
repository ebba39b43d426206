#pragma once

#include <deque>

#include "convert/writer.hpp"
#include "formats/ctf_writer/stream_writer.hpp"

namespace weft::convert {

/// The streams of a converted trace. A stream's times may not go back, so there can be several for a CPU.
class CtfStreams {
 public:
  CtfStreams(ctf_writer::TraceWriter& trace, Omissions& omissions) : trace_(trace), omissions_(omissions) {}

  /// The number of the stream class that has this shape.
  uint8_t class_of(ctf_writer::PacketShape shape);
  const std::vector<ctf_writer::PacketShape>& classes() const { return classes_; }

  /// A stream whose last event is no later than `time_ns`. If no more streams can be made, `time_ns` is
  /// raised.
  ctf_writer::StreamWriter& find(uint8_t stream_class, uint32_t cpu, uint64_t& time_ns) {
    // babeltrace2 opens only about a thousand streams. Each packet names its CPU, so CPUs can share them.
    CpuStreams& streams = streams_by_class_[stream_class][cpu % max_cpu_streams];
    if (!streams.empty() && streams[0]->latest_ns() <= time_ns) [[likely]]
      return *streams[0];
    return find_other(streams, stream_class, cpu % max_cpu_streams, time_ns);
  }
  /// Nothing else may be written to the trace before this.
  void flush();

 private:
  static constexpr uint32_t max_cpu_streams = 64;
  using CpuStreams = std::vector<ctf_writer::StreamWriter*>;

  ctf_writer::StreamWriter& find_other(CpuStreams& streams, uint8_t stream_class, uint32_t cpu,
                                       uint64_t& time_ns);

  ctf_writer::TraceWriter& trace_;
  Omissions& omissions_;
  std::vector<ctf_writer::PacketShape> classes_;
  std::vector<std::array<CpuStreams, max_cpu_streams>> streams_by_class_;
  std::deque<ctf_writer::StreamWriter> streams_;
  size_t late_count_ = 0;
  /// Declared after the streams, as it uses their files until it is destroyed.
  WriteBehind write_behind_{
      [this](const Descriptor& file, std::string_view bytes) { trace_.append(file, bytes); }};
};

}  // namespace weft::convert
