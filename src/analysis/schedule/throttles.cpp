#include "analysis/schedule/throttles.hpp"

#include <algorithm>
#include <ranges>

#include "base/clock.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_throttles = 1 << 17;
/// The releases of two quotas can come out of order, but by no more than the kernel's longest period.
constexpr uint64_t longest_quota_period_ns = 1'000'000'000;

}  // namespace

void Throttles::add(int64_t key, const Entry& entry) {
  entries_[key].push_back(entry);
  order_.push_back(key);
  if (order_.size() <= max_throttles) return;
  Entries& oldest = entries_[order_.front()];
  if (oldest.front().end_ns != until_it_runs)
    forgotten_until_ns_ = std::max(forgotten_until_ns_, oldest.front().end_ns);
  oldest.pop_front();
  if (oldest.empty()) entries_.erase(order_.front());
  order_.pop_front();
}

void Throttles::close(int64_t tid, int64_t time_ns) {
  Entries* const entries = entries_.find(key_of(tid, false));
  if (entries != nullptr && entries->back().end_ns == until_it_runs) entries->back().end_ns = time_ns;
}

void Throttles::add_wait(int64_t tid, int64_t begin_ns, int64_t end_ns, CpuQuota quota) {
  const Entry entry = {begin_ns, end_ns, end_ns, &*quotas_.insert(std::move(quota)).first, false};
  Entries* const entries = entries_.find(key_of(tid, false));
  if (entries == nullptr || entries->back().end_ns != until_it_runs) return add(key_of(tid, false), entry);
  entries->back() = entry;
}

void Throttles::add_release(int64_t pid, int64_t tid, const Release& release, CpuQuota quota) {
  int64_t begin_ns = 0;
  if (__builtin_sub_overflow(release.earliest_ns, release.longest_ns, &begin_ns)) return;
  add(key_of(tid != 0 ? tid : pid, tid == 0),
      {begin_ns, release.latest_ns, release.earliest_ns,
       release.is_certain ? &*quotas_.insert(std::move(quota)).first : nullptr, true});
}

void Throttles::add_pieces(const Entry& entry, int64_t begin_ns, int64_t end_ns, std::vector<Piece>& pieces) {
  const int64_t from_ns = std::max(begin_ns, entry.begin_ns), until_ns = std::min(end_ns, entry.end_ns);
  if (from_ns >= until_ns) return;
  if (!entry.is_release) return pieces.push_back({from_ns, until_ns, entry.quota});
  // A throttled thread cannot run before the release.
  if (end_ns < entry.earliest_end_ns) return;
  pieces.push_back({from_ns, until_ns, nullptr});
  // A wait that is short beside the margin may as well lie before the release or after it.
  if (entry.quota == nullptr ||
      distance_ns(begin_ns, until_ns) < distance_ns(entry.earliest_end_ns, entry.end_ns) / 2)
    return;
  const uint64_t ns =
      std::min(distance_ns(from_ns, until_ns), distance_ns(entry.begin_ns, entry.earliest_end_ns));
  pieces.push_back({static_cast<int64_t>(until_ns - ns), until_ns, entry.quota});
}

std::vector<Throttles::Piece> Throttles::pieces_of(int64_t pid, int64_t tid, int64_t begin_ns,
                                                   int64_t end_ns) const {
  if (order_.empty()) return {};
  std::vector<Piece> found;
  if (begin_ns < forgotten_until_ns_)
    found.push_back({begin_ns, std::min(end_ns, forgotten_until_ns_), nullptr});
  for (const int64_t key : {key_of(tid, false), key_of(pid, true), key_of(0, true)}) {
    const Entries* const entries = entries_.find(key);
    if (entries == nullptr) continue;
    for (const Entry& entry : *entries | std::views::reverse) {
      if (distance_ns(entry.end_ns, begin_ns) > (entry.is_release ? longest_quota_period_ns : 0)) break;
      add_pieces(entry, begin_ns, end_ns, found);
    }
  }
  // Where they overlap, one that names its quota wins.
  std::ranges::sort(found, {},
                    [](const Piece& piece) { return std::pair(piece.quota == nullptr, piece.begin_ns); });
  std::vector<Piece> pieces;
  for (Piece piece : found) {
    for (size_t index = 0; piece.begin_ns < piece.end_ns; ++index) {
      const int64_t free_until_ns = index < pieces.size() ? pieces[index].begin_ns : INT64_MAX;
      if (piece.begin_ns < free_until_ns) {
        pieces.insert(pieces.begin() + static_cast<ptrdiff_t>(index),
                      {piece.begin_ns, std::min(piece.end_ns, free_until_ns), piece.quota});
      }
      piece.begin_ns = std::max(piece.begin_ns, pieces[index].end_ns);
    }
  }
  return pieces;
}

}  // namespace weft::analysis
