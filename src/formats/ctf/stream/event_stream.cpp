#include "formats/ctf/stream/event_stream.hpp"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

/// Reading in reverse decodes this much of a file forwards, to find where its batches start.
constexpr uint64_t reverse_step_bits = uint64_t{1} << 23;

/// How far ahead to prefetch. Each event's offset depends on the one before, so the CPU cannot run ahead by
/// itself.
constexpr uint64_t prefetch_bits = uint64_t{8} * 512;

uint64_t load_bits(const std::byte* header, const HeaderShortcut::Bits& bits) {
  return (le64toh(load<uint64_t>(header + bits.offset / 8)) >> (bits.offset % 8)) & bits.mask;
}

}  // namespace

EventStream::EventStream(const model::Trace& owner, const Program& program, std::vector<StreamFile> files,
                         BufferSizes sizes)
    : Stream(owner), walker_(program, std::move(files)), locator_(walker_), sizes_(sizes) {
  path = walker_.files[0].source->path;
}

void EventStream::resume(const model::Request& request) {
  request_ = request;
  is_pinned_ = false;
  walker_.is_live = request.is_live;
  walker_.window = {};
  walker_.decoder.set_register_count(walker_.program.register_count);
}

void EventStream::start(const model::Request& request) {
  resume(request);
  bookmarks_.clear();
  if (request.reverse) {
    reverse_until_ = beyond_all;
    bookmarks_.push_back(
        locator_.locate([&](StreamPosition, int64_t begin_ns) { return begin_ns <= request.end_ns; }));
  } else if (request.begin_ns != INT64_MIN) {
    walker_.at =
        locator_.locate([&](StreamPosition, int64_t begin_ns) { return begin_ns < request.begin_ns; });
  } else {
    walker_.at = {};
  }
}

bool EventStream::read(model::Batch& batch) {
  return request_.reverse ? read_backward(batch) : read_forward(batch, beyond_all);
}

bool EventStream::read_backward(model::Batch& batch) {
  if (bookmarks_.empty()) {
    StreamPosition target = reverse_until_;
    if (target.bit == 0) target = {target.file - 1, walker_.files[target.file - 1].source->size * 8};
    target.bit -= std::min(target.bit, reverse_step_bits);
    bookmarks_.push_back(locator_.locate([&](StreamPosition packet, int64_t) { return packet <= target; }));
  }
  walker_.at = bookmarks_.back();
  is_pinned_ = false;
  while (read_forward(batch, reverse_until_)) {
    bookmarks_.push_back(walker_.at);
    batch.clear();
  }
  const Bookmark first = bookmarks_.back();
  bookmarks_.pop_back();
  reverse_until_ = first.decoded;
  return first.decoded != StreamPosition() &&
         (first.latest_ns == INT64_MIN || first.latest_ns >= request_.begin_ns ||
          first.previous.end_ns >= request_.begin_ns);
}

size_t EventStream::read_bytes(StreamPosition until) const {
  const StreamPosition from = walker_.at.decoded;
  if (until.file != from.file || until.bit < from.bit) return sizes_.window_bytes;
  return std::min<uint64_t>(sizes_.window_bytes, (until.bit - from.bit) / 8 + slack_bytes);
}

bool EventStream::is_full(const model::Batch& batch) const {
  return batch.records.size() >= sizes_.records || batch.arena.used_bytes() > sizes_.window_bytes;
}

bool EventStream::pin_packet(model::Batch& batch) {
  is_pinned_ = is_pinned_ || walker_.pin_packet();
  if (!is_pinned_) walker_.warn(batch, walker_.at.offset, "the file changed while it was being read");
  return is_pinned_;
}

bool EventStream::read_forward(model::Batch& batch, StreamPosition until) {
  Bookmark& at = walker_.at;
  batch.records.reserve(sizes_.records + 2);
  if (at.is_inside && !pin_packet(batch)) return false;
  while (at.decoded < until) {
    if (!at.is_inside) {
      if (is_full(batch) || batch.warnings.size() >= sizes_.records) return true;
      const PacketWalker::Step step = walker_.find_packet(batch, read_bytes(until), until);
      if (step != PacketWalker::Step::found) return step == PacketWalker::Step::needs_empty_batch;
      if (walker_.packet.begin_ns > request_.end_ns &&
          (request_.is_live || at.previous.end_ns > request_.end_ns))
        return false;
      walker_.enter_packet(batch);
      is_pinned_ = false;
    }
    switch (read_events(batch, until.file == at.decoded.file ? until.bit : UINT64_MAX)) {
      case StopReason::batch_full:
        return true;
      case StopReason::range_end:
        return false;
      case StopReason::out_of_bytes:
        if (!batch.records.empty()) return true;
        if (!pin_packet(batch)) return false;
        if (walker_.move_window(read_bytes(until))) continue;
        if (!walker_.window.is_at_end()) {
          refuse_event(batch,
                       fmt::format("this event is larger than the limit of {} bytes", max_event_bytes));
        } else {
          // Extend the packet past the end of the file, so that the walker reports the file as truncated.
          walker_.packet.total_bytes =
              std::max(walker_.packet.total_bytes, walker_.source().size + 1 - at.offset);
        }
        [[fallthrough]];
      case StopReason::damage:
      case StopReason::packet_end:
        walker_.leave_packet();
    }
  }
  return false;
}

EventStream::StopReason EventStream::refuse_event(model::Batch& batch, std::string_view problem) {
  walker_.warn(batch, walker_.at.decoded.bit / 8,
               fmt::format("{}; skipping the rest of its packet", problem));
  return StopReason::damage;
}

EventStream::StopReason EventStream::halt_at_fault(model::Batch& batch) {
  const Packet& packet = walker_.packet;
  switch (walker_.decoder.fault) {
    case Fault::no_option:
      return refuse_event(batch, "a variant in this event has no option for its tag");
    case Fault::too_many_values:
      return refuse_event(batch, fmt::format("this event has more than {} values, or {} empty ones",
                                             max_event_values, max_empty_values));
    case Fault::overlong_integer:
      return refuse_event(batch, "an integer in this event has more than 64 bits");
    default:
      break;
  }
  if (walker_.decoder.limit < packet.content_bits) return StopReason::out_of_bytes;
  // Where the content's size is not stated, its last byte may end in padding.
  const uint64_t bits_left = walker_.at.offset * 8 + packet.content_bits - walker_.at.decoded.bit;
  if (!packet.has(Role::content_bits) && bits_left < 8) return StopReason::packet_end;
  if (packet.has(Role::content_bits) || packet.has(Role::total_bits)) {
    return refuse_event(batch, "this event runs past the end of its packet");
  }
  walker_.warn(batch, walker_.at.decoded.bit / 8,
               fmt::format("the file is cut short: it ends at byte {}, in the middle of an event",
                           walker_.source().size));
  return StopReason::damage;
}

[[gnu::always_inline]] inline bool EventStream::read_header(const StreamPlan& stream, model::Arena& arena,
                                                            Header& header) {
  Decoder& decoder = walker_.decoder;
  if (const std::optional<HeaderShortcut>& shortcut = stream.shortcut) [[likely]] {
    const uint64_t start = align_up(header.end, shortcut->alignment_mask);
    if (start + shortcut->size_bits <= decoder.limit) [[likely]] {
      const std::byte* const bytes = decoder.address_of(start);
      header.id = load_bits(bytes, shortcut->id);
      if (shortcut->usual_ids.holds(header.id)) [[likely]] {
        header.clock += (load_bits(bytes, shortcut->time) - header.clock) & shortcut->time.mask;
        header.end = start + shortcut->size_bits;
        return true;
      }
    }
  }
  decoder.position = header.end;
  decoder.clock = header.clock;
  decoder.seen = 0;
  if (decoder.decode_members(stream.event_header, arena) == nullptr) return false;
  header = {decoder.position, decoder.clock, decoder.role(Role::event_class_id).value_or(0)};
  return true;
}

EventStream::StopReason EventStream::read_events(model::Batch& batch, uint64_t until_bit) {
  Bookmark& at = walker_.at;
  Decoder& decoder = walker_.decoder;
  const Packet& packet = walker_.packet;
  const StreamPlan& stream = *packet.plan;
  const uint64_t packet_bit = at.offset * 8;
  const uint64_t stop = std::min(packet.content_bits, until_bit - packet_bit);
  uint64_t position = at.decoded.bit - packet_bit;
  const std::span<const std::byte> bytes = walker_.window.from(walker_.source(), at.decoded.bit / 8);
  if (position < stop && bytes.empty()) return StopReason::out_of_bytes;
  decoder.attach(bytes.data(), position / 8,
                 std::min(packet.content_bits, (position / 8 + bytes.size()) * 8));

  while (position < stop) {
    if (is_full(batch)) return StopReason::batch_full;
    __builtin_prefetch(decoder.address_of(position + prefetch_bits));
    Header header{position, at.clock};
    if (!read_header(stream, batch.arena, header)) return halt_at_fault(batch);
    const EventPlan* const event = stream.find_event(header.id);
    if (event == nullptr) [[unlikely]] {
      return refuse_event(batch, "the metadata declares no event with the id " + std::to_string(header.id));
    }
    const uint64_t body = align_up(header.end, event->alignment_mask);
    uint64_t end = body + event->fixed_bits;
    const Value* values = nullptr;
    if (!event->rest.empty() || end > decoder.limit) {
      decoder.position = end;
      values = decoder.decode(event->rest, batch.arena);
      if (values == nullptr) return halt_at_fault(batch);
      end = decoder.position;
    }
    if (end == position) [[unlikely]]
      return refuse_event(batch, "this event takes up no room");

    const int64_t time_ns = stream.clock.to_ns(header.clock);
    if (time_ns > request_.end_ns) return StopReason::range_end;
    if (time_ns < at.latest_ns) [[unlikely]]
      warn_of_time(batch);
    if (request_.wanted[event->type->index] != 0) {
      model::Record& record = batch.records.emplace_back();
      record = {time_ns,        event->type,    decoder.address_of(body), values,
                packet.context, at.decoded.bit, event->fixed_bits / 8,    packet.cpu};
      if (event->cpu.type) [[unlikely]] {
        if (const Value own = detail::read(record, event->cpu); own.is_integer())
          record.cpu = own.as<int32_t>();
      }
    }
    position = end;
    at.clock = header.clock;
    at.latest_ns = time_ns;
    at.decoded.bit = packet_bit + end;
  }
  return position < packet.content_bits ? StopReason::range_end : StopReason::packet_end;
}

void EventStream::warn_of_time(model::Batch& batch) {
  if (has_warned_of_time_) return;
  // When reading in reverse, this batch may only be decoded to find where batches start, and its warnings
  // discarded.
  has_warned_of_time_ = !request_.reverse;
  walker_.warn(batch, walker_.at.decoded.bit / 8, "time goes backwards here; events stay in the order stored",
               false);
}

}  // namespace weft::ctf
