#include "capture/ring/slot_reader.hpp"

#include "capture/ring/transcode.hpp"

namespace weft::capture {
namespace {

/// Counters differ a little between CPUs. A larger step back means that the record is corrupt.
constexpr uint64_t max_step_back_ns = 1'000'000;

/// Fields are copied in pieces of this size, and the next event overwrites the excess.
constexpr uint32_t copy_step = 16;
static_assert(copy_step <= ctf_writer::slack_bytes);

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

bool SlotReader::write_some(ReadingContext& context, uint64_t limit_ns, uint64_t dense_ns) {
  for (int turn = 0; turn < 16; ++turn) {
    origin_.cpu = tag_ & wire::tag_cpu_mask;
    if (!copy_run(limit_ns, dense_ns) && !copy_plain_record() && !write_record(context)) return skip_damage();
    if (!prepare_next()) return false;
    if (next_ns_ > limit_ns && next_ns_ - latest_ns_ > dense_ns) break;
  }
  return true;
}

/// The fast path: records that need no more than a new header, up to the end of the chunk. False if the next
/// is not one of them.
bool SlotReader::copy_run(uint64_t limit_ns, uint64_t dense_ns) {
  // A tag with a flag set gives an index beyond the table, and so has no fast route.
  const auto fast_route_at = [fast_routes = table_.fast_routes.data(),
                              count = table_.fast_routes.size()](uint32_t tag) {
    return tag >> wire::tag_site_shift < count ? &fast_routes[tag >> wire::tag_site_shift] : nullptr;
  };
  const Router::FastRoute* fast_route = fast_route_at(tag_);
  const char* from = bytes_.position();
  const char* const end = from + bytes_.contiguous();
  if (fast_route == nullptr || fast_route->sink == nullptr || end - from < fast_route->size + copy_step)
    return false;
  ctf_writer::EventSink* const sink = fast_route->sink;
  ctf_writer::Room* const shared_room = sink->make_room(origin_, next_ns_, fast_route->size);
  if (shared_room == nullptr) return false;

  // These are copied to locals, which the compiler knows that the byte stores cannot alias.
  ctf_writer::Room room = *shared_room;
  const ClockSegment segment = segment_;
  const uint32_t cpu = origin_.cpu;
  uint32_t tag = 0;
  uint64_t reading = 0;
  for (uint64_t time_ns = next_ns_;;) {
    const uint32_t size = fast_route->size;
    std::byte* const to = room.add_event(time_ns, fast_route->id, size);
    uint32_t offset = 0;
    do {
      std::memcpy(to + offset, from + offset, copy_step);
      offset += copy_step;
    } while (offset < size);
    tag = load<uint32_t>(from + size);
    reading = load<uint64_t>(from + size + sizeof tag);
    from += size + wire::record_header_bytes;
    __builtin_prefetch(from + 512);

    fast_route = fast_route_at(tag);
    if (fast_route == nullptr || fast_route->sink != sink || (tag & wire::tag_cpu_mask) != cpu ||
        !segment.covers(reading) || end - from < fast_route->size + copy_step ||
        room.end - room.position <
            static_cast<ptrdiff_t>(ctf_writer::event_header_bytes + fast_route->size)) {
      break;
    }
    time_ns = segment.to_ns(reading);
    const uint64_t step_ns = time_ns - room.latest_ns;
    if (step_ns > dense_ns && (step_ns > UINT32_MAX || time_ns > limit_ns)) break;
  }
  *shared_room = room;
  bytes_.advance(static_cast<uint32_t>(from - bytes_.position()));
  latest_ns_ = room.latest_ns;
  tag_ = tag;
  reading_ = reading;
  return true;
}

/// The second-fastest path: one record with strings that lies within its chunk.
bool SlotReader::copy_plain_record() {
  const uint32_t site = (tag_ ^ wire::tag_sized) >> wire::tag_site_shift;
  const uint32_t contiguous = bytes_.contiguous();
  constexpr uint32_t margin = sizeof(uint32_t) + sizeof(uint64_t);
  if (site >= table_.plans.size() || contiguous < margin) return false;
  const Router::Plan& plan = *table_.plans[site];
  const auto size = load<uint32_t>(bytes_.position());
  if (!plan.is_direct || plan.fixed_bytes || size > contiguous - margin) return false;
  ctf_writer::Room* const room = plan.routes[0].sink->make_room(origin_, next_ns_, size);
  if (room == nullptr) return false;
  __builtin_prefetch(bytes_.position() + 512);
  const size_t written =
      transcode_plain(plan.tracepoint, {bytes_.position() + sizeof size, size},
                      reinterpret_cast<char*>(room->position + ctf_writer::event_header_bytes));
  if (written == 0) return false;
  room->add_event(next_ns_, plan.routes[0].id, written);
  bytes_.advance(static_cast<uint32_t>(sizeof size) + size);
  has_header_ = false;
  latest_ns_ = next_ns_;
  return true;
}

bool SlotReader::write_record(ReadingContext& context) {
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
      (tag_ & wire::tag_stack) != 0 ? read_part(context.stack, std::nullopt) : "";
  std::optional<std::string_view> fields = stack ? read_part(context.record, plan.fixed_bytes) : std::nullopt;
  if (fields && !plan.fixed_bytes) fields = transcode(plan.tracepoint, *fields, context.scratch);
  if (fields) context.router.deliver(plan, origin_, next_ns_, *stack, *fields);
  return fields.has_value();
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
