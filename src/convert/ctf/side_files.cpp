#include "convert/ctf/side_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "convert/calls.hpp"
#include "formats/ftrace/format_text.hpp"
#include "reader/batch_hook.hpp"
#include "reader/merger.hpp"
#include "replay/log.hpp"

namespace weft::convert {
namespace {

/// Readers warn of an empty side file.
void write_unless_empty(ctf_writer::TraceWriter& trace, const std::string& name, std::string_view text) {
  if (!text.empty()) trace.write_side_file(name, text);
}

/// Returns the kernel's symbols.
std::string write_kernel_files(const Job& job, const std::vector<const EventType*>& types,
                               ctf_writer::TraceWriter& trace) {
  KernelTexts texts;
  std::map<std::string, std::string> formats;
  std::optional<ftrace::Machine> machine;
  for (const EventType* type : types) {
    const ftrace::MessageSource source = ftrace::message_source_of(*type);
    if (source.format == nullptr) continue;
    if (!machine) machine = source.tables->machine();
    texts.add(*source.tables);
    ftrace::EventFormat format = *source.format;
    format.id = 1;
    const std::string text = ftrace::format_text(format);
    // The name becomes a path.
    const bool is_safe = !format.system.empty() &&
                         format.full_name().find_first_of("/.") == std::string::npos &&
                         format.full_name().size() < 200;
    if (!is_safe || formats.try_emplace(format.system + '/' + format.name, text).first->second != text ||
        !source.survives_conversion()) {
      ++job.omissions.count("event type", "the fields are kept, but not the kernel's wording of them");
    }
  }
  if (!machine) return {};
  std::string symbols = texts.kallsyms(job.omissions);
  trace.write_side_file("header_page", ftrace::header_page_text(machine->long_bytes, 4096));
  write_unless_empty(trace, "kallsyms", symbols);
  write_unless_empty(trace, "printk_formats", texts.printk_formats());
  for (const auto& [name, text] : formats) trace.write_side_file("formats/" + name, text);
  return symbols;
}

void copy_file(const std::string& from, const std::string& name, ctf_writer::TraceWriter& trace) {
  const Descriptor source(::open(from.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const Descriptor copy = trace.create_file(name);
  std::string block(size_t{1} << 18, '\0');
  for (ssize_t count = 0; (count = ::read(source.get(), block.data(), block.size())) != 0;
       reader::BatchHook::call()) {
    if (count < 0) throw errno_error(errno, fmt::format("cannot read '{}'", from));
    trace.append(copy, {block.data(), static_cast<size_t>(count)});
  }
}

/// The log is copied whole, with its own times.
void copy_instructions(const Job& job, ctf_writer::TraceWriter& trace) {
  if (job.call) choose_calls(job);  // Throws if there is no such call.
  bool can_copy = !job.selection.narrows() && !job.call;
  for (const TraceInfo& info : job.reader.traces()) {
    if (!replay::Log::exists_in(info.path)) continue;
    if (info.offset_ns == 0 && std::exchange(can_copy, false)) {
      copy_file(fmt::format("{}/{}", info.path, replay::log_name), replay::log_name, trace);
    } else {
      job.omissions.count("instruction",
                          "left out, as CTF keeps those of one whole trace only, with no offset") +=
          replay::Log(info.path).instruction_count();
    }
  }
}

}  // namespace

void write_side_files(const Job& job, const std::vector<const EventType*>& types, bool has_kernel_stacks,
                      ctf_writer::TraceWriter& trace) {
  const std::string symbols = write_kernel_files(job, types, trace);
  side_files::Files stack_files = merged_stack_files(job.reader);
  if (has_kernel_stacks) merge_symbols(stack_files[side_files::kernel_symbols_file], symbols);
  for (const auto& [name, text] : stack_files) write_unless_empty(trace, name, text);
  std::string overwritten;
  for (const TraceInfo& info : job.reader.traces()) {
    for (const auto& [source, events, until_ns] : info.overwritten)
      overwritten += fmt::format("{} {} {}\n", source, events, reader::shift_time(until_ns, info.offset_ns));
  }
  for (const auto& [identity, path] : stored_binaries(job.reader))
    copy_file(path, fmt::format("weft/{}/{}", side_files::binaries_folder, identity), trace);
  write_unless_empty(trace, "overwritten", overwritten);
  copy_instructions(job, trace);
}

}  // namespace weft::convert
