#include "formats/ctf/trace.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>

#include "formats/ctf/lttng_code.hpp"
#include "formats/known_events/known_events.hpp"
#include "formats/side_files/side_files.hpp"
#include "model/stream_name.hpp"

namespace weft::ctf {
namespace {

bool has_other_uuid(const Program& program, const Packet& packet) {
  const std::string& uuid = program.metadata.uuid;
  for (size_t index = 0; index < program.packet_header.children.size(); ++index) {
    const Value& stored = packet.header[index];
    if (program.packet_header.children[index].roles != bit_of(Role::uuid) || stored.size() != uuid.size())
      continue;
    for (size_t byte = 0; byte < uuid.size(); ++byte) {
      if (static_cast<char>(stored[byte].bits()) != uuid[byte]) return true;
    }
  }
  return false;
}

bool has_cpu_in_events(const Program& program) {
  return std::any_of(program.streams.begin(), program.streams.end(), [](const auto& stream) {
    return !stream.second.events.empty() && stream.second.events.begin()->second.cpu.type;
  });
}

}  // namespace

Trace::Trace(const std::string& folder, Metadata metadata) : program_(std::move(metadata), event_types) {
  const Metadata& source = program_.metadata;
  info = {.path = folder,
          .format = source.is_tsdl ? "CTF 1.8" : "CTF 2",
          .clock = program_.clock,
          .environment = source.environment};
  has_independent_streams = true;
  const std::string path = folder + "/metadata";
  if (!source.damage.empty()) {
    warnings.push_back(
        {path, source.valid_bytes, source.damage + "; using the declarations before it", true});
  }
  for (const std::string& problem : program_.problems) warnings.push_back({path, {}, problem, true});
  if (has_state_dump(event_types)) std::ranges::for_each(event_types, use_ip_as_stack);
}

void Trace::add_streams(std::vector<std::unique_ptr<Source>> sources, BufferSizes sizes) {
  buffer_sizes_ = sizes;
  std::vector<std::vector<StreamFile>> groups;
  std::map<std::pair<const StreamPlan*, uint64_t>, size_t> group_by_id;
  for (std::unique_ptr<Source>& source : sources) {
    if (source->size == 0) continue;
    stream_paths_.push_back(source->path);
    stored_bytes += source->size;
    StreamFile file = probe(std::move(source));
    size_t group = groups.size();
    if (file.first && file.first->has(Role::stream_id) && file.first->has(Role::clock) &&
        file.first->has_whole_time) {
      group = group_by_id.try_emplace({file.first->plan, file.first->stream_id}, group).first->second;
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(std::move(file));
  }
  const bool is_lttng = program_.metadata.environment_entry("tracer_name").starts_with("lttng");
  // A conversion adds a stream id to the packet header, and does not name its streams after sources.
  const bool is_recorded =
      known_events::is_written_by_weft(info.environment) && program_.packet_header.children.size() == 1;
  for (std::vector<StreamFile>& files : groups) {
    std::sort(files.begin(), files.end(), [](const StreamFile& left, const StreamFile& right) {
      return std::tie(left.first->begin_ns, left.first->sequence_number, left.source->size,
                      left.source->path) < std::tie(right.first->begin_ns, right.first->sequence_number,
                                                    right.source->size, right.source->path);
    });
    const int32_t cpu = is_lttng && files[0].first && !has_cpu_in_events(program_) ? files[0].first->cpu : -1;
    streams.push_back(std::make_unique<EventStream>(*this, program_, std::move(files), sizes));
    model::Stream& stream = *streams.back();
    stream.cpu = cpu;
    if (!is_recorded) continue;
    const model::StreamName name = model::parse_stream_name(stream.path);
    stream.source = name.source;
    stream.holds_only_losses = name.holds_losses;
  }
}

void Trace::set_stream_types(const SourceList& sources) {
  if (program_.streams.size() != 1) return;
  const StreamPlan& plan = program_.streams.begin()->second;
  for (const std::unique_ptr<model::Stream>& stream : streams) {
    const std::vector<uint64_t>* const ids = sources.find(stream->path);
    if (ids == nullptr ||
        !std::ranges::all_of(*ids, [&](uint64_t id) { return plan.find_event(id) != nullptr; }))
      continue;
    for (const uint64_t id : *ids) stream->types.push_back(plan.find_event(id)->type);
  }
}

std::unique_ptr<model::CodeSource> Trace::open_code() const {
  if (known_events::is_written_by_weft(info.environment))
    return side_files::open_folder(info.path + "/weft", !is_marked_complete(info.path));
  if (!has_state_dump(event_types)) return open_lttng_code(nullptr);
  return open_lttng_code([this] {
    auto copy = std::make_unique<Trace>(info.path, program_.metadata);
    std::vector<std::unique_ptr<Source>> sources;
    for (const std::string& path : stream_paths_) {
      if (std::unique_ptr<Source> source = file_source(path)) sources.push_back(std::move(source));
    }
    copy->add_streams(std::move(sources), buffer_sizes_);
    return copy;
  });
}

StreamFile Trace::probe(std::unique_ptr<Source> source) {
  StreamFile file{.source = std::move(source)};
  const std::string_view block_size = program_.metadata.environment_entry("weft_block_size");
  std::from_chars(block_size.begin(), block_size.end(), file.block_bytes);
  if (!std::has_single_bit(file.block_bytes)) file.block_bytes = 0;

  Window window;
  Packet packet;
  PacketFault fault = PacketFault::out_of_bytes;
  for (size_t size = 256; fault == PacketFault::out_of_bytes && !window.is_at_end(); size *= 16) {
    probe_values_.clear();
    probe_decoder_.clock = 0;
    fault = read_packet(program_, probe_decoder_, window.load(*file.source, 0, size), file.source->size,
                        probe_values_, packet);
  }
  if (fault != PacketFault::none) return file;
  if (packet.magic != packet_magic) {
    warnings.push_back({file.source->path, 0, "its magic number is wrong, so it may not be a stream at all"});
  }
  if (has_other_uuid(program_, packet)) {
    warnings.push_back(
        {file.source->path, 0, "its UUID is not the metadata's, so it may belong to another trace"});
  }
  packet.header = packet.context = nullptr;
  file.first = packet;
  return file;
}

}  // namespace weft::ctf
