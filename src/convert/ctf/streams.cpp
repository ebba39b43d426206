#include "convert/ctf/streams.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::convert {
namespace {

constexpr size_t max_late_streams = 256;

}  // namespace

uint8_t CtfStreams::class_of(ctf_writer::PacketShape shape) {
  for (shape.stream_class = 0; *shape.stream_class < classes_.size(); ++*shape.stream_class) {
    if (classes_[*shape.stream_class] == shape) return *shape.stream_class;
  }
  classes_.push_back(shape);
  streams_by_class_.emplace_back();
  return *shape.stream_class;
}

ctf_writer::StreamWriter& CtfStreams::find_other(CpuStreams& streams, uint8_t stream_class, uint32_t cpu,
                                                 uint64_t& time_ns) {
  for (ctf_writer::StreamWriter* stream : streams) {
    if (stream->latest_ns() <= time_ns) return *stream;
  }
  if (!streams.empty() && late_count_ == max_late_streams) {
    ++omissions_.count("time", "moved later, as time goes backwards too often for CTF");
    ctf_writer::StreamWriter& nearest =
        **std::ranges::min_element(streams, {}, &ctf_writer::StreamWriter::latest_ns);
    time_ns = nearest.latest_ns();
    return nearest;
  }
  // Of two events with one time, the one whose file has the earlier name is read first.
  const ctf_writer::PacketShape& shape = classes_[stream_class];
  std::string name =
      fmt::format("{}{:02}_cpu{:02}", shape.has_sequence_number ? "losses" : "events", stream_class, cpu);
  if (!streams.empty()) name += fmt::format("_late{:03}", late_count_++);
  streams_.emplace_back(trace_, std::move(name), nullptr, shape).write_through(write_behind_);
  return *streams.emplace_back(&streams_.back());
}

void CtfStreams::flush() {
  for (ctf_writer::StreamWriter& stream : streams_) stream.flush();
  write_behind_.finish();
}

}  // namespace weft::convert
