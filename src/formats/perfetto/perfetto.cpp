// The file is read twice, as a track or a clock can be described after the events that need it.

#include "formats/perfetto/perfetto.hpp"

#include <fmt/core.h>

#include "formats/perfetto/kernel_events.hpp"
#include "formats/perfetto/packets.hpp"
#include "formats/perfetto/system_events.hpp"
#include "formats/perfetto/track_events.hpp"

namespace weft::perfetto {
namespace {

/// Field numbers in TracePacket.
enum PacketField : uint8_t {
  ftrace_events = 1,
  process_tree = 2,
  clock_snapshot = 6,
  sys_stats = 7,
  timestamp = 8,
  process_stats = 9,
  sequence_id = 10,
  track_event = 11,
  interned_data = 12,
  sequence_flags = 13,
  trace_stats = 35,
  android_log = 39,
  incremental_state_cleared = 41,
  previous_packet_dropped = 42,
  process_descriptor = 43,
  thread_descriptor = 44,
  system_info = 45,
  gpu_counter_event = 52,
  timestamp_clock_id = 58,
  packet_defaults = 59,
  track_descriptor = 60,
  perf_sample = 66,
  machine_id = 98,
};

/// Those that describe the recording, and hold no events.
constexpr uint32_t bookkeeping_packets[] = {33, 34, 36, 47, 48, 51, 67, 69, 72, 78, 82, 89, 90, 124, 126};
constexpr std::pair<uint32_t, std::string_view> unread_packets[] = {
    {5, "Chrome's metadata or embedded traces"},
    {37, "heap profiles"},
    {38, "battery counters"},
    {40, "power rails"},
    {46, "triggers"},
    {53, "GPU render stages"},
    {54, "Chrome's sampling profiler"},
    {56, "heap graphs"},
    {57, "graphics frames"},
    {61, "symbols"},
    {73, "memory snapshots"},
    {76, "frame timelines"},
    {84, "statsd atoms"},
    {135, "stack samples of other profilers than perf"},
};

struct Packet {
  uint32_t sequence = 0;
  std::optional<uint64_t> timestamp;
  std::optional<uint32_t> clock;
  bool follows_loss = false, clears_state = false, needs_state = false, is_remote = false;
  std::optional<std::string_view> defaults;
  bool has_interned_data = false;
  WireField content;
};

Packet decode_packet(std::string_view bytes) {
  Packet packet;
  for (const WireField& field : Message(bytes)) {
    switch (field.number) {
      case sequence_id:
        packet.sequence = static_cast<uint32_t>(field.value);
        break;
      case timestamp:
        packet.timestamp = field.value;
        break;
      case timestamp_clock_id:
        packet.clock = static_cast<uint32_t>(field.value);
        break;
      case sequence_flags:
        packet.clears_state |= (field.value & 1) != 0;
        packet.needs_state = (field.value & 2) != 0;
        break;
      case incremental_state_cleared:
        packet.clears_state |= field.value != 0;
        break;
      case previous_packet_dropped:
        packet.follows_loss = field.value != 0;
        break;
      case machine_id:
        packet.is_remote = field.value != 0;
        break;
      case packet_defaults:
        packet.defaults = field.bytes;
        break;
      case interned_data:
        packet.has_interned_data = true;
        break;
      default:
        if (field.has_bytes) packet.content = field;
    }
  }
  return packet;
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& path) : path_(path), importer_(path, "Perfetto") {}

  std::unique_ptr<model::Trace> read() {
    importer_.info().environment.emplace_back("tracer_name", "perfetto");
    read_packets(
        path_, [this](std::string_view bytes) { return describe(bytes); }, [](uint64_t, std::string_view) {});
    clocks_.relate();
    tracks_.inherit_threads();
    importer_.info().clock = clocks_.describe();
    read_packets(
        path_,
        [this](std::string_view bytes) {
          const Packet packet = decode_packet(bytes);
          add_packet(packet, bytes);
          return packet.content;
        },
        [this](uint64_t offset, std::string_view message) { importer_.damage(offset, message); });
    return importer_.finish();
  }

 private:
  WireField describe(std::string_view bytes) {
    for (const WireField& field : Message(bytes)) {
      if (field.number == track_event || field.number == ftrace_events || field.number == zlib_packets ||
          field.number == zstd_packets)
        return field;
      if ((field.number != clock_snapshot && field.number != track_descriptor) ||
          find_field(bytes, machine_id).value != 0)
        continue;
      field.number == clock_snapshot ? clocks_.add_snapshot(field.bytes) : tracks_.describe(field.bytes);
    }
    return {};
  }

  void add_packet(const Packet& packet, std::string_view bytes) {
    if (packet.is_remote) return importer_.skip("packets of other machines");
    Sequence& sequence = sequences_[packet.sequence];
    if (sequence.writer == 0) {
      // The service marks every sequence's first packet as following a loss.
      sequence.writer = static_cast<uint32_t>(sequences_.size());
    } else if (packet.follows_loss) {
      sequence.has_state = false;
      sequence.follows_loss = true;
      if (sequence.has_ftrace) kernel_.lose_bundles();
    }
    if (packet.clears_state) {
      sequence.state = {};
      sequence.has_state = true;
    }
    if (packet.needs_state && !sequence.has_state)
      return importer_.skip("packets that rely on others that were lost or overwritten");
    if (packet.defaults) sequence.state.set_defaults(*packet.defaults);
    if (packet.has_interned_data) {
      for (const WireField& field : Message(bytes)) {
        if (field.number == interned_data) sequence.state.intern(field.bytes);
      }
    }
    if (packet.content.number == clock_snapshot)
      return sequence.clocks.add_snapshot(packet.content.bytes, clocks_);
    std::optional<int64_t> time_ns;
    uint32_t clock = packet.clock.value_or(sequence.state.default_clock);
    // The system's probes never name theirs.
    if (clock == no_clock && (packet.content.number == process_stats || packet.content.number == sys_stats))
      clock = boot_clock;
    if (packet.timestamp) time_ns = sequence.clocks.convert(clock, *packet.timestamp, clocks_);
    add_content(packet.content, time_ns, sequence);
  }

  void add_content(const WireField& content, std::optional<int64_t> time_ns, Sequence& sequence) {
    switch (content.number) {
      case 0:
      case zlib_packets:
      case zstd_packets:
      case track_descriptor:
        return;
      case track_event:
        return program_.add(content.bytes, time_ns, sequence);
      case ftrace_events:
        sequence.has_ftrace = true;
        return kernel_.add_bundle(content.bytes, sequence.state);
      case thread_descriptor:
        sequence.state.thread = tracks_.describe_thread(content.bytes);
        sequence.state.latest_us = find_field(content.bytes, 6).value;
        return;
      case process_descriptor:
        return void(tracks_.describe_process(content.bytes));
      case process_tree:
        return system_.add_process_tree(content.bytes);
      case system_info:
        return system_.add_system_info(content.bytes);
      case android_log:
        return system_.add_android_log(content.bytes);
      case trace_stats:
        return note_statistics(content.bytes);
      case perf_sample:
      case process_stats:
      case sys_stats:
      case gpu_counter_event:
        return time_ns ? add_timed(content, *time_ns, sequence)
                       : importer_.skip("packets with no time on the trace's clock");
      default:
        return skip_packet(content.number);
    }
  }

  void add_timed(const WireField& content, int64_t time_ns, Sequence& sequence) {
    if (content.number == perf_sample) program_.add_sample(content.bytes, time_ns, sequence);
    if (content.number == process_stats) system_.add_process_stats(content.bytes, time_ns);
    if (content.number == sys_stats) system_.add_sys_stats(content.bytes, time_ns);
    if (content.number == gpu_counter_event) system_.add_gpu_counter_event(content.bytes, time_ns);
  }

  void note_statistics(std::string_view statistics) {
    constexpr uint32_t buffer_stats = 1, chunks_overwritten = 3, chunks_discarded = 18;
    for (const WireField& buffer : Message(statistics)) {
      if (buffer.number != buffer_stats) continue;
      if (find_field(buffer.bytes, chunks_overwritten).value != 0) importer_.note_overwriting();
      if (find_field(buffer.bytes, chunks_discarded).value != 0) importer_.note_discarding();
    }
  }

  void skip_packet(uint32_t number) {
    if (std::ranges::count(bookkeeping_packets, number) != 0) return;
    const auto* const known =
        std::ranges::find(unread_packets, number, [](const auto& row) { return row.first; });
    importer_.skip(known != std::end(unread_packets) ? fmt::format("packets of {}", known->second)
                                                     : fmt::format("packets of the kind {}", number));
  }

  const std::string& path_;
  imported::Importer importer_;
  Clocks clocks_;
  Tracks tracks_{importer_};
  TrackEvents program_{importer_, clocks_, tracks_};
  KernelEvents kernel_{importer_, clocks_};
  SystemEvents system_{importer_, clocks_};
  IdMap<Sequence> sequences_;
};

}  // namespace

std::unique_ptr<model::Trace> open(const std::string& path) {
  return std::make_unique<TraceReader>(path)->read();
}

}  // namespace weft::perfetto
