// The sections are written in this order, so that a truncated file still has every CPU's offset:
//
//   header | page and record layout, formats, symbols, strings, thread names | notes | section names |
//   options | for each instance: for each CPU: count of chunks, chunks

#include "formats/tracedat_writer/file_writer.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include "formats/ftrace/format_text.hpp"
#include "formats/tracedat/contents.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::tracedat_writer {
namespace {

using tracedat::Id;

constexpr size_t section_header_bytes = 16;
/// The string table. Each section's header has an offset into it, for the section's description.
constexpr std::string_view section_names{"weft\0", 5};

void put_section_header(ByteBuffer& to, Id id, bool is_compressed, uint64_t size) {
  to.put(id);
  to.put<uint16_t>(is_compressed ? 1 : 0);
  to.put<uint32_t>(0);
  to.put(size);
}

void put_option(ByteBuffer& to, Id id, std::string_view bytes) {
  to.put(id);
  to.put_sized<uint32_t>(bytes);
}

template <class Number>
void put_number_option(ByteBuffer& to, Id id, Number number) {
  put_option(to, id, {reinterpret_cast<const char*>(&number), sizeof number});
}

template <class Size>
std::string sized(std::string_view text) {
  ByteBuffer bytes;
  bytes.put_sized<Size>(text);
  return std::string(bytes.view());
}

std::string header_info(unsigned long_bytes) {
  constexpr std::string_view record_layout =
      "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n"
      "\tarray       :   32 bits\n\n\tpadding     : type == 29\n\ttime_extend : type == 30\n"
      "\ttime_stamp : type == 31\n\tdata max type_len  == 28\n";
  ByteBuffer bytes;
  bytes.put_c_string("header_page");
  bytes.put_sized<uint64_t>(ftrace::header_page_text(long_bytes, page_bytes));
  bytes.put_c_string("header_event");
  bytes.put_sized<uint64_t>(record_layout);
  return std::string(bytes.view());
}

/// Returns two sections: the formats of the "ftrace" system, and those of all other systems.
std::pair<std::string, std::string> format_lists(const std::vector<const ftrace::EventFormat*>& formats) {
  std::map<std::string, std::vector<const ftrace::EventFormat*>> by_system = {{"ftrace", {}}};
  for (const ftrace::EventFormat* format : formats) by_system[format->system].push_back(format);
  ByteBuffer own;
  ByteBuffer others;
  others.put(static_cast<uint32_t>(by_system.size() - 1));
  for (const auto& [system, list] : by_system) {
    ByteBuffer& to = system == "ftrace" ? own : others;
    if (&to == &others) to.put_c_string(system);
    to.put(static_cast<uint32_t>(list.size()));
    for (const ftrace::EventFormat* format : list) to.put_sized<uint64_t>(ftrace::format_text(*format));
  }
  return {std::string(own.view()), std::string(others.view())};
}

/// The size of a CPU's data in the file, including the count of chunks in front of it.
uint64_t stored_bytes(const CpuPages& pages) {
  uint64_t size = sizeof(uint32_t);
  for (const Spool::Chunk& chunk : pages.chunks()) size += chunk.size;
  return size;
}

}  // namespace

CpuPages& FileWriter::pages(std::string_view instance, uint32_t cpu) {
  cpu_count_ = std::max(cpu_count_, cpu + 1);
  return instances_[std::string(instance)].try_emplace(cpu, spool_, long_bytes_).first->second;
}

std::string FileWriter::options(const Description& description, uint64_t first_data_offset) const {
  ByteBuffer all;
  all.append(section_options_.view());
  const auto put_text = [&](Id id, const std::string& text) {
    put_option(all, id, {text.c_str(), text.size() + 1});
  };
  put_text(Id::trace_clock, fmt::format("[{}]\n", description.clock));
  if (!description.uname.empty()) put_text(Id::uname, description.uname);
  const int64_t date_us = description.is_offset_a_date ? description.offset_ns / 1000 : 0;
  if (description.is_offset_a_date) put_text(Id::date, fmt::format("{:#x}", date_us));
  if (const int64_t rest_ns = description.offset_ns - date_us * 1000; rest_ns != 0)
    put_text(Id::offset, std::to_string(rest_ns));
  put_number_option(all, Id::cpu_count, cpu_count_);

  uint64_t offset = first_data_offset;
  for (const auto& [name, cpus] : instances_) {
    ByteBuffer buffer;
    buffer.put(std::exchange(offset, offset + section_header_bytes));
    buffer.put_c_string(name);
    buffer.put_c_string(description.clock);
    buffer.put<uint32_t>(page_bytes);
    buffer.put(cpu_count_);
    for (uint32_t cpu = 0; cpu < cpu_count_; ++cpu) {
      const uint64_t size = cpus.contains(cpu) ? stored_bytes(cpus.at(cpu)) : 0;
      buffer.put(cpu);
      buffer.put(std::exchange(offset, offset + size));
      buffer.put(size != 0 ? size - sizeof(uint32_t) : 0);  // trace-cmd leaves out the count of chunks.
    }
    put_option(all, Id::buffer, buffer.view());
  }
  put_number_option(all, Id::options, uint64_t{0});
  return std::string(all.view());
}

void FileWriter::finish(const Description& description, const Write& write) {
  for (auto& [name, cpus] : instances_) {
    for (auto& [cpu, pages] : cpus) pages.finish();
  }
  spool_.wait();

  ByteBuffer head;
  head.append(tracedat::signature);
  head.put_c_string("7");
  head.put<uint8_t>(std::endian::native == std::endian::big ? 1 : 0);
  head.put(static_cast<uint8_t>(long_bytes_));
  head.put<uint32_t>(page_bytes);
  head.put_c_string("zstd");
  head.put_c_string(ZSTD_versionString());
  const size_t options_pointer = head.size();
  head.put(uint64_t{0});

  const auto put_section = [&](Id id, std::string_view bytes) {
    if (id >= Id::header_info && id <= Id::command_lines)
      put_number_option(section_options_, id, uint64_t{head.size()});
    const std::string_view packed = spool_.compress(bytes);
    put_section_header(head, id, true, packed.size());
    head.append(packed);
  };
  const auto [own_formats, other_formats] = format_lists(description.formats);
  put_section(Id::header_info, header_info(long_bytes_));
  put_section(Id::ftrace_formats, own_formats);
  put_section(Id::event_formats, other_formats);
  put_section(Id::kallsyms, sized<uint32_t>(description.kallsyms));
  put_section(Id::printk_formats, sized<uint32_t>(description.printk_formats));
  put_section(Id::command_lines, sized<uint64_t>(description.command_lines));
  put_section(Id::notes, tracedat::encode_notes(description.notes));
  put_section(Id::strings, section_names);

  store(head.data() + options_pointer, uint64_t{head.size()});
  const size_t options_bytes = options(description, 0).size();
  put_section_header(head, Id::options, false, options_bytes);
  head.append(options(description, head.size() + options_bytes));

  for (const auto& [name, cpus] : instances_) {
    uint64_t size = 0;
    for (const auto& [cpu, pages] : cpus) size += stored_bytes(pages);
    put_section_header(head, Id::buffer, true, size);
    for (const auto& [cpu, pages] : cpus) {
      head.put(static_cast<uint32_t>(pages.chunks().size()));
      write(head.view());
      head.clear();
      for (const Spool::Chunk& chunk : pages.chunks()) spool_.copy(chunk, write);
    }
  }
  write(head.view());
}

}  // namespace weft::tracedat_writer
