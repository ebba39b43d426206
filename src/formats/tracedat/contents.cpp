#include "formats/tracedat/contents.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/tracedat/limits.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::tracedat {
namespace {

constexpr size_t max_noted_damage = 100;

std::string take_description(Cursor& cursor, uint64_t size, Contents& contents) {
  std::string text = cursor.bytes(size);
  contents.description_bytes += size;
  if (contents.description_bytes > max_description_bytes) {
    cursor.fail(fmt::format("takes the formats and options past the limit of {}",
                            format_size(max_description_bytes)));
  }
  return text;
}

void read_formats(Cursor& cursor, const std::string& system, Contents& contents) {
  for (uint32_t count = cursor.u32(); count > 0; --count) {
    const uint64_t offset = cursor.offset();
    const uint64_t size = cursor.u64();
    // A sparse file or a compressed section can hold a great many empty formats.
    if (++contents.field_count > max_total_fields)
      cursor.fail(fmt::format("has more than {} fields", format_count(max_total_fields)));
    if (size == 0) continue;
    auto format =
        ftrace::parse_event_format(system, take_description(cursor, size, contents), contents.page.machine);
    if (!format) {
      contents.note({offset, fmt::format("the format of an event in '{}' makes no sense", system)});
      continue;
    }
    contents.field_count += format->common_fields.size() + format->fields.size();
    contents.formats.push_back(std::move(*format));
  }
}

/// A damaged size or offset must not let one CPU run into the next, nor many share the same pages.
void separate_cpus(Contents& contents) {
  std::vector<Extent*> extents;
  for (Buffer& buffer : contents.buffers) {
    std::erase_if(buffer.cpus, [](const CpuData& data) { return data.extent.size == 0; });
    for (CpuData& data : buffer.cpus) extents.push_back(&data.extent);
  }
  if (extents.size() > max_streams)
    throw Damage{0, fmt::format("it has more than {} CPU buffers", format_count(max_streams))};
  std::ranges::sort(extents, {}, &Extent::offset);
  for (size_t index = 0; index < extents.size(); ++index) {
    Extent& extent = *extents[index];
    const uint64_t room =
        (index + 1 < extents.size() ? extents[index + 1]->offset : UINT64_MAX) - extent.offset;
    // trace-cmd leaves the count of chunks out of a compressed size.
    const uint64_t slack = extent.is_compressed ? sizeof(uint32_t) : 0;
    if (extent.size > room) contents.note({extent.offset, "two CPUs' data overlap"});
    extent.size = std::min(extent.size, room - std::min(room, slack)) + std::min(room, slack);
  }
}

}  // namespace

void Contents::note(Damage found) {
  const auto is_same = [&](const Damage& known) { return known.offset == found.offset; };
  if (damage.size() < max_noted_damage && std::ranges::none_of(damage, is_same))
    damage.push_back(std::move(found));
}

Cursor open_extent(const File& file, ftrace::Machine machine, Compression compression, Extent extent,
                   const char* what) {
  Cursor cursor(file, extent.offset, extent.size, machine, what);
  if (!extent.is_compressed || compression == Compression::none) return cursor;
  const uint32_t packed_size = cursor.u32();
  const uint32_t size = cursor.u32();
  if (size > max_part_bytes)
    cursor.fail(
        fmt::format("claims {}, past the limit of {}", format_size(size), format_size(max_part_bytes)));
  const std::string packed = cursor.bytes(packed_size);
  // The memory is not touched until it is written, so a damaged size costs nothing.
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
  if (decompress(compression, std::as_bytes(std::span(packed)), {bytes.get(), size}) != size) {
    throw Damage{extent.offset, fmt::format("{} cannot be decompressed", what)};
  }
  return {std::string(ftrace::as_text({bytes.get(), size})), extent.offset, machine, what};
}

void read_header_info(Cursor& cursor, Contents& contents) {
  if (cursor.c_string() != "header_page") cursor.fail("lacks the description of a page");
  const uint64_t offset = cursor.offset();
  const std::string text = cursor.bytes(cursor.u64());
  if (const auto layout = ftrace::parse_header_page(text, contents.page.machine.is_swapped)) {
    contents.page.machine = layout->machine;
    contents.page.data_offset = layout->data_offset;
  } else {
    contents.note({offset, "the description of a page makes no sense, so the usual layout is assumed"});
  }
  if (cursor.c_string() != "header_event") cursor.fail("lacks the description of a record");
  cursor.skip(cursor.u64());
}

void read_ftrace_formats(Cursor& cursor, Contents& contents) { read_formats(cursor, "ftrace", contents); }

void read_event_formats(Cursor& cursor, Contents& contents) {
  const uint32_t count = cursor.u32();
  if (count > UINT16_MAX) cursor.fail("claims more systems than there can be events");
  for (uint32_t index = 0; index < count; ++index) read_formats(cursor, cursor.c_string(), contents);
}

std::string chosen_clock(std::string_view text) {
  if (text.find('[') != std::string_view::npos) take_until(text, '[');
  return std::string(text.substr(0, text.find_first_of(std::string_view("] \n\0", 4))));
}

void check_page_size(const Cursor& cursor, uint32_t page_bytes) {
  if (page_bytes >= min_page_bytes && page_bytes <= max_page_bytes) return;
  cursor.fail(fmt::format("gives a page size of {}, outside the limits of {} and {}", format_size(page_bytes),
                          format_size(min_page_bytes), format_size(max_page_bytes)));
}

void read_option(Id id, Cursor option, Contents& contents) {
  const auto text = [&] {
    const std::string stored = take_description(option, option.left(), contents);
    return stored.substr(0, stored.find('\0'));
  };
  switch (id) {
    case Id::date:
      contents.has_date = true;
      return contents.time.add_offset(static_cast<uint64_t>(std::strtoll(text().c_str(), nullptr, 0)) * 1000);
    case Id::offset:
      return contents.time.add_offset(std::strtoll(text().c_str(), nullptr, 0));
    case Id::time_shift:
      return contents.time.read_time_shift(std::move(option));
    case Id::tsc_to_nanoseconds:
      return contents.time.read_tsc_to_nanoseconds(std::move(option));
    case Id::cpu_statistics:
      contents.cpu_statistics += text() + '\n';
      return;
    case Id::trace_clock:
      contents.clock = chosen_clock(text());
      return;
    case Id::last_boot:
      contents.is_of_earlier_boot = true;
      return;
    case Id::uname:
      contents.uname = text();
      return;
    case Id::recorder_version:
      contents.recorder_version = text();
      return;
    default:
      return;
  }
}

Contents read_contents(const File& file) {
  Cursor start(file, 0, UINT64_MAX, {}, "the header");
  const std::string magic = start.bytes(std::min<uint64_t>(start.left(), signature.size()));
  if (!signature.starts_with(magic))
    throw Error(EINVAL, fmt::format("'{}' is not a trace.dat file", file.path()));
  const std::string version = start.c_string();
  if (version != "6" && version != "7") {
    throw Error(ENOTSUP, fmt::format("cannot read '{}'", file.path()),
                fmt::format("it is a trace.dat of version '{}', and weft reads versions 6 and 7",
                            version.substr(0, 20)),
                "rewrite it with 'trace-cmd convert --file-version 7'");
  }
  const uint8_t byte_order = start.u8();
  const uint8_t long_bytes = start.u8();
  if (byte_order > 1 || (long_bytes != 4 && long_bytes != 8))
    start.fail("has an unknown byte order or size of long");

  Contents contents;
  contents.version = version[0] - '0';
  contents.page.machine = {(byte_order == 1) != ftrace::Machine().is_big_endian(), long_bytes};
  contents.page.data_offset = sizeof(uint64_t) + long_bytes;
  Cursor cursor(file, start.offset(), UINT64_MAX, contents.page.machine, "the header");
  contents.page.page_bytes = cursor.u32();
  check_page_size(cursor, contents.page.page_bytes);
  (contents.version == 6 ? read_version6 : read_version7)(file, cursor, contents);
  separate_cpus(contents);
  return contents;
}

}  // namespace weft::tracedat
