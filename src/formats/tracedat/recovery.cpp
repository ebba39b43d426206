// A version 7 file keeps each instance's table of CPUs after its data, so a cut loses it. But the CPUs' data
// lie in order, each from a page boundary, and the statistics before them say which CPUs had how many events.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/tracedat/contents.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

struct BusyCpu {
  uint32_t cpu;
  uint64_t event_count;
};

struct BusyInstance {
  std::string name;
  std::vector<BusyCpu> cpus;
};

/// The instances and CPUs that had events, from the text of their `stats` files.
std::vector<BusyInstance> busy_instances(std::string_view statistics) {
  std::vector<BusyInstance> instances(1);
  BusyCpu current{};
  while (!statistics.empty() && instances.size() <= max_instances) {
    const std::string_view line = take_until(statistics, '\n');
    const uint64_t number = number_after(line, ":").value_or(0);
    if (line.starts_with("Buffer: ")) instances.push_back({std::string(line.substr(line.find(' ') + 1))});
    if (line.starts_with("CPU:")) current = {static_cast<uint32_t>(number % max_cpus), 0};
    if (line.starts_with("entries:")) current.event_count = number;
    if (!line.starts_with("read events:")) continue;
    current.event_count += number;
    if (current.event_count != 0) instances.back().cpus.push_back(current);
  }
  std::erase_if(instances, [](const BusyInstance& instance) { return instance.cpus.empty(); });
  return instances;
}

uint64_t round_up(uint64_t offset, uint64_t unit) { return (offset + unit - 1) / unit * unit; }

/// Each CPU has a count of chunks, and each chunk its size.
std::vector<Extent> split_compressed(const File& file, uint64_t offset, uint64_t end,
                                     const ftrace::PageLayout& page) {
  std::vector<Extent> extents;
  const auto word_at = [&](uint64_t at) {
    std::byte word[4]{};
    file.read(at, word, sizeof word);
    return page.machine.load32(word);
  };
  for (; offset < end && extents.size() < max_cpus; offset = round_up(offset, page.page_bytes)) {
    const uint64_t start = offset;
    uint32_t count = word_at(start);
    // The count is filled in last, so a recorder that was killed leaves 0.
    if (count == 0) count = UINT32_MAX;
    for (offset += sizeof count; count > 0 && offset < end && word_at(offset) != 0; --count) {
      offset += 2 * sizeof(uint32_t) + word_at(offset);
    }
    if (offset == start + sizeof count) break;
    extents.push_back({start, offset - start - sizeof count, true});
  }
  return extents;
}

/// A CPU ends where time goes back, or when it has all the events that it should.
std::vector<Extent> split_plain(const File& file, uint64_t offset, uint64_t end,
                                const ftrace::PageLayout& page, const std::vector<BusyCpu>& expected) {
  std::vector<Extent> extents;
  std::vector<std::byte> bytes(page.page_bytes);
  uint64_t latest_time = 0;
  uint64_t event_count = 0;
  for (; offset < end; offset += page.page_bytes) {
    ftrace::PageWalker walker({bytes.data(), file.read(offset, bytes.data(), bytes.size())}, page);
    if (walker.next()) {
      const bool is_done = !extents.empty() && extents.size() < expected.size() &&
                           event_count == expected[extents.size() - 1].event_count;
      if (extents.empty() || ((is_done || walker.time() < latest_time) && extents.size() < max_cpus)) {
        extents.push_back({offset});
        event_count = 0;
      }
      do ++event_count;
      while (walker.next());
      latest_time = walker.time();
    } else if (const uint64_t pages = (std::min(file.hole_end(offset), end) - offset) / page.page_bytes;
               pages > 1) {
      offset += (pages - 1) * page.page_bytes;
    }
    if (!extents.empty()) extents.back().size = offset + page.page_bytes - extents.back().offset;
  }
  return extents;
}

}  // namespace

void recover_buffers(const File& file, const std::vector<Extent>& sections, Contents& contents) {
  std::vector<BusyInstance> unplaced = busy_instances(contents.cpu_statistics);
  for (const Buffer& buffer : contents.buffers) {
    std::erase_if(unplaced, [&](const BusyInstance& instance) { return instance.name == buffer.name; });
  }
  auto next = unplaced.begin();
  for (const Extent& section : sections) {
    const BusyInstance instance = next != unplaced.end() ? *next : BusyInstance();
    const uint64_t start = round_up(section.offset, contents.page.page_bytes);
    const uint64_t end = section.offset + std::min(section.size, file.size() - section.offset);
    const std::vector<Extent> extents = section.is_compressed
                                            ? split_compressed(file, start, end, contents.page)
                                            : split_plain(file, start, end, contents.page, instance.cpus);
    if (extents.empty() || contents.buffers.size() == max_instances) continue;
    if (next != unplaced.end()) ++next;

    Buffer buffer{instance.name, contents.clock, contents.page.page_bytes};
    const bool is_counted = extents.size() <= instance.cpus.size();
    for (uint32_t index = 0; index < extents.size(); ++index) {
      buffer.cpus.push_back({is_counted ? instance.cpus[index].cpu : index, extents[index]});
    }
    contents.buffers.push_back(std::move(buffer));
    contents.note(
        {start,
         fmt::format("the table of CPUs for the data here is lost, so the CPU numbers are inferred from {}",
                     is_counted ? "the recording's statistics"
                                : "their order, and are too low if a CPU had no events")});
  }
}

}  // namespace weft::tracedat
