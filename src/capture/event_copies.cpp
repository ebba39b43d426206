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
    awaited_.clear();
  }
  const std::hash<std::string_view> hash;
  const Fingerprint fingerprint = (hash(event.name) * 31 + hash(event.fields)) * 31 + event.tid;
  Originals& awaited = awaited_.try_emplace(sink, originals_).first->second;
  const auto next =
      awaited.lower_bound({fingerprint, event.time_ns - std::min(event.time_ns, most_ns_between_copies)});
  if (next != awaited.end() && next->first == fingerprint &&
      next->second <= event.time_ns + most_ns_between_copies) {
    awaited.erase(next);
    return true;
  }
  originals_.emplace(fingerprint, event.time_ns);
  for (auto& [other, others_awaited] : awaited_) {
    if (other != sink) others_awaited.emplace(fingerprint, event.time_ns);
  }
  return false;
}

}  // namespace weft::capture
