#include "formats/tracedat/cpu_stream.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/tracedat/noted_events.hpp"
#include "formats/tracedat/stack_joiner.hpp"

namespace weft::tracedat {
namespace {

/// About 500 records, which stay in the cache until they are used.
constexpr size_t batch_bytes = 16384;

/// How many pages after an event to search for its stack record, since an interrupt's events can come
/// between.
constexpr size_t stack_reach_pages = 3;

/// About 18 minutes. A page that is further out of line with both its neighbours has a damaged time.
constexpr uint64_t time_slack = uint64_t{1} << 40;

bool is_far_after(uint64_t time, uint64_t other) { return time > other && time - other > time_slack; }

void route(SharedState& shared, std::span<const uint8_t> wanted) {
  if (!shared.routes.empty() && std::ranges::equal(wanted, shared.routed_wishes)) return;
  shared.routed_wishes.assign(wanted.begin(), wanted.end());
  shared.routes.clear();
  for (const RecordKind& kind : shared.schema.kinds) {
    const bool is_wanted = kind.type->index >= wanted.size() || wanted[kind.type->index] != 0;
    const auto traits =
        static_cast<uint8_t>((!kind.format ? SharedState::unknown_trait : 0) |
                             (kind.frames != nullptr ? SharedState::stack_trait : 0) |
                             (!kind.encoded.empty() || !kind.has_cpu ? SharedState::noted_trait : 0));
    shared.routes.push_back(kind.is_hidden ? SharedState::Route()
                                           : SharedState::Route{is_wanted ? kind.type : nullptr, traits});
  }
}

}  // namespace

CpuStream::CpuStream(const model::Trace& owner, SharedState& shared, const Buffer& buffer,
                     const CpuData& data, size_t block_bytes)
    : Stream(owner),
      shared_(shared),
      layout_{shared.contents.page.machine, shared.contents.page.data_offset, buffer.page_bytes},
      pages_(shared.storage, shared.prefetcher,
             {shared.storage.file, shared.contents, data.extent, buffer.page_bytes, block_bytes}) {
  path = shared.storage.file.path();
  instance = buffer.name;
  cpu = static_cast<int32_t>(data.cpu);
}

int64_t CpuStream::to_ns(uint64_t time) const {
  return shared_.contents.time.apply(time, instance.empty() ? std::optional<uint32_t>(cpu) : std::nullopt);
}

std::optional<uint64_t> CpuStream::first_time(const Page* page) const {
  if (page == nullptr) return std::nullopt;
  ftrace::PageWalker walker(page->bytes, layout_);
  return walker.next() ? std::optional(walker.time()) : std::nullopt;
}

/// Empty if the block does not start with a valid record.
std::optional<int64_t> CpuStream::block_start_ns(size_t number) {
  const Block& block = pages_.start_of(number);
  const auto time = first_time(block.pages.empty() ? nullptr : block.pages.data());
  return time ? std::optional(to_ns(*time)) : std::nullopt;
}

/// By bisection: the first block that is known to start after `time_ns`, or the count of blocks. A block
/// that does not tell is skipped.
size_t CpuStream::first_block_after(int64_t time_ns) {
  size_t low = 0;
  size_t high = pages_.index().count();
  size_t found = high;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    size_t probe = middle;
    std::optional<int64_t> start_ns;
    while (probe < high && !(start_ns = block_start_ns(probe))) probe = pages_.index().skip_hole(probe + 1);
    if (start_ns && *start_ns <= time_ns) {
      low = probe + 1;
    } else {
      high = middle;
      if (start_ns) found = probe;
    }
  }
  return request_.reverse ? found : low;
}

void CpuStream::start(const model::Request& request) {
  request_ = request;
  route(shared_, request.wanted);
  pages_done_ = 0;
  follows_bad_page_ = false;
  size_t after = request.reverse ? pages_.index().count() : 0;
  if (request.reverse && request.end_ns != INT64_MAX) {
    // Include the next block, since its first page may flag a loss that began within the range.
    after = std::min(first_block_after(request.end_ns) + 1, after);
  } else if (!request.reverse && request.begin_ns != INT64_MIN) {
    after = first_block_after(request.begin_ns - 1);
  }
  block_ = std::max<size_t>(after, 1) - 1;
  is_done_ = !pages_.index().has(block_);
}

bool CpuStream::read(model::Batch& batch) {
  if (is_done_) return false;
  const Block& block = pages_.block(block_);
  if (pages_done_ == 0) {
    pages_.expect_more(block_, request_.reverse);
    for (const Damage& damage : block.damage) batch.warnings.push_back(shared_.storage.file.warning(damage));
  }
  const size_t left = block.pages.size() - pages_done_;
  const size_t count = std::min(left, std::max<size_t>(batch_bytes / layout_.page_bytes, 1));
  const size_t first = request_.reverse ? left - count : pages_done_;
  read_pages(first, first + count, batch);
  pages_done_ += count;

  // Two pages must agree that the range is over, as one may have a damaged time.
  const auto is_past_range = [&](const Page* page) {
    const std::optional<uint64_t> time = first_time(page);
    return time && (request_.reverse ? to_ns(*time) < request_.begin_ns : to_ns(*time) > request_.end_ns);
  };
  if (count > 0 && (request_.reverse ? request_.begin_ns != INT64_MIN : request_.end_ns != INT64_MAX)) {
    const PagePlace edge{block_, request_.reverse ? first : first + count - 1};
    is_done_ = is_past_range(&block.pages[edge.index]) &&
               is_past_range(request_.reverse ? pages_.before(edge) : pages_.after(edge));
  }
  if (!is_done_ && count == left) {
    pages_done_ = 0;
    block_ = request_.reverse ? block_ - 1 : block_ + 1;
    if (!request_.reverse && block.pages.empty()) block_ = pages_.index().skip_hole(block_);
    is_done_ = block_ == SIZE_MAX || !pages_.index().has(block_);
  }
  return !is_done_;
}

void CpuStream::read_pages(size_t first, size_t end, model::Batch& batch) {
  if (first == end) return;
  const Block& block = pages_.block(block_);
  valid_pages_.clear();
  for (size_t index = first; index < end; ++index) {
    valid_pages_.push_back(read_page({block_, index}, block.pages[index], batch) ? &block.pages[index]
                                                                                 : nullptr);
  }
  const auto page_after = [&](size_t distance) {
    const Page* const page = pages_.after({block_, end - 1}, distance);
    return page != nullptr ? ftrace::PageWalker(page->bytes, layout_) : ftrace::PageWalker();
  };
  if (ftrace::PageWalker peek = page_after(1); !has_stacks_ && peek.next()) {
    has_stacks_ = kind_of(shared_.schema, peek.record(), layout_.machine).frames != nullptr;
  }
  if (!has_stacks_) return;
  StackJoiner joiner(shared_.schema, layout_.machine, batch);
  for (const Page* page : valid_pages_) {
    if (page != nullptr) {
      joiner.add_page({page->bytes, layout_});
    } else {
      joiner.forget_events();
    }
  }
  for (size_t distance = 1; distance <= stack_reach_pages; ++distance) joiner.add_page(page_after(distance));
}

/// Returns whether the page is valid. If not, none of it is added.
bool CpuStream::read_page(PagePlace place, const Page& page, model::Batch& batch) {
  const Block& block = pages_.block(place.block);
  const uint64_t position = (uint64_t{place.block} << 29) + (page.bytes.data() - block.pages[0].bytes.data());
  const size_t first_record = batch.records.size();
  ftrace::PageWalker walker(page.bytes, layout_);
  const uint64_t page_time = walker.time();
  if (walker.follows_loss()) add_loss(place, walker, position, batch);
  const std::optional<uint64_t> earlier_time = first_time(pages_.before(place));
  const PageSummary summary = add_records(walker, page, position, batch);

  const char* problem = nullptr;
  // The cut itself is reported when the file is opened.
  if (walker.is_damaged() && page.bytes.size() == layout_.page_bytes) {
    problem = "is damaged";
  } else if (walker.record().data() == nullptr) {
    if (page_time == 0 && page.bytes.size() == layout_.page_bytes) problem = "is blank";
  } else if (is_out_of_line(place, earlier_time, page_time, summary.last_time)) {
    problem = "has a time far from its neighbours'";
  }
  if (problem != nullptr) {
    batch.records.resize(first_record);
    warn_of_page(page, problem, batch);
    return false;
  }
  const bool goes_back = !follows_bad_page_ && earlier_time &&
                         std::min(page_time, summary.last_time) < *earlier_time &&
                         walker.record().data() != nullptr;
  if (goes_back && !std::exchange(has_warned_of_time_, true)) {
    batch.warnings.push_back({path, page.offset, fmt::format("time goes backwards on CPU {}", cpu)});
  }
  follows_bad_page_ = false;
  has_stacks_ = has_stacks_ || summary.has_stacks;
  if (summary.has_unknown && !std::exchange(has_warned_of_unknown_, true)) {
    batch.warnings.push_back(shared_.storage.file.warning(
        {page.offset,
         fmt::format("CPU {} has records with no format in the file, which read as ftrace:unknown", cpu)}));
  }
  return true;
}

[[gnu::flatten]] CpuStream::PageSummary CpuStream::add_records(ftrace::PageWalker& walker, const Page& page,
                                                               uint64_t position, model::Batch& batch) const {
  const SharedState::Route* const routes = shared_.routes.data();
  const size_t last_route = shared_.routes.size() - 1;
  const ftrace::Machine machine = layout_.machine;
  const uint64_t origin = position - reinterpret_cast<uintptr_t>(page.bytes.data());
  const TimeCorrection& correction = shared_.contents.time;
  const uint64_t offset_ns = correction.is_only_offset() ? correction.offset_ns() : 0;
  const size_t first = batch.records.size();
  uint8_t traits = 0;
  walker.for_each([&](uint64_t time, Bytes bytes) {
    const size_t id = bytes.empty() ? last_route : std::min<size_t>(machine.load16(bytes.data()), last_route);
    traits |= routes[id].traits;
    if (routes[id].type == nullptr) return;
    // Filled in place: a copy would wait for the stores that made the original.
    model::Record& record = batch.records.emplace_back();
    record.time_ns = static_cast<int64_t>(time + offset_ns);
    record.type = routes[id].type;
    record.data = bytes.data();
    record.position = origin + reinterpret_cast<uintptr_t>(bytes.data());
    record.size = static_cast<uint32_t>(bytes.size());
    record.cpu = cpu;
  });
  if (!correction.is_only_offset()) {
    for (model::Record& record : std::span(batch.records).subspan(first))
      record.time_ns = to_ns(record.time_ns);
  }
  if ((traits & SharedState::noted_trait) != 0) {
    for (model::Record& record : std::span(batch.records).subspan(first))
      complete_record(kind_of(shared_.schema, {record.data, record.size}, machine), record, batch.arena);
  }
  return {walker.time(), (traits & SharedState::stack_trait) != 0,
          (traits & SharedState::unknown_trait) != 0};
}

bool CpuStream::is_out_of_line(PagePlace place, std::optional<uint64_t> before, uint64_t page_time,
                               uint64_t last_time) {
  const bool jumps_back = before && (is_far_after(*before, page_time) || is_far_after(*before, last_time));
  if (before && !jumps_back && !is_far_after(last_time, *before)) return false;
  const std::optional<uint64_t> after = first_time(pages_.after(place));
  // If time goes back and stays there, the clock changed and the page is fine. That cannot be judged without
  // both neighbours.
  if (!before || !after || *after < *before) return false;
  return jumps_back || is_far_after(last_time, *after);
}

void CpuStream::add_loss(PagePlace place, ftrace::PageWalker walker, uint64_t position, model::Batch& batch) {
  Loss loss{.cpu = cpu};
  if (walker.lost_count() != 0) loss.events = walker.lost_count();
  walker.next();
  loss.begin_ns = loss.end_ns = to_ns(walker.time());
  if (const Page* const before = pages_.before(place)) {
    ftrace::PageWalker earlier(before->bytes, layout_);
    while (earlier.next()) loss.begin_ns = std::min(to_ns(earlier.time()), loss.end_ns);
  }
  batch.add_loss(loss.end_ns, position, loss);
}

void CpuStream::warn_of_page(const Page& page, const char* problem, model::Batch& batch) {
  if (std::exchange(follows_bad_page_, true)) return;
  batch.warnings.push_back(shared_.storage.file.warning(
      {page.offset,
       fmt::format("a page of CPU {} {}; reading goes on at the next valid one", cpu, problem)}));
}

}  // namespace weft::tracedat
