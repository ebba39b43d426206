// Version 7 is made of sections, each after a header:
//
//   | id: 16 bits | flags: 16 (1 = compressed) | description's string id: 32 | size: 64 |
//
// The file's header points to a chain of option sections, and options point to the other sections. Since
// trace-cmd writes the sections back to back, those that a broken chain hides are found by stepping from one
// to the next.

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/tracedat/contents.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

constexpr uint64_t section_header_bytes = 16;
constexpr uint16_t highest_plausible_id = 255;

struct Section {
  Id id;
  Extent extent;
};

class Reader {
 public:
  Reader(const File& file, Contents& contents) : file_(file), contents_(contents) {}

  void read(uint64_t first_section, uint64_t first_options) {
    const bool is_whole = contents_.attempt([&] { follow_options(first_options); });
    const bool needs_search =
        !is_whole || !contents_.damage.empty() || (contents_.buffers.empty() && !contents_.has_latency_text);
    std::vector<Extent> data_sections;
    for (const Section& section : step_through(first_section)) {
      const uint64_t offset = section.extent.offset - section_header_bytes;
      if (section.id == Id::notes && !contents_.page.machine.is_swapped) offsets_[section.id] = offset;
      if (!needs_search) continue;
      if (section.id == Id::options && !visited_.contains(offset))
        contents_.attempt([&] { read_options(offset); });
      if (section.id == Id::buffer) data_sections.push_back(section.extent);
      if (section.id >= Id::header_info && section.id <= Id::command_lines) offsets_[section.id] = offset;
    }

    read_section(Id::header_info, "the page description", read_header_info);
    read_section(Id::ftrace_formats, "the list of ftrace's formats", read_ftrace_formats);
    read_section(Id::event_formats, "the list of event formats", read_event_formats);
    read_section(Id::command_lines, "the list of thread names", [](Cursor& cursor, Contents& contents) {
      contents.command_lines = cursor.bytes(cursor.u64());
    });
    read_section(Id::notes, "weft's section of notes",
                 [](Cursor& cursor, Contents& contents) { contents.notes = read_notes(cursor); });
    contents_.kallsyms = find(Id::kallsyms).value_or(Extent());
    contents_.printk_formats = find(Id::printk_formats).value_or(Extent());
    std::erase_if(data_sections, [&](const Extent& extent) { return described_.contains(extent.offset); });
    if (!data_sections.empty()) recover_buffers(file_, data_sections, contents_);
  }

 private:
  Section section_at(uint64_t offset) const {
    if (offset > file_.size() || file_.size() - offset < section_header_bytes) {
      throw Damage{file_.size(), fmt::format("the file ends before its section at offset {}", offset)};
    }
    Cursor header(file_, offset, section_header_bytes, contents_.page.machine, "a section's header");
    const Id id{header.u16()};
    const bool is_compressed = (header.u16() & 1) != 0 && contents_.compression != Compression::none;
    header.u32();
    return {id, {offset + section_header_bytes, header.u64(), is_compressed}};
  }

  Extent expect_section(uint64_t offset, Id id) const {
    const Section section = section_at(offset);
    if (section.id != id) throw Damage{offset, "a section is not of the kind that points to it"};
    return section.extent;
  }

  Cursor open(Extent extent, const char* what) const {
    return open_extent(file_, contents_.page.machine, contents_.compression, extent, what);
  }

  std::optional<Extent> find(Id id) {
    std::optional<Extent> extent;
    if (offsets_.contains(id)) contents_.attempt([&] { extent = expect_section(offsets_[id], id); });
    if (extent && extent->size > file_.size() - extent->offset) note_cut();
    return extent;
  }

  void read_section(Id id, const char* what, void (*read_part)(Cursor&, Contents&)) {
    const std::optional<Extent> extent = find(id);
    if (!extent) return;
    contents_.attempt([&] {
      Cursor cursor = open(*extent, what);
      read_part(cursor, contents_);
    });
  }

  void note_cut() { contents_.note({file_.size(), "the file ends in the middle of a section"}); }

  std::vector<Section> step_through(uint64_t offset) {
    std::vector<Section> sections;
    while (offset < file_.size() && sections.size() < max_sections) {
      // No option points to the section of strings, which comes last, so only this check notices that it is
      // truncated.
      if (file_.size() - offset < section_header_bytes) {
        if (!sections.empty() && sections.back().id == Id::options) note_cut();
        break;
      }
      Section section = section_at(offset);
      if (static_cast<uint16_t>(section.id) > highest_plausible_id) break;
      const uint64_t left = file_.size() - section.extent.offset;
      if (section.id == Id::strings && section.extent.size > left) note_cut();
      // A recorder that was killed never filled in the size.
      if (section.id == Id::buffer && section.extent.size == 0 && !described_.contains(section.extent.offset))
        section.extent.size = UINT64_MAX;
      if (section.id == Id::options && section.extent.size == 0) break;
      sections.push_back(section);
      if (section.extent.size > left) break;
      offset = section.extent.offset + section.extent.size;
    }
    return sections;
  }

  void follow_options(uint64_t offset) {
    if (offset == 0) throw Damage{0, "the header does not say where the options are"};
    while (offset != 0) {
      if (visited_.contains(offset)) throw Damage{offset, "the chain of options runs in a circle"};
      offset = read_options(offset);
    }
  }

  /// Returns where the next section of options is.
  uint64_t read_options(uint64_t offset) {
    visited_.insert(offset);
    Cursor cursor = open(expect_section(offset, Id::options), "a list of options");
    options_bytes_ += cursor.left();
    if (visited_.size() > max_sections || options_bytes_ > max_description_bytes) {
      cursor.fail(fmt::format("is past the limit of {} sections or {}", format_count(max_sections),
                              format_size(max_description_bytes)));
    }
    for (;;) {
      const Id id{cursor.u16()};
      Cursor option = cursor.part(cursor.u32(), "an option");
      if (id == Id::options) return option.u64();
      contents_.attempt([&] {
        if (id == Id::buffer) return read_buffer(option);
        if (id == Id::latency_text) contents_.has_latency_text = true;
        if (id >= Id::header_info && id <= Id::command_lines) offsets_[id] = option.u64();
        read_option(id, std::move(option), contents_);
      });
    }
  }

  void read_buffer(Cursor& option) {
    const uint64_t offset = option.u64();
    Buffer buffer{option.c_string(), option.c_string(), option.u32()};
    const uint32_t count = option.u32();
    if (count == 0) return;
    check_page_size(option, buffer.page_bytes);
    streams_ += count;
    if (count > max_cpus || streams_ > max_streams || contents_.buffers.size() == max_instances) {
      option.fail(fmt::format("is past the limit of {} CPUs or {} instances", format_count(max_cpus),
                              format_count(max_instances)));
    }
    bool is_compressed = contents_.compression != Compression::none;
    contents_.attempt([&] { is_compressed = expect_section(offset, Id::buffer).is_compressed; });
    for (uint32_t index = 0; index < count; ++index) {
      buffer.cpus.push_back({option.u32(), {option.u64(), option.u64(), is_compressed}});
      if (buffer.cpus.back().cpu >= max_cpus)
        option.fail(fmt::format("has a CPU number past the limit of {}", format_count(max_cpus)));
    }
    described_.insert(offset + section_header_bytes);
    contents_.buffers.push_back(std::move(buffer));
  }

  const File& file_;
  Contents& contents_;
  std::map<Id, uint64_t> offsets_;
  std::set<uint64_t> visited_;    ///< Sections of options.
  std::set<uint64_t> described_;  ///< Where the data starts, for the sections that have their table of CPUs.
  uint64_t options_bytes_ = 0;
  uint64_t streams_ = 0;
};

}  // namespace

void read_version7(const File& file, Cursor& cursor, Contents& contents) {
  const std::string compression = cursor.c_string();
  cursor.c_string();  // The compressor's version.
  if (compression == "zstd" || compression == "zlib") {
    contents.compression = compression == "zstd" ? Compression::zstd : Compression::zlib;
  } else if (compression != "none" && !compression.empty()) {
    throw Error(
        ENOTSUP, fmt::format("cannot read '{}'", file.path()),
        fmt::format("it is compressed with '{}', and weft reads zstd and zlib", compression.substr(0, 20)),
        "rewrite it with 'trace-cmd convert --compression none'");
  }
  const uint64_t first_options = cursor.u64();
  Reader(file, contents).read(cursor.offset(), first_options);
}

}  // namespace weft::tracedat
