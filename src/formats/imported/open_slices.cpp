#include "formats/imported/open_slices.hpp"

#include <algorithm>

namespace weft::imported {
namespace {

constexpr size_t max_open_slices = size_t{1} << 19, many_tracks = 4096;
constexpr ptrdiff_t max_searched_slices = 64, max_slices_searched_by_name = 4096;

}  // namespace

void OpenSlices::begin(uint64_t track, const Slice& slice) {
  // Slices that never end must not fill the memory. Those that are forgotten are left without their ends.
  if (++count_ > max_open_slices) {
    tracks_.clear();
    count_ = 1;
  }
  tracks_[static_cast<int64_t>(track)].push_back(slice);
}

bool OpenSlices::end(uint64_t track, int64_t pid, std::optional<uint32_t> name, Slice& slice) {
  std::vector<Slice>* const open = tracks_.find(static_cast<int64_t>(track));
  if (open == nullptr || open->empty()) return false;
  const auto latest = [&](const auto& from, ptrdiff_t count, auto is_wanted) {
    const auto last = from + std::min(open->rend() - from, count);
    const auto found = std::find_if(from, last, is_wanted);
    return found != last ? found : open->rend();
  };
  const auto has_name = [&](const Slice& each) { return !name || each.name == *name; };
  const auto named = latest(open->rbegin(), max_slices_searched_by_name, has_name);
  if (named == open->rend()) return false;
  auto found = latest(named, max_searched_slices,
                      [&](const Slice& each) { return each.pid == pid && has_name(each); });
  if (found == open->rend()) found = named;
  slice = *found;
  open->erase(std::next(found).base());
  --count_;
  if (open->empty() && tracks_.size() > many_tracks) tracks_.erase(static_cast<int64_t>(track));
  const uint64_t* const lost_before = lost_before_.size() != 0 ? lost_before_.find(slice.writer) : nullptr;
  return lost_before == nullptr || slice.serial >= *lost_before;
}

}  // namespace weft::imported
