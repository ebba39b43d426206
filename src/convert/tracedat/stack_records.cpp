#include "convert/tracedat/stack_records.hpp"

#include <fmt/core.h>

#include <charconv>

#include "formats/known_events/known_events.hpp"
#include "formats/tracedat_writer/cpu_pages.hpp"
#include "model/encoding.hpp"

namespace weft::convert {
namespace {

//  8 size   12 weft_frames   16 the kernel's callers, or where the user's are   20 where their names are
constexpr uint32_t callers_offset = 16;
constexpr uint32_t names_offset = 20;
constexpr size_t max_frames = 4096;
/// The rest is for trace-cmd's plug-in, as in the kernel's own format.
constexpr size_t kernel_frames_in_format = 8;

void put_names(const Stack& stack, ByteBuffer& record) {
  record.append("<stack trace>");
  for (const Frame& frame : stack.frames) {
    record.append("\n=> ");
    for (const char letter : frame.symbol.empty() ? frame.module : frame.symbol)
      record.put(static_cast<unsigned char>(letter) < ' ' ? '?' : letter);
    record.append(" (");
    constexpr size_t most_digits = 16;
    char* const digits = reinterpret_cast<char*>(record.room(most_digits));
    record.advance(std::to_chars(digits, digits + most_digits, frame.address, 16).ptr - digits);
    record.put(')');
  }
  if (stack.is_cut) record.append("\n=> ...");
}

}  // namespace

ftrace::EventFormat stack_format(size_t kind, unsigned long_bytes) {
  const bool is_kernel = kind == 0;
  ftrace::EventFormat format = blank_format("ftrace", is_kernel ? "kernel_stack" : "user_stack");
  format.fields = {{.name = "size", .type = "int", .offset = common_bytes, .size = 4, .is_signed = true},
                   {std::string(known_events::made_stack_field), "u32", common_bytes + 4, 4}};
  if (!is_kernel) {
    format.fields.push_back({"caller", "__data_loc unsigned long[]", callers_offset, 4});
    format.fields.push_back({"names", "__data_loc char[]", names_offset, 4});
    format.print_format = "\"%s\", __get_str(names)";
    return format;
  }
  format.fields.push_back({"caller", fmt::format("unsigned long[{}]", kernel_frames_in_format),
                           callers_offset, static_cast<uint32_t>(kernel_frames_in_format * long_bytes)});
  std::string arguments;
  for (size_t frame = 0; frame < kernel_frames_in_format; ++frame) {
    format.print_format += R"(\t=> %ps\n)";
    arguments += fmt::format(", REC->size > {0} ? REC->caller[{0}] : 0", frame);
  }
  format.print_format = '"' + format.print_format + '"' + arguments;
  return format;
}

void append_stack(const Job& job, const Event& event, size_t kind, unsigned long_bytes, ByteBuffer& record) {
  const Value addresses = event.value(event.type().roles.*stack_kinds[kind].role);
  const auto count = static_cast<uint32_t>(std::min(addresses.size(), max_frames));
  if (count != addresses.size()) ++job.omissions.count("stack", fmt::format("cut to {} frames", max_frames));
  record.put(count);
  record.put(count);
  if (kind != 0) record.append_zeroes(2 * sizeof(uint32_t));
  const size_t start = record.size();
  for (size_t index = 0; index < count; ++index) {
    model::store_integer(record.room(sizeof(uint64_t)), addresses[index].bits(), long_bytes);
    record.advance(long_bytes);
  }
  if (kind == 0) return;

  const size_t middle = record.size();
  put_names(job.symbolizer.user_stack(event), record);
  if (record.size() >= tracedat_writer::max_record_bytes) {
    ++job.omissions.count("stack",
                          "trace-cmd shows the inner frames only, as a record holds less than 64 KiB");
    record.truncate(tracedat_writer::max_record_bytes - 1);
  }
  record.put('\0');
  store(record.data() + callers_offset, static_cast<uint32_t>((middle - start) << 16 | start));
  store(record.data() + names_offset, static_cast<uint32_t>((record.size() - middle) << 16 | middle));
}

}  // namespace weft::convert
