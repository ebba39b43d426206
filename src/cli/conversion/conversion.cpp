#include "cli/conversion/conversion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "capture/trace_folder.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "convert/feed.hpp"
#include "present/text/values.hpp"
#include "reader/batch_hook.hpp"

namespace weft::cli {
namespace {

using Form = OutputFormat::Form;

constexpr uint64_t bytes_between_checks = uint64_t{1} << 20;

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

/// Says how far the conversion is, by the share of the selection's time that it has been through.
class Meter {
 public:
  Meter(const Conversion& conversion, convert::Feed::Reopen reopen)
      : conversion_(conversion), reopen_(std::move(reopen)) {}

  void start(const char* stage) {
    stage_ = stage;
    count_ = 0;
  }
  void count(const Event& event) {
    if (count_++ % events_between_looks == 0) [[unlikely]]
      look(event.time_ns());
  }
  void attend() {
    attend([&] { return std::string(stage_); });
  }

 private:
  static constexpr uint64_t events_between_looks = 4096;

  [[gnu::noinline]] void look(int64_t time_ns) {
    if (count_ == 1) first_ns_ = time_ns;
    attend([&] { return fmt::format("{}, {}{}", stage_, format_count_of(count_, "event"), share(time_ns)); });
  }

  void attend(const auto& describe) {
    if (conversion_.check) conversion_.check();
    if (progress_.is_due()) progress_.show(describe());
  }

  std::string share(int64_t time_ns) {
    if (!last_ns_) {
      Reader backwards = reopen_(true);
      backwards.set_reverse(true);
      const Event* const last = backwards.next();
      last_ns_ = last != nullptr ? last->time_ns() : first_ns_;
    }
    const auto since_first = [&](int64_t until_ns) {
      return static_cast<double>(until_ns) - static_cast<double>(first_ns_);
    };
    if (since_first(*last_ns_) <= 0) return {};
    return fmt::format(", {:.0f}%",
                       std::clamp(100 * since_first(time_ns) / since_first(*last_ns_), 0.0, 100.0));
  }

  const Conversion& conversion_;
  convert::Feed::Reopen reopen_;
  Progress progress_;
  const char* stage_ = "finding spans";
  uint64_t count_ = 0;
  int64_t first_ns_ = 0;
  std::optional<int64_t> last_ns_;
};

uint64_t folder_bytes(const std::string& path) {
  uint64_t size = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path, ignored))
    size += entry.is_regular_file(ignored) ? entry.file_size(ignored) : 0;
  return size;
}

Converted run(const Conversion& conversion, convert::Job job) {
  const auto reopen = [&](bool selects) {
    Reader reader = Reader::open(conversion.inputs);
    selects ? conversion.selection.apply(reader) : conversion.selection.apply_offsets(reader);
    return reader;
  };
  Meter meter(conversion, reopen);
  job.attend = [&] { meter.attend(); };
  // The meter counts only what is selected, of which there may be nothing for a long time.
  std::optional<reader::BatchHook> batch_hook;
  if (conversion.check) batch_hook.emplace(conversion.check);
  convert::Feed feed(job, reopen);
  const std::unique_ptr<convert::Writer> writer = conversion.format->make_writer(job);
  if (const convert::Preview preview = writer->preview(); !preview.events.empty()) {
    meter.start("looking ahead");
    feed.preview(
        preview.events,
        [&](const Event& event) {
          meter.count(event);
          preview.see(event);
        },
        preview.lose);
  }
  meter.start("converting");
  Converted converted;
  converted.events = feed.run(
      [&](const Event& event) {
        meter.count(event);
        writer->add(event);
      },
      [&](const Loss& loss) { writer->add(loss); });
  converted.span_events = feed.added_count();
  const auto is_damaged = [](const Warning& warning) { return warning.is_damage; };
  if (converted.events == 0 && !job.is_narrowed && std::ranges::any_of(job.reader.warnings(), is_damaged))
    throw Error(EBADMSG, "no event could be read", "the trace is damaged", "copy or record it again");

  meter.start("finishing");
  converted.contents = writer->finish();
  meter.attend();
  if (converted.contents.empty()) converted.contents = format_count_of(converted.events, "event");
  for (const std::string& line : job.omissions.lines()) converted.omissions += "\n  " + line;
  if (!converted.omissions.empty())
    converted.omissions.insert(
        0, fmt::format("the {} format does not hold all of it as it is:", conversion.format->name));
  return converted;
}

}  // namespace

Converted convert_traces(Reader& reader, const Conversion& conversion) {
  protect_inputs(reader, conversion);
  const Selection& selection = conversion.selection;
  Symbolizer symbolizer(reader, conversion.symbols);
  convert::Omissions omissions;
  present::Output words;
  convert::Job job = {.reader = reader,
                      .symbolizer = symbolizer,
                      .omissions = omissions,
                      .path = conversion.output,
                      .word =
                          [&](const Value& value) {
                            words.truncate(0);
                            present::put_text_value(words, value);
                            return words.view();
                          },
                      .warn = conversion.warn,
                      .is_narrowed = selection.narrows(),
                      .picks_events = selection.picks_events(),
                      .thins = [&](const EventType& type) { return selection.thins(type); },
                      .event_patterns = selection.events(),
                      .range = {selection.range().first, selection.range().second},
                      .pids = selection.pids(),
                      .call = conversion.call};

  if (conversion.format->form == Form::folder) {
    capture::TraceFolder folder(conversion.output, capture::TraceFolder::takes_empty_folder);
    job.folder = &folder.descriptor();
    Converted converted = run(conversion, job);
    folder.put_in_place();
    folder.commit();
    converted.size_bytes = folder_bytes(conversion.output);
    return converted;
  }
  OutputFile file(conversion.output);
  if (conversion.format->form == Form::binary && file.is_terminal())
    throw UsageError{fmt::format("{} is not text, so it cannot go to a terminal", conversion.format->name)};
  job.write = [&](std::string_view bytes) {
    const uint64_t before = file.size_bytes();
    file.write(bytes);
    // A trace.dat is written after its last event, when the meter has nothing more to count.
    if (conversion.check && file.size_bytes() / bytes_between_checks != before / bytes_between_checks)
      conversion.check();
  };
  job.scratch_folder = file.scratch_folder();
  Converted converted = run(conversion, job);
  file.commit(conversion.keeps_old_file ? conversion.output + ".old" : "");
  converted.size_bytes = file.size_bytes();
  return converted;
}

}  // namespace weft::cli
