#include "formats/perfdata/description.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "formats/ftrace/page.hpp"
#include "formats/perfdata/limits.hpp"
#include "symbols/elf_file.hpp"

namespace weft::perfdata {
namespace {

constexpr size_t piped_header_bytes = 16, file_header_bytes = 104;
/// An offset and a size.
constexpr size_t extent_bytes = 16;

enum Feature : uint8_t {
  tracing_data_feature = 1,
  build_ids_feature = 2,
  hostname_feature = 3,
  release_feature = 4,
  version_feature = 5,
  architecture_feature = 6,
  event_names_feature = 12,
  folder_feature = 24,
  clock_feature = 29,
};

[[noreturn]] void refuse_description(const File& file, std::string cause) {
  throw Error(EBADMSG, fmt::format("cannot read any event from '{}'", file.path()), std::move(cause),
              "copy the file again, or record it anew");
}

}  // namespace

Description::Description(const File& file, std::vector<Warning>& warnings) {
  const std::string header = file.section(0, std::min<uint64_t>(file.size(), file_header_bytes));
  const bool is_big_endian = header.starts_with(swapped_signature);
  kernel.is_swapped = attributes.machine.is_swapped =
      is_big_endian != (std::endian::native == std::endian::big);
  Cursor cursor(bytes_of(header), attributes.machine);
  cursor.take(signature.size());
  is_piped = cursor.u64() == piped_header_bytes;
  records_begin = piped_header_bytes;
  records_end = file.size();
  if (is_piped) return;

  const uint64_t entry_bytes = cursor.u64(), attributes_offset = cursor.u64(), attributes_size = cursor.u64();
  records_begin = cursor.u64();
  const uint64_t records_size = cursor.u64();
  cursor.take(extent_bytes);
  if (cursor.is_short() || records_begin > file.size())
    refuse_description(file, "it ends before its records begin");
  read_attributes(file, entry_bytes, attributes_offset, attributes_size);
  is_cut = has_parts = records_size == 0 || records_size > file.size() - records_begin;
  if (!is_cut) {
    records_end = records_begin + records_size;
    read_features(file, cursor.rest(), warnings);
    return;
  }
  warnings.push_back(file.damage(
      file.size(),
      fmt::format("{}, so it lacks the build ids and the tracepoints' formats that perf writes last",
                  records_size == 0 ? "the recording was cut short, or is still running"
                                    : "the file ends before its records do")));
}

void Description::read_attributes(const File& file, uint64_t entry_bytes, uint64_t offset, uint64_t size) {
  const std::string table = file.section(offset, size);
  if (entry_bytes < PERF_ATTR_SIZE_VER0 + extent_bytes || table.size() < entry_bytes)
    refuse_description(file, "the list of its events is damaged");
  for (Cursor cursor(bytes_of(table), attributes.machine); cursor.rest().size() >= entry_bytes;) {
    Attribute attribute = Attribute::parse(cursor.take(entry_bytes - extent_bytes), attributes.machine);
    const uint64_t ids_offset = cursor.u64();
    const uint64_t ids_size = cursor.u64();
    if (!attributes.add(std::move(attribute), bytes_of(file.section(ids_offset, ids_size))))
      refuse_description(
          file, fmt::format("it has more than {} events, or {} ids of them", max_attributes, max_ids));
  }
}

void Description::read_features(const File& file, Bytes bitmap, std::vector<Warning>& warnings) {
  const uint64_t present = Cursor(bitmap, attributes.machine).u64();
  uint64_t entry_offset = records_end;
  for (uint64_t feature = 0; feature <= clock_feature; ++feature) {
    if ((present >> feature & 1) == 0) continue;
    const std::string entry =
        file.section(std::exchange(entry_offset, entry_offset + extent_bytes), extent_bytes);
    Cursor cursor(bytes_of(entry), attributes.machine);
    const uint64_t offset = cursor.u64(), size = cursor.u64();
    if (cursor.is_short() || offset > file.size() || size > file.size() - offset) {
      warnings.push_back(file.damage(file.size(), "the file ends before its description does"));
      has_parts = true;
      return;
    }
    if (size != 0 && !add_feature(feature, bytes_of(file.section(offset, size))))
      warnings.push_back(file.damage(offset, "part of its description is damaged, and is left out"));
  }
}

bool Description::add_feature(uint64_t feature, Bytes bytes) {
  Cursor cursor(bytes, attributes.machine);
  switch (feature) {
    case tracing_data_feature:
      return add_tracing_data(bytes);
    case build_ids_feature:
      while (!cursor.rest().empty()) {
        const RawRecord record = RawRecord::at(cursor.rest(), attributes.machine);
        if (!record.is_whole() || !add_build_id(record)) return false;
        cursor.take(record.size);
      }
      break;
    case hostname_feature:
      hostname = cursor.padded_string();
      break;
    case release_feature:
      kernel_release = cursor.padded_string();
      break;
    case version_feature:
      perf_version = cursor.padded_string();
      break;
    case architecture_feature:
      architecture = cursor.padded_string();
      break;
    case event_names_feature:
      return add_event_names(cursor);
    case folder_feature:
      has_parts = true;
      break;
    case clock_feature: {
      cursor.u64();  // A version, and the clock's id.
      const uint64_t date_ns = cursor.u64(), reading_ns = cursor.u64();
      if (!cursor.is_short()) epoch_ns = static_cast<int64_t>(date_ns - reading_ns);
      break;
    }
    default:
      break;
  }
  return !cursor.is_short();
}

bool Description::add_event_names(Cursor cursor) {
  const uint32_t count = cursor.u32(), attribute_bytes = cursor.u32();
  for (size_t index = 0; index < count && !cursor.is_short(); ++index) {
    cursor.take(attribute_bytes);
    const uint32_t id_count = cursor.u32();
    const std::string_view name = cursor.padded_string();
    Cursor ids(cursor.take(id_count, sizeof(uint64_t)), attributes.machine);
    const size_t event = attributes.with_id(ids.u64()).value_or(index);
    if (event < attributes.all.size()) attributes.all[event].name = name;
  }
  return !cursor.is_short();
}

/// It is the start of a trace.dat.
bool Description::add_tracing_data(Bytes bytes) {
  Cursor cursor(bytes, attributes.machine);
  if (!cursor.c_string().starts_with("\x17\x08\x44tracing")) return false;
  cursor.u8();
  kernel.long_bytes = cursor.u8() == 4 ? 4 : 8;
  cursor.u32();
  for (int header = 0; header < 2; ++header) {
    const bool is_of_page = cursor.c_string() == "header_page";
    // The size above is of perf's own long, and a 32-bit perf can run on a 64-bit kernel.
    const std::string_view text = ftrace::as_text(cursor.take(cursor.u64()));
    if (const auto page = is_of_page ? ftrace::parse_header_page(text, kernel.is_swapped) : std::nullopt)
      kernel = page->machine;
  }
  bool are_all_valid = true;
  const auto add_system = [&](std::string_view system) {
    for (uint32_t count = cursor.u32(); count != 0 && !cursor.is_short(); --count) {
      auto format = ftrace::parse_event_format(system, ftrace::as_text(cursor.take(cursor.u64())), kernel);
      are_all_valid &= format.has_value();
      if (!format) continue;
      std::shared_ptr<const ftrace::EventFormat>& place = formats[format->id];
      place = std::make_shared<ftrace::EventFormat>(std::move(*format));
    }
  };
  add_system("ftrace");
  for (uint32_t count = cursor.u32(); count != 0 && !cursor.is_short(); --count)
    add_system(cursor.c_string());
  cursor.take(cursor.u32());  // The kernel's symbols, which perf leaves empty.
  printk_formats = ftrace::as_text(cursor.take(cursor.u32()));
  return are_all_valid && !cursor.is_short();
}

bool Description::add_build_id(const RawRecord& record) {
  constexpr uint16_t has_size_bit = 1 << 15;
  Cursor cursor(record.body, attributes.machine);
  cursor.u32();
  std::string_view id = ftrace::as_text(cursor.take(20));
  const uint8_t size = cursor.u8();
  cursor.take(3);
  std::string_view path = ftrace::as_c_string(cursor.rest());
  if (cursor.is_short()) return false;
  if (record.mode() == PERF_RECORD_MISC_GUEST_KERNEL || record.mode() == PERF_RECORD_MISC_GUEST_USER)
    return true;
  if ((record.misc & has_size_bit) != 0) id = id.substr(0, size);
  // An older perf pads a short id with zeros.
  constexpr std::string_view padding("\0\0\0\0", 4);
  while ((record.misc & has_size_bit) == 0 && id.ends_with(padding)) id.remove_suffix(padding.size());
  // The kernel has the path of its vmlinux, if perf has found one.
  if (record.mode() == PERF_RECORD_MISC_KERNEL && path.find("vmlinux") != std::string_view::npos)
    path = kernel_name;
  const std::string text = symbols::hexadecimal(id);
  if (const auto [entry, is_new] = build_ids.emplace(path, text); entry->second != text)
    entry->second.clear();
  return true;
}

bool Description::add_attribute(const RawRecord& record) {
  Cursor cursor(record.body, attributes.machine);
  cursor.u32();
  const uint32_t size = cursor.u32();
  if (size < PERF_ATTR_SIZE_VER0 || size > record.body.size()) return false;
  return attributes.add(Attribute::parse(record.body.first(size), attributes.machine),
                        record.body.subspan(size));
}

void Description::update_event(const RawRecord& record) {
  constexpr uint64_t name_update = 2;
  Cursor cursor(record.body, attributes.machine);
  if (cursor.u64() != name_update) return;
  if (const std::optional<size_t> event = attributes.with_id(cursor.u64()))
    attributes.all[*event].name = ftrace::as_c_string(cursor.rest());
}

}  // namespace weft::perfdata
