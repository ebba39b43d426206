#include "cli/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "model/filter.hpp"

namespace weft::cli {
namespace {

constexpr int64_t max_cpu = 65'535;

std::optional<int64_t> natural_in(std::string_view text) {
  return trim(text).starts_with('-') ? std::nullopt : whole_number<int64_t>(trim(text));
}

/// A duration that may be negative.
int64_t parse_nanoseconds(std::string_view text) {
  std::string_view magnitude = trim(text);
  const bool is_negative = take_prefix(magnitude, "-");
  const std::optional<uint64_t> size = read_duration_ns(magnitude);
  if (size && !(is_negative && magnitude.starts_with('+')))
    return static_cast<int64_t>(*size) * (is_negative ? -1 : 1);
  throw Error(EINVAL, fmt::format("'{}' is not a time", text), {},
              "give seconds as the report prints them, or a number with ns, us, ms, s, m or h after it");
}

void add_cpus(const std::string& text, std::vector<int32_t>& cpus) {
  for (const std::string& item : split_list(text)) {
    const size_t dash = item.find('-');
    const auto first = natural_in(item.substr(0, dash));
    const auto last = dash == std::string::npos ? first : natural_in(item.substr(dash + 1));
    if (!first || !last || *last < *first || *last > max_cpu) {
      throw Error(EINVAL, fmt::format("'{}' is not a list of CPUs", text), {}, "write it as in 0,2-3");
    }
    for (int64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<int32_t>(cpu));
  }
}

void add_pids(const std::string& text, std::vector<int64_t>& pids) {
  for (const std::string& item : split_list(text)) {
    const auto pid = natural_in(item);
    if (!pid)
      throw Error(EINVAL, fmt::format("'{}' is not a list of pids", text), {}, "write it as in 4242,4250");
    pids.push_back(*pid);
  }
}

}  // namespace

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size(); start += items.back().size() + 1) {
    items.emplace_back(text.substr(start, text.find(',', start) - start));
  }
  return items;
}

SelectionOptions::Time SelectionOptions::parse_time(const std::string& text) {
  return {parse_nanoseconds(text), trim(text).starts_with('+')};
}

std::vector<Option> SelectionOptions::options() {
  std::vector<Option> all = {
      {"-e,--event", "GLOB", "Only these events: sched, sched_switch or 'shop:*'; can be repeated",
       [this](const std::string& value) { selection_.events.push_back(value); }},
      {"--filter", "EXPR", "A condition in the kernel's syntax, for the -e before it or else for all events",
       [this](const std::string& value) {
         model::Filter::parse(value);
         const std::vector<std::string>& events = selection_.events;
         selection_.filters.push_back({events.empty() ? std::nullopt : std::optional(events.back()), value});
       }},
      {"--cpu", "LIST", "Only these CPUs: 0,2-3",
       [this](const std::string& value) { add_cpus(value, selection_.cpus); }},
      {"-p,--pid", "LIST", "Only these processes or threads",
       [this](const std::string& value) { add_pids(value, selection_.pids); }},
  };
  for (Option& option : time_options()) all.push_back(std::move(option));
  return all;
}

std::vector<Option> SelectionOptions::time_options() {
  return {
      {"--begin", "TIME", "From this time, in seconds as printed; +10ms counts from the first event",
       [this](const std::string& value) { begin_ = parse_time(value); }},
      {"--end", "TIME", "Up to this time, written in the same way",
       [this](const std::string& value) { end_ = parse_time(value); }},
      {"--offset", "TRACE=TIME", "Add to one trace's times: guest.dat=-1.5ms",
       [this](const std::string& value) {
         const size_t equals = value.rfind('=');
         if (equals == std::string::npos) {
           throw Error(EINVAL, fmt::format("the offset '{}' names no trace", value), {},
                       "write it as in guest.dat=-1.5ms");
         }
         offsets_.push_back({value.substr(0, equals), parse_nanoseconds(value.substr(equals + 1))});
       }},
  };
}

void SelectionOptions::apply_offsets(Reader& reader) const {
  for (const Offset& offset : offsets_) {
    bool is_used = false;
    for (size_t index = 0; index < reader.traces().size(); ++index) {
      if (!is_at_or_below(reader.traces()[index].path, offset.path)) continue;
      reader.set_offset(index, offset.ns);
      is_used = true;
    }
    if (!is_used) {
      throw Error(ENOENT, fmt::format("the offset is for '{}', which is not among the traces", offset.path),
                  {}, "give the trace's path before the '='");
    }
  }
}

void SelectionOptions::apply_times(Reader& reader) const {
  const auto types = reader.event_types();
  if (!types.empty() &&
      std::none_of(types.begin(), types.end(), [](const EventType* type) { return type->has_time; })) {
    throw Error(EINVAL, "a time range cannot be selected", "the trace has no clock",
                fmt::format("leave out {}", !end_     ? "--begin"
                                            : !begin_ ? "--end"
                                                      : "--begin and --end"));
  }
  int64_t first_ns = 0;
  if ((begin_ && begin_->is_relative) || (end_ && end_->is_relative)) {
    const Event* first = reader.next();
    while (first != nullptr ? !first->type().has_time : reader.wait_for_more()) first = reader.next();
    if (first != nullptr) first_ns = first->time_ns();
  }
  const auto resolve = [&](const Time& time) {
    int64_t sum = 0;
    return __builtin_add_overflow(time.ns, time.is_relative ? first_ns : 0, &sum) ? INT64_MAX : sum;
  };
  const int64_t begin_ns = begin_ ? resolve(*begin_) : INT64_MIN;
  const int64_t end_ns = end_ ? resolve(*end_) : INT64_MAX;
  if (begin_ns > end_ns) throw UsageError{"--end is before --begin"};
  reader.select_time(begin_ns, end_ns);
}

void SelectionOptions::apply(Reader& reader) const {
  apply_offsets(reader);
  if (begin_ || end_) apply_times(reader);
  selection_.apply(reader);
}

}  // namespace weft::cli
