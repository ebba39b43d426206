// Version 6 has its parts one after another:
//
//   header_page | header_event | ftrace's formats | other formats | kallsyms | printk formats | command lines
//   | CPU count | ["options  " and options] | "flyrecord" | each CPU's offset and size | [clock] | pages ...
//
// A buffer option points to a further instance's own "flyrecord".

#include <fmt/core.h>

#include "base/units.hpp"
#include "formats/tracedat/contents.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

constexpr size_t label_bytes = 10;
constexpr uint64_t max_clock_text_bytes = 4096;

struct Instance {
  std::string name;
  uint64_t offset;
};

Extent skip_text(Cursor& cursor) {
  const uint64_t offset = cursor.offset();
  cursor.skip(cursor.u32());
  return {offset, cursor.offset() - offset};
}

void read_options(Cursor& cursor, std::vector<Instance>& instances, Contents& contents) {
  while (const uint16_t id = cursor.u16()) {
    Cursor option = cursor.part(cursor.u32(), "an option");
    contents.attempt([&] {
      if (Id{id} != Id::buffer) return read_option(Id{id}, std::move(option), contents);
      if (instances.size() == max_instances)
        option.fail(fmt::format("is past the limit of {} instances", format_count(max_instances)));
      const uint64_t offset = option.u64();
      instances.push_back({option.c_string(), offset});
    });
  }
}

/// Nothing says for sure whether a clock follows the table. If none does, zeros pad up to the first page.
std::string read_clock(Cursor& cursor, const Buffer& buffer) {
  uint64_t room = cursor.left();
  for (const CpuData& data : buffer.cpus)
    room = std::min(room, data.extent.offset - std::min(data.extent.offset, cursor.offset()));
  if (room < sizeof(uint64_t)) return {};
  const uint64_t size = cursor.u64();
  return size <= std::min(max_clock_text_bytes, room - sizeof size) ? chosen_clock(cursor.bytes(size)) : "";
}

void read_buffer(Cursor& cursor, std::string name, uint32_t cpu_count, std::vector<Instance>& instances,
                 Contents& contents) {
  std::string label = cursor.bytes(label_bytes);
  if (label.starts_with("options")) {
    read_options(cursor, instances, contents);
    label = cursor.bytes(label_bytes);
  }
  if (label.starts_with("latency")) {
    contents.has_latency_text = true;
    return;
  }
  if (!label.starts_with("flyrecord")) cursor.fail("lacks its table of CPUs");
  Buffer buffer{std::move(name), {}, contents.page.page_bytes};
  for (uint32_t cpu = 0; cpu < cpu_count; ++cpu) {
    const Extent extent{cursor.u64(), cursor.u64()};
    if (extent.size != 0) buffer.cpus.push_back({cpu, extent});
  }
  buffer.clock = read_clock(cursor, buffer);
  contents.buffers.push_back(std::move(buffer));
}

}  // namespace

void read_version6(const File& file, Cursor& cursor, Contents& contents) {
  read_header_info(cursor, contents);
  read_ftrace_formats(cursor, contents);
  read_event_formats(cursor, contents);
  contents.kallsyms = skip_text(cursor);
  contents.printk_formats = skip_text(cursor);
  contents.command_lines = cursor.bytes(cursor.u64());
  const uint32_t cpu_count = cursor.u32();
  if (cpu_count > max_cpus)
    cursor.fail(
        fmt::format("claims {} CPUs, past the limit of {}", format_count(cpu_count), format_count(max_cpus)));

  std::vector<Instance> instances;
  read_buffer(cursor, {}, cpu_count, instances, contents);
  size_t streams = 0;
  for (const Instance& instance : instances) {
    Cursor table(file, instance.offset, UINT64_MAX, contents.page.machine, "an instance's table of CPUs");
    std::vector<Instance> ignored;
    if (contents.attempt([&] { read_buffer(table, instance.name, cpu_count, ignored, contents); }) &&
        !contents.buffers.empty()) {
      streams += contents.buffers.back().cpus.size();
    }
    if (streams > max_streams) return;
  }
}

}  // namespace weft::tracedat
