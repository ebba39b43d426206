#include "formats/perfdata/losses.hpp"

#include <algorithm>

#include "formats/perfdata/limits.hpp"

namespace weft::perfdata {

void LossFinder::see_event(const Origin& origin) {
  const auto time_ns = static_cast<int64_t>(origin.time_ns);
  earliest_ns_ = std::min(earliest_ns_, time_ns);
  latest_ns_ = std::max(latest_ns_, time_ns);
  if (origin.cpu == Origin::unknown) return;
  if (origin.cpu >= by_cpu_.size()) by_cpu_.resize(origin.cpu + 1);
  Times& times = by_cpu_[origin.cpu];
  times = {std::min(times.first_ns, time_ns), std::max(times.last_ns, time_ns)};
}

void LossFinder::see_round() {
  whole_until_ns_ = std::exchange(round_ns_, latest_ns_);
  // After two rounds, every CPU has gone past what was damaged.
  if (damaged_since_ns_ && ++rounds_since_damage_ == 2) end_damage();
}

void LossFinder::see_damage() {
  if (!damaged_since_ns_) damaged_since_ns_ = whole_until_ns();
  rounds_since_damage_ = 0;
}

void LossFinder::end_damage() {
  add({.begin_ns = std::exchange(damaged_since_ns_, {}).value_or(0), .end_ns = latest_ns_});
}

bool LossFinder::see_loss(const RawRecord& record, const Origin& origin, Machine machine) {
  constexpr uint16_t filtered_bit = 1 << 15;
  Cursor cursor(record.body, machine);
  if (record.type == PERF_RECORD_LOST) cursor.u64();
  const uint64_t count = cursor.u64();
  if (cursor.is_short()) return false;
  // What the user's own filter has dropped is no loss.
  if (record.type == PERF_RECORD_LOST_SAMPLES && (record.misc & filtered_bit) != 0) return true;
  // From version 6.1, perf ends with each event's total, which has no time.
  if (record.type == PERF_RECORD_LOST_SAMPLES && origin.time_ns == 0) {
    final_count_ += count;
    return true;
  }
  if (record.type == PERF_RECORD_LOST) announced_count_ += count;
  Loss loss = {.begin_ns = whole_until_ns_,
               .end_ns = origin.time_ns != 0 ? static_cast<int64_t>(origin.time_ns) : latest_ns_,
               .events = count};
  if (origin.cpu != Origin::unknown) loss.cpu = origin.cpu;
  if (origin.cpu < by_cpu_.size()) loss.begin_ns = by_cpu_[origin.cpu].last_ns;
  add(loss);
  return true;
}

void LossFinder::add(Loss loss) {
  if (losses_.size() < max_noted_records) return losses_.push_back(loss);
  Loss& last = losses_.back();
  last = {std::min(last.begin_ns, loss.begin_ns), std::max(last.end_ns, loss.end_ns),
          last.events.value_or(0) + loss.events.value_or(0)};
}

int64_t LossFinder::quietest_cpu_ns() const {
  int64_t time_ns = INT64_MAX;
  for (const Times& times : by_cpu_)
    time_ns = times.last_ns != 0 ? std::min(time_ns, times.last_ns) : time_ns;
  return time_ns != INT64_MAX ? time_ns : 0;
}

int64_t LossFinder::latest_start_ns() const {
  int64_t time_ns = INT64_MIN;
  for (const Times& times : by_cpu_)
    time_ns = times.last_ns != 0 ? std::max(time_ns, times.first_ns) : time_ns;
  return time_ns;
}

std::vector<Loss> LossFinder::finish() && {
  if (damaged_since_ns_) end_damage();
  // The kernel announces a loss only with the next record that fits, so the rest came after some CPU's last.
  if (final_count_ > announced_count_) add({quietest_cpu_ns(), latest_ns_, final_count_ - announced_count_});
  for (Loss& loss : losses_) loss.begin_ns = std::min(std::max(loss.begin_ns, earliest_ns_), loss.end_ns);
  std::ranges::sort(losses_, {}, &Loss::end_ns);
  return std::move(losses_);
}

}  // namespace weft::perfdata
