#include "capture/keep/tail_sampler.hpp"

namespace weft::capture {
namespace {

/// A thread that loses its CPU inside a tracepoint delivers that event late, and its span is then a slow one.
constexpr uint64_t holding_ns = 500'000'000;
/// What looks like a request may never be answered.
constexpr uint64_t max_unwritten_ns = 30'000'000'000;
constexpr uint64_t max_held_bytes = uint64_t{64} << 20;
constexpr uint64_t review_period_ns = 50'000'000;
/// Bounds what is written between two looks at the allowances.
constexpr uint64_t max_step_ns = 10'000'000;
/// How far each pass goes before the sources get their turn again.
constexpr uint64_t max_turn_ns = 20'000'000;
/// Sources that have not all been emptied for this long are behind.
constexpr uint64_t max_undrained_ns = 100'000'000;
/// Sources hold back their newest events for less than this, so those of a snapshot's last moment follow it.
constexpr uint64_t straggling_ns = 20'000'000;

uint64_t earlier_by(uint64_t time_ns, uint64_t margin_ns) { return time_ns - std::min(time_ns, margin_ns); }

}  // namespace

TailSampler::TailSampler(const ctf_writer::TraceWriter& trace, ctf_writer::SinkGroup& sinks,
                         const KeepOptions& options, uint64_t start_ns)
    : threshold_ns_(options.slower_than_ns),
      group_(sinks),
      kinds_(trace),
      counts_(sinks, kinds_.span_layouts(), threshold_ns_, start_ns),
      writer_(sinks.open("detail", 0), threshold_ns_, options.hourly_bytes),
      slow_(writer_, threshold_ns_, options.hourly_bytes),
      paired_ns_(start_ns),
      released_ns_(start_ns) {
  pairer_.on_cut = [this](const spans::Span& span) {
    counts_.see_cut(span);
    see_end(span, true);
  };
}

void TailSampler::add(ctf_writer::EventSink& sink) {
  sink.hold_events();
  sinks_.push_back({&sink});
}

/// Takes in what the sources have added since the last call, and returns its earliest time.
uint64_t TailSampler::collect() {
  kinds_.catch_up();
  uint64_t earliest_ns = UINT64_MAX;
  for (HoldingSink& source : sinks_) {
    source.sink->settle();
    const std::set<ctf_writer::EventId>& ids = source.sink->ids();
    if (std::exchange(source.known_id_count, ids.size()) != ids.size()) {
      for (const ctf_writer::EventId id : ids) {
        source.has_spans |= kinds_[id].use == EventKind::span;
        source.has_only_program_events &= kinds_[id].use <= EventKind::span;
      }
    }
    ctf_writer::HeldEvents& held = *source.sink->held();
    held.close_run();
    if (const uint64_t first = std::exchange(source.known_run_count, held.end_run()); first != held.end_run())
      earliest_ns = std::min(earliest_ns, held.run(first).earliest_ns);
    for (const ctf_writer::Loss& loss : std::exchange(held.losses, {})) {
      if (source.has_spans) losses_.emplace(loss.begin_ns, loss);
    }
  }
  return earliest_ns;
}

bool TailSampler::admits(const HoldingSink& source, HeldRun& run) {
  if (source.has_spans) source.sink->held()->add_numbers(run);
  return source.has_spans;
}

[[gnu::always_inline]] inline spans::Span& TailSampler::begin_span(const spans::SpanEvent& input,
                                                                   const HeldEvent& event) {
  spans::Span& span = pairer_.begin(input);
  if (const std::string_view request = event.kind.span_layout->request_name(event.bytes); !request.empty())
    span.name_number = counts_.number_name(input.family, request);
  return span;
}

[[gnu::always_inline]] inline void TailSampler::see(const HeldEvent& event) {
  const SpanLayout* const layout = event.kind.span_layout;
  if (layout == nullptr) return;
  HeldRun& run = event.run;
  __builtin_prefetch(run.numbers + event.index + 32, 1);
  const spans::SpanEvent input = layout->read(run.origin, event.time_ns, event.bytes);
  const spans::Span* const span = layout->is_begin() ? &begin_span(input, event) : pairer_.end(input);
  if (span == nullptr) {
    run.numbers[event.index] = DetailWriter::no_span;
    if (!input.is_cut) counts_.see_end_without_begin(input.family);
    return;
  }
  run.numbers[event.index] = span->number;
  run.min_number = std::min(run.min_number, span->number);
  run.max_number = std::max(run.max_number, span->number);
  if (layout->is_begin()) {
    begun_count_ = span->number + 1;
    return counts_.see_begin(input.family);
  }
  counts_.see_end(*span, layout->is_tail_call(event.bytes));
  see_end(*span, false);
}

[[gnu::always_inline]] inline void TailSampler::see_end(const spans::Span& span, bool is_cut) {
  const bool is_slow = static_cast<uint64_t>(span.duration_ns()) > threshold_ns_;
  if (is_slow || static_cast<uint64_t>(span.begin_ns) < reviewed_before_ns_) [[unlikely]]
    slow_.see_end(span, is_slow && is_held(span), is_cut);
  if (is_cut || !kinds_.has_samples()) return;
  is_slow ? typical_.see_slow(span, released_ns_) : typical_.see_fast(span, released_ns_);
}

/// Whether its beginning is. One that came late is held until the next release, whatever its time.
bool TailSampler::is_held(const spans::Span& span) const {
  return static_cast<uint64_t>(span.begin_ns) >= released_ns_ || span.number >= released_count_;
}

/// Late events are paired even if the time is not new.
void TailSampler::pair_until(uint64_t time_ns) {
  time_ns = std::max(time_ns, paired_ns_);
  for (;;) {
    const uint64_t loss_ns = losses_.empty() ? UINT64_MAX : losses_.begin()->first;
    const uint64_t pause_ns = pauses_ns_.empty() ? UINT64_MAX : pauses_ns_.front();
    // A loss begins at the time of the last event before it.
    const uint64_t step_ns =
        std::min({time_ns, counts_.period_end_ns(), pause_ns, std::max(loss_ns, loss_ns + 1)});
    pairing_.read_until(step_ns, *this);
    paired_ns_ = std::max(paired_ns_, step_ns);
    if (loss_ns < step_ns) {
      const ctf_writer::Loss loss = losses_.extract(losses_.begin()).mapped();
      const auto id = [](uint32_t number) {
        return number != 0 ? std::optional<int64_t>(number) : std::nullopt;
      };
      pairer_.lose({.begin_ns = static_cast<int64_t>(loss.begin_ns),
                    .end_ns = static_cast<int64_t>(loss.end_ns),
                    .pid = id(loss.origin.pid),
                    .tid = id(loss.origin.tid)});
    } else if (pause_ns == step_ns) {
      pairer_.pause(static_cast<int64_t>(pause_ns));
      pauses_ns_.pop_front();
    } else if (step_ns == counts_.period_end_ns()) {
      counts_.end_period(step_ns, pairer_);
    } else {
      return;
    }
  }
}

/// Tells SlowSpans of the open spans that are slow, or that began before `release_ns`. Returns when the
/// oldest of the others began, if it is still held.
uint64_t TailSampler::review_open_spans(uint64_t release_ns) {
  reviewed_before_ns_ = std::max(reviewed_before_ns_, release_ns);
  uint64_t oldest_ns = paired_ns_;
  pairer_.for_each_open([&](const spans::Span& span, bool, bool) {
    const auto begin_ns = static_cast<uint64_t>(span.begin_ns);
    const bool is_slow = paired_ns_ - begin_ns > threshold_ns_;
    if (is_slow || begin_ns < reviewed_before_ns_) slow_.see_open(span, is_held(span), paired_ns_);
    if (!is_slow) oldest_ns = std::min(oldest_ns, begin_ns);
  });
  slow_.end_unseen(paired_ns_);
  return oldest_ns;
}

void TailSampler::release_until(uint64_t time_ns) {
  if (time_ns > released_ns_) released_count_ = begun_count_;
  while (released_ns_ < time_ns) {
    SlowSpans::Step step = slow_.plan(released_ns_, std::min(time_ns, released_ns_ + max_step_ns));
    if (released_ns_ < keeps_all_until_ns_) step.detail = Detail::all;
    writer_.begin_step(released_ns_, step.detail, std::move(step.slow_tids));
    releasing_.read_until(step.until_ns, writer_);
    released_ns_ = step.until_ns;
    slow_.charge(writer_.end_step(released_ns_));
    // --max-size will remove the earlier marks.
    if (std::exchange(marked_generation_, group_.generation()) != group_.generation())
      writer_.mark(released_ns_);
  }
  for (const HoldingSink& source : sinks_) source.sink->held()->drop_done_runs();
  counts_.replace_removed();
}

uint64_t TailSampler::held_bytes() const {
  uint64_t size = 0;
  for (const HoldingSink& source : sinks_) size += source.sink->held()->size_bytes();
  return size;
}

void TailSampler::free_memory(uint64_t drained_ns, uint64_t now_ns) {
  pair_until(drained_ns);
  while (held_bytes() > max_held_bytes * 15 / 16 && released_ns_ < now_ns) {
    const uint64_t release_ns =
        std::min(now_ns, released_ns_ + std::max((paired_ns_ - released_ns_) / 16, max_step_ns));
    pair_until(release_ns);
    review_open_spans(release_ns);
    release_until(release_ns);
  }
}

bool TailSampler::advance(uint64_t drained_ns, uint64_t unwritten_ns, uint64_t now_ns) {
  const uint64_t delivered_ns = collect();
  // A source that is behind delivers its oldest events at every turn.
  if (drained_ns < earlier_by(now_ns, max_undrained_ns) && delivered_ns < now_ns)
    drained_ns = std::max(drained_ns, earlier_by(delivered_ns, straggling_ns));
  pair_until(std::min(drained_ns, paired_ns_ + max_turn_ns));
  // The beginning of a request that was queued for long comes late, and would leave memory at once.
  if (paired_ns_ >= next_review_ns_ || delivered_ns < releasable_ns_) {
    next_review_ns_ = paired_ns_ + review_period_ns;
    const uint64_t undecided_ns =
        std::min(review_open_spans(0), std::max(unwritten_ns, earlier_by(paired_ns_, max_unwritten_ns)));
    releasable_ns_ =
        std::min(earlier_by(paired_ns_, holding_ns), earlier_by(undecided_ns, 2 * SlowSpans::lead_ns));
  }
  release_until(std::min(releasable_ns_, released_ns_ + max_turn_ns));
  if (held_bytes() > max_held_bytes) free_memory(drained_ns, now_ns);
  return paired_ns_ < drained_ns || released_ns_ < releasable_ns_;
}

void TailSampler::keep_held(uint64_t now_ns) {
  collect();
  pair_until(now_ns);
  counts_.end_period(paired_ns_, pairer_);
  keeps_all_until_ns_ = paired_ns_ + straggling_ns;
  review_open_spans(paired_ns_);
  release_until(paired_ns_);
  writer_.mark(released_ns_);
}

void TailSampler::finish(uint64_t stopped_ns, uint64_t now_ns) {
  collect();
  uint64_t end_ns = stopped_ns;
  for (const HoldingSink& source : sinks_) end_ns = std::max(end_ns, source.sink->held()->latest_ns() + 1);
  // Waiting for the sources to stop must not make a span slow.
  pair_until(std::min(end_ns, now_ns));
  counts_.end_period(paired_ns_, pairer_);
  review_open_spans(0);
  slow_.see_stop(stopped_ns);
  release_until(paired_ns_);
  writer_.mark(released_ns_);
}

}  // namespace weft::capture
