#include "capture/keep/slow_spans.hpp"

namespace weft::capture {
namespace {

/// Stretches begin and end on multiples of this, which bounds the number of steps.
constexpr uint64_t grid_ns = 1'000'000;
/// A span that is cut off is known to have lasted until the recorder's last checkpoint, which may be this
/// old.
constexpr uint64_t cut_tail_ns = 100'000'000;
/// For how long a span that was kept raises the bar for others.
constexpr uint64_t record_lifetime_ns = hour_ns / 6;
constexpr size_t max_spans_of_kind = 512;

uint64_t grid_before(uint64_t time_ns, uint64_t margin_ns) {
  return (time_ns - std::min(time_ns, margin_ns)) / grid_ns * grid_ns;
}

}  // namespace

SlowSpans::Entry* SlowSpans::find_or_add(const spans::Span& span, bool is_held, uint64_t end_ns) {
  auto place = kinds_.find(span.family);
  if (place == kinds_.end()) place = kinds_.emplace(span.family, Kind{Allowance(hourly_bytes_ / 2)}).first;
  Kind& kind = place->second;
  if (const auto found = kind.entries.find(span.number); found != kind.entries.end()) return &found->second;
  const auto begin_ns = static_cast<uint64_t>(span.begin_ns);
  if (!is_held || end_ns - begin_ns < kind.min_length_ns) return nullptr;
  if (kind.entries.size() >= max_spans_of_kind) thin_out(kind);
  return &kind.entries.emplace(span.number, Entry{span.tid, span.tid, begin_ns, end_ns}).first->second;
}

/// Of the spans that wait to be judged, the longest stay. Of the others, the oldest do, which are the
/// longest, and the newest, which may be a request among connections.
void SlowSpans::thin_out(Kind& kind) {
  std::vector<std::pair<uint64_t, uint64_t>> waiting;
  std::vector<uint64_t> begun;
  for (const auto& [number, entry] : kind.entries)
    entry.is_begun ? begun.push_back(number) : waiting.push_back({entry.length_ns(), number});
  if (begun.size() > waiting.size()) {
    for (size_t index = begun.size() / 4; index < begun.size() * 3 / 4; ++index)
      kind.entries.erase(begun[index]);
    return;
  }
  const auto middle = waiting.begin() + std::ssize(waiting) / 2;
  std::ranges::nth_element(waiting, middle);
  kind.min_length_ns = middle->first;
  for (auto shorter = waiting.begin(); shorter != middle; ++shorter) kind.entries.erase(shorter->second);
}

void SlowSpans::close(Entry& entry, uint64_t end_ns, uint64_t tail_length_ns) {
  entry.end_ns = std::max(end_ns, entry.begin_ns);
  entry.tail_ns =
      grid_before(std::max(entry.end_ns - std::min(entry.end_ns, tail_length_ns), entry.begin_ns), lead_ns);
  entry.last_ns = grid_before(entry.end_ns, 0) + 2 * grid_ns;
  entry.next_judgement_ns = 0;
}

void SlowSpans::see_open(const spans::Span& span, bool is_held, uint64_t now_ns) {
  if (Entry* const entry = find_or_add(span, is_held, now_ns)) entry->end_ns = now_ns;
}

void SlowSpans::end_unseen(uint64_t now_ns) {
  for (auto& [family, kind] : kinds_) {
    for (auto& [number, entry] : kind.entries) {
      if (entry.is_open() && entry.end_ns != now_ns) close(entry, entry.end_ns, 0);
    }
  }
}

void SlowSpans::see_end(const spans::Span& span, bool is_held, bool is_cut) {
  Entry* const entry = find_or_add(span, is_held, span.end_ns);
  if (entry == nullptr) return;
  if (!is_cut) entry->end_tid = span.end_tid;
  close(*entry, span.end_ns, is_cut ? cut_tail_ns : 0);
}

void SlowSpans::see_stop(uint64_t time_ns) {
  for (auto& [family, kind] : kinds_) {
    for (auto& [number, entry] : kind.entries) {
      if (!entry.is_open()) continue;
      close(entry, time_ns, cut_tail_ns);
      // Sources stop one after another.
      entry.last_ns = UINT64_MAX - 1;
    }
  }
}

bool SlowSpans::deserves_detail(Kind& kind, uint64_t length_ns, uint64_t time_ns) {
  if (time_ns - kind.longest_kept_at_ns > record_lifetime_ns) kind.longest_kept_ns = 0;
  const double saved_share = length_ns / 2 >= kind.longest_kept_ns ? 0
                             : length_ns > kind.longest_kept_ns    ? 0.25
                                                                   : 0.5;
  if (kind.bytes.share_left(time_ns) <= saved_share || !bytes_.has_some(time_ns)) return false;
  if (length_ns > kind.longest_kept_ns) {
    kind.longest_kept_ns = length_ns;
    kind.longest_kept_at_ns = time_ns;
  }
  return true;
}

bool SlowSpans::plan_span(Kind& kind, uint64_t number, Entry& entry, uint64_t time_ns, Step& step) {
  const auto is_ahead = [&](uint64_t change_ns) {
    if (change_ns > time_ns) step.until_ns = std::min(step.until_ns, change_ns);
    return change_ns > time_ns;
  };
  if (is_ahead(grid_before(entry.begin_ns, lead_ns))) return true;
  if (time_ns >= entry.last_ns) return false;

  if (!entry.is_kept && entry.length_ns() > std::max(threshold_ns_, entry.next_judgement_ns)) {
    entry.is_kept = deserves_detail(kind, entry.length_ns(), time_ns);
    entry.next_judgement_ns = 2 * entry.length_ns();
    entry.bytes_before = written_bytes_;
    kept_count_ += entry.is_kept ? 1 : 0;
  }
  if (!entry.is_kept && !entry.is_open()) return false;
  using Reason = DetailWriter::Reason;
  if (!std::exchange(entry.is_begun, true) &&
      !writer_.want(number, entry.is_kept ? Reason::slow : Reason::open, time_ns))
    return false;
  if (!entry.is_kept) return true;

  const uint64_t spent_bytes = written_bytes_ - entry.bytes_before;
  const bool has_room = kind.bytes.has_some(time_ns) && bytes_.has_some(time_ns);
  entry.is_spent |= !has_room || spent_bytes >= hourly_bytes_ / 16;
  const bool is_in_tail = !is_ahead(entry.tail_ns);
  if (is_in_tail ? !has_room : entry.is_spent) return !is_in_tail;
  is_ahead(entry.last_ns);
  step.detail = std::max(
      step.detail, is_in_tail || spent_bytes < hourly_bytes_ / 32 ? Detail::all : Detail::quiet_threads);
  step.slow_tids.insert({entry.tid, entry.end_tid});
  kind.is_charged = true;
  return true;
}

SlowSpans::Step SlowSpans::plan(uint64_t time_ns, uint64_t limit_ns) {
  Step step = {.until_ns = limit_ns};
  for (auto& [family, kind] : kinds_) {
    kind.is_charged = false;
    for (auto entry = kind.entries.begin(); entry != kind.entries.end();)
      entry = plan_span(kind, entry->first, entry->second, time_ns, step) ? std::next(entry)
                                                                          : kind.entries.erase(entry);
    if (kind.entries.size() < max_spans_of_kind / 2) kind.min_length_ns = 0;
  }
  return step;
}

void SlowSpans::charge(uint64_t bytes) {
  written_bytes_ += bytes;
  bool is_charged = false;
  for (auto& [family, kind] : kinds_) {
    if (kind.is_charged) kind.bytes.spend(bytes);
    is_charged |= kind.is_charged;
  }
  if (is_charged) bytes_.spend(bytes);
}

}  // namespace weft::capture
