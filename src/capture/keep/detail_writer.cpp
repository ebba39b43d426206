#include "capture/keep/detail_writer.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t second_ns = 1'000'000'000;
/// About what a packet's header takes.
constexpr size_t packet_cost_bytes = 60;
/// Each of the things that are written between slow spans gets one part in this many of the allowance.
constexpr uint64_t minor_share = 32;
/// Fast spans are counted in any case, and explain nothing, so a flood of them is thinned: to this many a
/// second, of which a tenth can come at once. A slow span's own thread can have a second's worth at once.
constexpr uint64_t fast_spans_per_second = 10'000;
/// What quiet threads may write together. One that always runs needs about 200 KB a second for its samples.
constexpr uint64_t quiet_bytes_per_second = uint64_t{512} * 1024, quiet_spare_bytes = uint64_t{64} * 1024;
/// A thread that has written no more than this is mostly waiting, and is never omitted for being busy.
constexpr uint64_t waiting_thread_bytes = 4096;
/// More than any SpanPairer holds open.
constexpr size_t max_begun_spans = 1 << 20;
constexpr uint64_t marking_period_ns = 60 * second_ns;

}  // namespace

DetailWriter::DetailWriter(ctf_writer::EventSink& marks, uint64_t threshold_ns, uint64_t hourly_bytes)
    : marks_(marks),
      detail_id_(marks.declare(
          {.name = "weft:detail", .fields = {{"kept", ctf_writer::Shape::string}, {"omitted_events"}}})),
      omit_thread_id_(marks.declare(
          {.name = "weft:omit_thread",
           .fields = {{.name = "tid", .number = ctf_writer::Number::signed_integer, .size = 4}}})),
      threshold_ns_(threshold_ns),
      max_quiet_bytes_(hourly_bytes / 64),
      open_bytes_(hourly_bytes / minor_share),
      typical_bytes_(hourly_bytes / minor_share),
      exec_bytes_(hourly_bytes / minor_share),
      nearby_spans_(fast_spans_per_second / 10, second_ns / 10),
      inner_spans_(fast_spans_per_second, second_ns) {}

bool DetailWriter::want(uint64_t span_number, Reason reason, uint64_t now_ns) {
  if (reason != Reason::slow && !(reason == Reason::open ? open_bytes_ : typical_bytes_).has_some(now_ns))
    return false;
  wanted_spans_[span_number] = reason;
  return true;
}

void DetailWriter::begin_step(uint64_t time_ns, Detail detail, std::set<int64_t> slow_tids) {
  step_bytes_ = 0;
  slow_tids_ = std::move(slow_tids);
  if (marked_ns_ == 0) marked_ns_ = time_ns;
  const Detail earlier = std::exchange(detail_, detail);
  if (detail > earlier) write_last_events();
  if (detail != earlier) {
    bytes_by_tid_.clear();
    busy_tids_.clear();
    busy_bytes_ = 0;
    quiet_since_ns_ = time_ns;
  }
  if (detail != earlier || (omitted_count_ != marked_count_ && time_ns - marked_ns_ >= marking_period_ns))
    mark(time_ns);
}

uint64_t DetailWriter::end_step(uint64_t time_ns) {
  if (detail_ == Detail::quiet_threads) omit_busy_threads(time_ns);
  if (last_events_.tidy()) write_last_events();
  return step_bytes_;
}

void DetailWriter::mark(uint64_t time_ns) {
  const std::string_view name = model::detail_names[static_cast<size_t>(detail_)];
  std::byte* const out = marks_.write_event({}, time_ns, detail_id_, name.size() + 1 + sizeof omitted_count_);
  store(store(std::ranges::copy(std::as_bytes(std::span(name)), out).out, '\0'), omitted_count_);
  marked_count_ = omitted_count_;
  marked_ns_ = time_ns;
}

/// The busiest go first, until the rest have written no more than is allowed.
void DetailWriter::omit_busy_threads(uint64_t time_ns) {
  std::vector<std::pair<uint64_t, int64_t>> costs;
  uint64_t total_bytes = 0;
  for (const auto& [tid, bytes] : bytes_by_tid_) {
    if (slow_tids_.contains(tid)) continue;
    costs.emplace_back(bytes, tid);
    total_bytes += bytes;
  }
  // Their rate is bounded, and so is their share, so that a long span does not run out because of them.
  constexpr uint64_t millisecond_ns = 1'000'000;
  const uint64_t allowed_bytes = std::min(
      quiet_spare_bytes + (time_ns - quiet_since_ns_) / millisecond_ns * quiet_bytes_per_second / 1000,
      max_quiet_bytes_ - std::min(max_quiet_bytes_, busy_bytes_));
  if (total_bytes <= allowed_bytes) return;
  std::erase_if(costs, [](const auto& cost) { return cost.first <= waiting_thread_bytes; });
  for (std::ranges::sort(costs); total_bytes > allowed_bytes && !costs.empty(); costs.pop_back()) {
    const auto [bytes, tid] = costs.back();
    total_bytes -= bytes;
    busy_bytes_ += bytes;
    bytes_by_tid_.erase(tid);
    busy_tids_.insert(tid);
    store(marks_.write_event({}, time_ns, omit_thread_id_, sizeof(int32_t)), static_cast<int32_t>(tid));
  }
}

bool DetailWriter::skips(const HoldingSink& source, const HeldRun& run, uint32_t event_count) {
  const auto has_one_of = [&](const std::map<uint64_t, Reason>& spans) {
    const auto first = spans.lower_bound(run.min_number);
    return first != spans.end() && first->first <= run.max_number;
  };
  if (detail_ != Detail::none || !source.has_only_program_events || has_one_of(wanted_spans_) ||
      has_one_of(begun_spans_))
    return false;
  omitted_count_ += event_count;
  return true;
}

void DetailWriter::see(const HeldEvent& event) {
  ++omitted_count_;
  if (event.kind.bears_on_state()) return see_state(event);
  if (event.kind.use == EventKind::span) return see_span(event);
  if (event.kind.use == EventKind::always ||
      (event.kind.use == EventKind::of_any_thread && detail_ != Detail::none) ||
      keeps(event.run.origin.tid, event)) {
    write(event);
  } else if (event.kind.use == EventKind::sample && fast_span_count_ != 0 &&
             event.time_ns <= samples_until_ns_ && typical_bytes_.has_some(event.time_ns)) {
    typical_bytes_.spend(write(event));
  }
}

bool DetailWriter::keeps(int64_t tid, const HeldEvent& event) {
  if (detail_ != Detail::quiet_threads) return detail_ == Detail::all;
  if (busy_tids_.contains(tid)) return false;
  bytes_by_tid_[tid] += event.size_bytes + (event.run.has_written_event ? 0 : packet_cost_bytes);
  return true;
}

void DetailWriter::see_state(const HeldEvent& event) {
  const std::array<LastEvents::Subject, 2> subjects = last_events_.subjects_of(event);
  bool is_written = detail_ == Detail::all;
  if (detail_ == Detail::quiet_threads) {
    for (const auto& [tid, is_arriving, has_ended] : subjects) {
      const bool is_own = event.kind.is_of_recorded_thread && !is_arriving;
      is_written |= tid != 0 && (is_own || !last_events_.is_bystander(tid)) && keeps(tid, event);
    }
  }
  if (is_written) {
    write(event);
  } else if (event.kind.use == EventKind::exec && exec_bytes_.has_some(event.time_ns)) {
    exec_bytes_.spend(write(event));
    is_written = true;
  }
  last_events_.see(event, subjects, is_written);
}

std::optional<DetailWriter::Reason> DetailWriter::reason_to_write(const HeldEvent& begin, uint64_t number) {
  if (const auto wanted = wanted_spans_.extract(number)) return wanted.mapped();
  if (detail_ == Detail::none) return std::nullopt;
  const int64_t tid = begin.run.origin.tid;
  Allowance& spans = slow_tids_.contains(tid) ? inner_spans_ : nearby_spans_;
  if (!spans.has_some(begin.time_ns) || !keeps(tid, begin)) return std::nullopt;
  spans.spend(1);
  return Reason::nearby;
}

void DetailWriter::see_span(const HeldEvent& event) {
  const auto is_fast = [](Reason reason) { return reason >= Reason::typical; };
  const uint64_t number = event.run.numbers[event.index];
  std::optional<Reason> reason;
  if (event.kind.span_layout->is_begin()) {
    reason = reason_to_write(event, number);
    if (!reason) return;
    if (begun_spans_.size() == max_begun_spans)
      fast_span_count_ -= is_fast(begun_spans_.extract(begun_spans_.begin()).mapped()) ? 1 : 0;
    begun_spans_.emplace(number, *reason);
    if (is_fast(*reason)) {
      ++fast_span_count_;
      samples_until_ns_ = event.time_ns + threshold_ns_;
    }
  } else {
    const auto begun = begun_spans_.extract(number);
    if (!begun) return;
    reason = begun.mapped();
    fast_span_count_ -= is_fast(*reason) ? 1 : 0;
  }
  const size_t size = write(event);
  if (reason == Reason::open) open_bytes_.spend(size);
  if (reason == Reason::typical) typical_bytes_.spend(size);
}

size_t DetailWriter::write(const HeldEvent& event) {
  std::memcpy(event.source.sink->write_event(event.run.origin, event.time_ns, event.id, event.size_bytes),
              event.bytes, event.size_bytes);
  --omitted_count_;
  if (!event.kind.bears_on_state() && event.run.origin.tid != 0)
    last_events_.note_written(event.run.origin.tid);
  if (!event.run.has_written_event) written_pids_.insert(event.run.origin.pid);
  const size_t size = ctf_writer::event_header_bytes + event.size_bytes +
                      (std::exchange(event.run.has_written_event, true) ? 0 : packet_cost_bytes);
  step_bytes_ += size;
  return size;
}

void DetailWriter::write_last_events() {
  last_events_.take([this](const LastEvents::Copy& copy) {
    std::memcpy(copy.sink->write_event(copy.origin, copy.time_ns, copy.id, copy.bytes.size()),
                copy.bytes.data(), copy.bytes.size());
    --omitted_count_;
    written_pids_.insert(copy.origin.pid);
    step_bytes_ += ctf_writer::event_header_bytes + copy.bytes.size() + packet_cost_bytes;
  });
}

}  // namespace weft::capture
