// A run is a sequence of: the time in 8 bytes, the tie and the size as varints, and the record.

#include "formats/imported/sorter.hpp"

#include <deque>
#include <tuple>

#include "formats/imported/varint.hpp"

namespace weft::imported {
namespace {

class RunReader {
 public:
  RunReader(const Spool& spool, uint64_t begin, uint64_t end, size_t window_bytes)
      : spool_(spool), begin_(begin), next_(begin), end_(end), window_bytes_(window_bytes) {}

  /// False at the end of the run.
  bool advance() {
    constexpr size_t longest_header = 28;
    if (next_ == end_) return false;
    const char* const start = view(longest_header);
    const char* at = start + sizeof time_ns;
    time_ns = load<int64_t>(start);
    tie_ = static_cast<int64_t>(take_varint(at));
    const size_t size = take_varint(at);
    const size_t header_size = at - start;
    record = {view(header_size + size) + header_size, size};
    next_ += header_size + size;
    return true;
  }
  bool is_after(const RunReader& other) const {
    return std::tie(time_ns, tie_, begin_) > std::tie(other.time_ns, other.tie_, other.begin_);
  }

  int64_t time_ns = 0;
  std::string_view record;

 private:
  /// The next `size` bytes, or as many as the run has left.
  const char* view(size_t size) {
    if (std::min(next_ + size, end_) > window_offset_ + window_.size()) {
      window_.resize(std::min<uint64_t>(std::max(size, window_bytes_), end_ - next_));
      spool_.read(window_offset_ = next_, window_.size(), window_.data());
    }
    return window_.data() + (next_ - window_offset_);
  }

  const Spool& spool_;
  uint64_t begin_, next_, end_;
  size_t window_bytes_;
  uint64_t window_offset_ = 0;
  std::string window_;
  int64_t tie_ = 0;
};

}  // namespace

/// A file is mostly long stretches that are in order, such as one CPU's events, so those are merged in pairs.
void Sorter::sort_entries() {
  const auto is_before = [](const Entry& one, const Entry& other) {
    return one.time_ns != other.time_ns ? one.time_ns < other.time_ns : one.tie < other.tie;
  };
  std::vector<ptrdiff_t> bounds = {0};
  while (bounds.back() != std::ssize(entries_))
    bounds.push_back(std::is_sorted_until(entries_.begin() + bounds.back(), entries_.end(), is_before) -
                     entries_.begin());
  for (size_t width = 1; width + 1 < bounds.size(); width *= 2) {
    merged_.resize(entries_.size());
    const auto at = [&](size_t bound) {
      return entries_.begin() + bounds[std::min(bound, bounds.size() - 1)];
    };
    for (size_t first = 0; first + 1 < bounds.size(); first += 2 * width) {
      std::merge(at(first), at(first + width), at(first + width), at(first + 2 * width),
                 merged_.begin() + bounds[first], is_before);
    }
    entries_.swap(merged_);
  }
}

void Sorter::write_run() {
  for (size_t index = 0; index < entries_.size(); ++index) {
    const size_t end = index + 1 < entries_.size() ? entries_[index + 1].offset : records_.size();
    entries_[index].size = static_cast<uint32_t>(end - entries_[index].offset);
  }
  sort_entries();
  constexpr size_t write_bytes = size_t{64} << 10;
  ByteBuffer bytes;
  for (const Entry& entry : entries_) {
    bytes.put(entry.time_ns);
    put_varints(bytes, entry.tie, entry.size);
    bytes.append(records_.data() + entry.offset, entry.size);
    if (bytes.size() < write_bytes) continue;
    runs_.append(bytes.view());
    bytes.clear();
  }
  runs_.append(bytes.view());
  run_ends_.push_back(runs_.size());
  entries_.clear();
  records_.clear();
}

void Sorter::drain(const std::function<void(int64_t, std::string_view)>& take) {
  write_run();
  records_ = {};
  entries_ = std::vector<Entry>();
  merged_ = std::vector<Entry>();
  const size_t window_bytes = std::clamp<size_t>(run_bytes / run_ends_.size(), 4 << 10, 64 << 10);
  std::deque<RunReader> readers;
  std::vector<RunReader*> heap;
  for (uint64_t begin = 0; const uint64_t end : run_ends_) {
    RunReader& reader = readers.emplace_back(runs_, std::exchange(begin, end), end, window_bytes);
    if (reader.advance()) heap.push_back(&reader);
  }
  const auto is_after = [](const RunReader* one, const RunReader* other) { return one->is_after(*other); };
  std::ranges::make_heap(heap, is_after);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_after);
    RunReader& reader = *heap.back();
    bool has_more = true;
    // Runs seldom overlap much, so one is followed for as long as it comes first.
    while (has_more && (heap.size() == 1 || !reader.is_after(*heap.front()))) {
      take(reader.time_ns, reader.record);
      has_more = reader.advance();
    }
    has_more ? void(std::ranges::push_heap(heap, is_after)) : heap.pop_back();
  }
  *this = {};
}

}  // namespace weft::imported
