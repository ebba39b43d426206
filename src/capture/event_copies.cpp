#include "capture/event_copies.hpp"

#include <algorithm>
#include <functional>

namespace weft::capture {
namespace {

/// Copies are microseconds apart, unless the thread is held up between them.
constexpr uint64_t most_ns_between_copies = 50'000'000;
constexpr size_t max_originals = 100'000;

}  // namespace

bool EventCopies::is_copy(const void* sink, const Event& event) {
  if (originals_.size() >= max_originals) {
    originals_.clear();
    latest_ns_.clear();
  }
  const std::hash<std::string_view> hash;
  const Fingerprint fingerprint = (hash(event.name) * 31 + hash(event.fields)) * 31 + event.tid;
  uint64_t& latest_ns = latest_ns_[{fingerprint, sink}];
  const uint64_t earliest_ns = event.time_ns - std::min(event.time_ns, most_ns_between_copies);
  const auto next = originals_.upper_bound({fingerprint, std::max(latest_ns, earliest_ns)});
  const bool has_original = next != originals_.end() && next->first == fingerprint &&
                            next->second <= event.time_ns + most_ns_between_copies;
  latest_ns = has_original ? next->second : event.time_ns;
  if (!has_original) originals_.insert(next, {fingerprint, event.time_ns});
  return has_original;
}

}  // namespace weft::capture
