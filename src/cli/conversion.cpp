#include "cli/conversion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "capture/trace_folder.hpp"
#include "cli/command.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "reader/batch_hook.hpp"

namespace weft::cli {
namespace {

using Form = OutputFormat::Form;

void protect_inputs(const Reader& reader, const Conversion& conversion) {
  const std::string output =
      conversion.output.substr(0, std::max<size_t>(conversion.output.find_last_not_of('/') + 1, 1));
  const std::string parent = std::filesystem::path(absolute_path(output)).parent_path();
  for (const TraceInfo& trace : reader.traces()) {
    std::error_code ignored;
    const char* cause = nullptr;
    if (is_at_or_below(trace.path, output) ||
        std::filesystem::equivalent(trace.path, output == "-" ? "/dev/stdout" : output, ignored)) {
      cause = "that would replace the input '{}'";
    } else if (conversion.format->form == Form::folder && is_at_or_below(trace.path, output + ".old")) {
      cause = "the earlier trace there would replace the input '{}'";
    } else if (output != "-" && (is_at_or_below(parent, trace.path) || is_at_or_below(output, trace.path))) {
      cause = "it is inside the input '{}', where it would be taken for a part of that trace";
    }
    if (cause == nullptr) continue;
    throw Error(EINVAL, fmt::format("will not write '{}'", conversion.output),
                fmt::format(fmt::runtime(cause), trace.path), "choose another path with -o");
  }
}

std::string describe_progress(convert::Converter& converter) {
  constexpr const char* stages[] = {"finding spans", "looking ahead", "converting", "finishing"};
  std::string text = stages[static_cast<size_t>(converter.stage())];
  if (converter.events() != 0) text += ", " + format_count_of(converter.events(), "event");
  if (const std::optional<double> share = converter.share_done())
    text += fmt::format(", {:.0f}%", 100 * *share);
  return text;
}

uint64_t folder_bytes(const std::string& path) {
  uint64_t size = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path, ignored))
    size += entry.is_regular_file(ignored) ? entry.file_size(ignored) : 0;
  return size;
}

Converted run_converter(Reader& reader, const Conversion& conversion,
                        const convert::Destination& destination) {
  convert::Converter converter(reader, conversion.symbols, destination, conversion.call);
  Progress progress;
  const std::function<void()> poll = [&] {
    if (conversion.check) conversion.check();
    if (progress.is_due()) progress.show(describe_progress(converter));
  };
  const reader::BatchHook hook(poll);
  return {converter.run(*conversion.format)};
}

}  // namespace

Converted convert_traces(Reader& reader, const Conversion& conversion) {
  protect_inputs(reader, conversion);
  if (conversion.format->form == Form::folder) {
    capture::TraceFolder folder(conversion.output, capture::TraceFolder::takes_empty_folder);
    Converted converted =
        run_converter(reader, conversion, {.path = conversion.output, .folder = &folder.descriptor()});
    folder.put_in_place();
    folder.commit();
    converted.size_bytes = folder_bytes(conversion.output);
    return converted;
  }
  OutputFile file(conversion.output);
  if (conversion.format->form == Form::binary && file.is_terminal())
    throw UsageError{fmt::format("{} is not text, so it cannot go to a terminal", conversion.format->name)};
  Converted converted =
      run_converter(reader, conversion, {conversion.output, &file.writer(), file.scratch_folder()});
  file.commit(conversion.keeps_old_file ? conversion.output + ".old" : "");
  converted.size_bytes = file.size_bytes();
  return converted;
}

}  // namespace weft::cli
