#include "reader/stripes.hpp"

#include <algorithm>
#include <system_error>

#include "base/blocked_signals.hpp"
#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/worker_pool.hpp"
#include "reader/batch_hook.hpp"
#include "reader/selection.hpp"
#include "reader/state.hpp"
#include "reader/traces.hpp"

namespace weft::reader {
namespace {

constexpr uint64_t least_striped_bytes = uint64_t{4} << 20;
/// With more, nearly all of each thread's time would go to skipping.
constexpr size_t max_threads = 8;
/// Each thread opens the traced programs for itself.
constexpr size_t descriptors_per_thread = 512;
constexpr size_t max_waiting_parts = 2;

struct Abandoned {};

std::vector<uint64_t> stored_sizes(const Reader& reader) {
  std::vector<uint64_t> sizes(reader.traces().size());
  for (size_t index = 0; index < sizes.size(); ++index) sizes[index] = trace_of(reader, index).stored_bytes;
  return sizes;
}

}  // namespace

bool is_worth_striping(const Reader& reader) {
  uint64_t total = 0;
  for (const uint64_t size : stored_sizes(reader)) {
    if (size == 0) return false;
    total += size;
  }
  // A search that leaves out most events is nearly all reading.
  const auto& state = detail::ReaderAccess::state(reader);
  return total >= least_striped_bytes && !state.is_live && state.conditions.empty() && state.pids.empty();
}

Stripes::Stripes(Reader& reader, StripeWorker& own, MakeHelper make_helper)
    : reader_(reader), own_(own), make_helper_(std::move(make_helper)) {
  places_[0].reader = &reader;
  const size_t affordable = descriptor_limit().rlim_cur / descriptors_per_thread;
  const size_t thread_count = make_helper_ ? std::min({usable_cpu_count(), max_threads, affordable}) : 1;
  const BlockedSignals blocked;
  try {
    while (places_.size() < thread_count)
      helpers_.emplace_back([this, &place = places_.emplace_back()] { help(place); });
  } catch (const std::system_error&) {
    places_.pop_back();
  }
}

Stripes::~Stripes() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  has_changed_.notify_all();
}

void Stripes::help(Place& place) try {
  Reader copy = reopen(reader_);
  // A trace that has grown meanwhile has other stripes.
  if (stored_sizes(copy) != stored_sizes(reader_)) return;
  place.reader = &copy;
  std::vector<Warning> warnings;
  // The calling thread finds any damage itself.
  copy.on_warning([&](const Warning& warning) {
    if (!warning.is_damage) warnings.push_back(warning);
  });
  const std::unique_ptr<StripeWorker> worker = make_helper_(copy);
  const std::function<void()> stop_if_ended = [this] {
    if (const std::lock_guard lock(mutex_); has_ended_) throw Abandoned();
  };
  const BatchHook hook(stop_if_ended);
  for (std::unique_lock lock(mutex_); !place.has_ended;) {
    has_changed_.wait(lock, [&] { return has_ended_ || place.waiting_parts < max_waiting_parts; });
    if (has_ended_) return;
    advance(*worker, place, warnings, lock);
  }
} catch (...) {
  // Outside a stripe of its own, a helper can simply leave the rest to the others.
  const std::lock_guard lock(mutex_);
  if (place.is_working)
    results_.emplace(place.stripe, Result{.maker = &place, .failure = std::current_exception()});
  has_changed_.notify_all();
}

void Stripes::advance(StripeWorker& worker, Place& place, std::vector<Warning>& warnings,
                      std::unique_lock<std::mutex>& lock) {
  if (place.stripe == unclaimed_stripe_) {
    ++unclaimed_stripe_;
    place.is_working = true;
  }
  lock.unlock();
  std::unique_ptr<Part> part;
  const Reached reached = place.is_working ? worker.work(part) : worker.skip();
  const Merger::Mark last = detail::ReaderAccess::state(*place.reader).merger.mark().value_or(Merger::Mark());
  const Ending ending = {last.time_ns, last.input, last.position};
  lock.lock();
  if (&worker == &own_ && reached != Reached::end_of_part) own_endings_.emplace_back(reached, ending);
  if (place.is_working) {
    results_.emplace(place.stripe,
                     Result{&place, reached, std::move(part), ending, {}, std::exchange(warnings, {})});
    ++place.waiting_parts;
    has_changed_.notify_all();
  }
  if (reached == Reached::end_of_part) return;
  ++place.stripe;
  place.is_working = false;
  place.has_ended = reached == Reached::end_of_events;
}

std::unique_ptr<Part> Stripes::take_first(std::unique_lock<std::mutex>& lock) {
  Result result = std::move(results_.extract(results_.begin()).mapped());
  if (result.failure) std::rethrow_exception(result.failure);
  --result.maker->waiting_parts;
  if (result.reached != Reached::end_of_part) {
    if (own_endings_.front() != std::pair(result.reached, result.ending)) {
      throw Error(EIO, "two threads have read different events from the same trace",
                  "a file has changed, or could not be read for a moment", "read it again");
    }
    own_endings_.pop_front();
    ++due_stripe_;
  }
  has_ended_ = result.reached == Reached::end_of_events;
  has_changed_.notify_all();
  lock.unlock();
  for (const Warning& warning : result.warnings) add_warning(reader_, warning, 0);
  return std::move(result.part);
}

std::unique_ptr<Part> Stripes::next() {
  Place& place = places_[0];
  std::vector<Warning> none;
  for (std::unique_lock lock(mutex_); !has_ended_;) {
    const bool is_ready = !results_.empty() && results_.begin()->first == due_stripe_;
    // It passes a stripe before it gives the results, so that their losses and warnings come no later.
    const bool lags = place.stripe == due_stripe_ && !place.is_working;
    if (is_ready && !lags) return take_first(lock);
    if (lags || (!place.has_ended && place.waiting_parts < max_waiting_parts)) {
      advance(own_, place, none, lock);
    } else {
      has_changed_.wait(lock);
    }
  }
  return nullptr;
}

}  // namespace weft::reader
