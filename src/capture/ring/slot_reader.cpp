#include "capture/ring/slot_reader.hpp"

#include "capture/ring/plain_fields.hpp"
#include "capture/ring/transcode.hpp"

namespace weft::capture {
namespace {

/// Counters differ a little between CPUs. A larger step back means that the record is corrupt.
constexpr uint64_t max_step_back_ns = 1'000'000;

uint32_t site_of(uint32_t tag) { return tag >> wire::tag_site_shift & wire::tag_site_mask; }

}  // namespace

bool SlotReader::refresh() {
  if (is_broken_) return false;
  if (bytes_.refresh()) return prepare_next();
  has_met_damage_ = is_broken_ = true;
  return false;
}

/// What is published ends at the end of a record, so reading can resume there.
bool SlotReader::skip_damage() {
  has_met_damage_ = true;
  has_header_ = false;
  is_broken_ = !bytes_.read(nullptr, bytes_.available());
  return false;
}

bool SlotReader::prepare_next() {
  if (!has_header_) {
    if (bytes_.available() == 0) return false;
    char header[wire::record_header_bytes];
    if (!bytes_.read(header, sizeof header)) return skip_damage();
    tag_ = load<uint32_t>(header);
    reading_ = load<uint64_t>(header + sizeof tag_);
    has_header_ = true;
  }
  if (!segment_.covers(reading_)) {
    segment_ = clock_.segment_at(reading_);
    if (!segment_.covers(reading_)) return clock_.is_recent(reading_) ? false : skip_damage();
  }
  next_ns_ = segment_.to_ns(reading_);
  if (next_ns_ + max_step_back_ns < latest_ns_) return skip_damage();
  // Each CPU has its own stream, and readers order equal times by stream.
  const bool has_moved = (tag_ & wire::tag_cpu_mask) != origin_.cpu;
  next_ns_ = std::max(next_ns_, latest_ns_ + (has_moved ? 1 : 0));
  return true;
}

/// The slow path. False if the record is corrupt.
bool SlotReader::take_record(RecordBuffers& buffers, const auto& deliver) {
  has_header_ = false;
  latest_ns_ = next_ns_;
  const uint32_t site = site_of(tag_);
  if (site == wire::rename_site) {
    char name[wire::thread_name_bytes];
    if (!bytes_.read(name, sizeof name)) return false;
    origin_.set_thread_name({name, sizeof name});
    return true;
  }
  if (site >= table_.plans.size()) return false;
  const Router::Plan& plan = *table_.plans[site];
  if (((tag_ & wire::tag_sized) == 0) != plan.fixed_bytes.has_value()) return false;
  const std::optional<std::string_view> stack =
      (tag_ & wire::tag_stack) != 0 ? read_part(buffers.stack, std::nullopt) : "";
  std::optional<std::string_view> fields = stack ? read_part(buffers.record, plan.fixed_bytes) : std::nullopt;
  if (fields && !plan.fixed_bytes) fields = transcode(plan.tracepoint, *fields, buffers.scratch);
  if (fields) deliver(plan, *stack, *fields);
  return fields.has_value();
}

bool SlotReader::write_some(Router& router, RecordBuffers& buffers, uint64_t limit_ns, uint64_t dense_ns) {
  const auto deliver = [&](const Router::Plan& plan, std::string_view stack, std::string_view fields) {
    router.deliver(plan, origin_, next_ns_, stack, fields);
  };
  for (int turn = 0; turn < 16; ++turn) {
    origin_.cpu = tag_ & wire::tag_cpu_mask;
    if (!copy_run(nullptr, limit_ns, dense_ns) && !take_record(buffers, deliver)) return skip_damage();
    if (!prepare_next()) return false;
    if (next_ns_ > limit_ns && next_ns_ - latest_ns_ > dense_ns) break;
  }
  return true;
}

ctf_writer::EventSink* SlotReader::direct_sink() const {
  const uint32_t site = site_of(tag_);
  return site < table_.plans.size() && table_.plans[site]->is_direct ? table_.plans[site]->routes[0].sink
                                                                     : nullptr;
}

bool SlotReader::write_alone(Loan& loan, RecordBuffers& buffers, uint64_t limit_ns) {
  const auto deliver = [&](const Router::Plan& plan, std::string_view, std::string_view fields) {
    if (fields.size() > ctf_writer::max_event_bytes)
      return loan.losses.push_back({origin_, next_ns_, next_ns_, 1});
    ctf_writer::Room& room = loan.stream->make_room(origin_, next_ns_, fields.size());
    std::memcpy(room.add_event(next_ns_, plan.routes[0].id, fields.size()), fields.data(), fields.size());
  };
  change_stream();
  const uint64_t start_bytes = loan.stream->total_bytes();
  bool has_more = true;
  while (has_more && next_ns_ <= limit_ns && direct_sink() == loan.sink &&
         loan.written_bytes < loan.max_bytes && !loan.sink->is_out_of_room()) {
    origin_.cpu = tag_ & wire::tag_cpu_mask;
    has_more = copy_run(&loan, limit_ns, 0) || take_record(buffers, deliver) ? prepare_next() : skip_damage();
    loan.written_bytes = loan.stream->total_bytes() - start_bytes;
  }
  loan.stream->flush();
  change_stream();
  return has_more;
}

/// Readers order equal times by stream, so the next record must be later than the last.
void SlotReader::change_stream() { next_ns_ = std::max(next_ns_, ++latest_ns_); }

/// The fast path: records of scalars and strings that go straight to one sink, up to the end of the chunk.
/// False if the next is not one of them.
bool SlotReader::copy_run(const Loan* loan, uint64_t limit_ns, uint64_t dense_ns) {
  const char* const begin = bytes_.position();
  const size_t contiguous = bytes_.contiguous();
  // Each record is followed by a margin of published bytes, which holds the next header.
  if (contiguous < copy_margin || site_of(tag_) >= table_.fast_routes.size()) return false;
  const Router::FastRoute& route = table_.fast_routes[site_of(tag_)];
  const bool is_sized = (tag_ & wire::tag_sized) != 0;
  const size_t size = is_sized ? sizeof(uint32_t) + load<uint32_t>(begin) : route.fields.last_bytes;
  if (route.sink == nullptr || (tag_ & ~wire::tag_cpu_mask) != route.tag || size + copy_margin > contiguous)
    return false;
  ctf_writer::Room* const room = loan != nullptr ? &loan->stream->make_room(origin_, next_ns_, size)
                                                 : route.sink->make_room(origin_, next_ns_, size);
  if (room == nullptr) return false;

  // An event is smaller than its record, so one bound serves for the chunk and the packet.
  const size_t room_bytes = room->end - room->position - ctf_writer::event_header_bytes;
  const RunLimits limits = {begin + std::min(contiguous - copy_margin, room_bytes), limit_ns, dense_ns};
  has_strings_ = has_strings_ || is_sized;
  has_strings_ ? copy_records<true>(*room, size, limits) : copy_records<false>(*room, size, limits);
  return bytes_.position() != begin;
}

/// A writer that has had no strings gets a loop without them, which keeps its variables in registers.
template <bool takes_strings>
[[gnu::noinline]] void SlotReader::copy_records(ctf_writer::Room& shared_room, size_t size,
                                                const RunLimits limits) {
  // These are copied to locals, which the compiler knows that the byte stores cannot alias.
  ctf_writer::Room room = shared_room;
  const ShortSegment segment(segment_, reading_);
  const std::span<const Router::FastRoute> routes = table_.fast_routes;
  const Router::FastRoute* route = &routes[site_of(tag_)];
  const ctf_writer::EventSink* const sink = route->sink;
  ctf_writer::EventId id = route->id;
  const ptrdiff_t ahead = bytes_.prefetch_distance();
  const char* from = bytes_.position();
  uint32_t tag = tag_;
  uint64_t reading = reading_;
  for (uint64_t time_ns = next_ns_;;) {
    std::byte* const to = room.position + ctf_writer::event_header_bytes;
    size_t written = size;
    if (!takes_strings || (tag & wire::tag_sized) == 0) {
      copy_scalars(to, from, size);
    } else if (written = copy_with_strings(route->fields, to, from + sizeof(uint32_t), from + size);
               written == 0) {
      break;
    }
    room.add_event(time_ns, id, written);
    from += size + wire::record_header_bytes;
    const uint32_t last_tag = std::exchange(tag, load<uint32_t>(from - wire::record_header_bytes));
    reading = load<uint64_t>(from - sizeof reading);
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead));

    if (tag != last_tag) [[unlikely]] {
      if (site_of(tag) >= routes.size()) break;
      route = &routes[site_of(tag)];
      if (route->sink != sink || tag != (route->tag | (last_tag & wire::tag_cpu_mask))) break;
      if (!takes_strings && (tag & wire::tag_sized) != 0) break;
      id = route->id;
      size = route->fields.last_bytes;
    }
    if (takes_strings && (tag & wire::tag_sized) != 0) size = sizeof(uint32_t) + load<uint32_t>(from);
    if (static_cast<int64_t>(size) > limits.end - from || !segment.covers(reading)) break;
    time_ns = segment.to_ns(reading);
    const uint64_t step_ns = time_ns - room.latest_ns;
    if (step_ns > limits.dense_ns && (step_ns > UINT32_MAX || time_ns > limits.time_ns)) [[unlikely]]
      break;
  }
  if (from == bytes_.position()) return;
  shared_room = room;
  bytes_.advance(static_cast<uint32_t>(from - bytes_.position()));
  latest_ns_ = room.latest_ns;
  tag_ = tag;
  reading_ = reading;
}

std::optional<std::string_view> SlotReader::read_part(std::string& buffer,
                                                      std::optional<uint32_t> known_size) {
  uint32_t size = known_size.value_or(0);
  if (!known_size && !bytes_.read(reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  if (size > wire::max_payload_bytes) return std::nullopt;
  if (buffer.size() < size) buffer.resize(size);
  if (!bytes_.read(buffer.data(), size)) return std::nullopt;
  return std::string_view(buffer.data(), size);
}

}  // namespace weft::capture
