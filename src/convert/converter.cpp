#include "convert/converter.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "convert/event_selector.hpp"
#include "reader/batch_hook.hpp"

namespace weft::convert {

Converter::Converter(Reader& reader, const SymbolOptions& symbols, const Destination& destination,
                     std::optional<uint64_t> call)
    : symbolizer_(reader, symbols),
      job_{destination, reader, symbolizer_, symbols, omissions_, reader::selection_of(reader)} {
  job_.call = call;
}

Converted Converter::run(const OutputFormat& format) {
  EventSelector selector(job_);
  const std::unique_ptr<Writer> writer = format.make_writer(job_);
  if (const FirstPass first_pass = writer->first_pass(); !first_pass.events.empty()) {
    start(Stage::looking_ahead);
    const auto see = [&](const Event& event) {
      count(event);
      first_pass.see(event);
    };
    selector.first_pass(first_pass.events, see, first_pass.lose);
  }
  start(Stage::converting);
  const auto add = [&](const Event& event) {
    count(event);
    writer->add(event);
  };
  Converted converted;
  converted.events = selector.run(add, [&](const Loss& loss) { writer->add(loss); });
  converted.span_events = selector.added_count();
  if (converted.events == 0 && !job_.selection.narrows() &&
      std::ranges::any_of(job_.reader.warnings(), &Warning::is_damage))
    throw Error(EBADMSG, "no event could be read", "the trace is damaged", "copy or record it again");

  start(Stage::finishing);
  converted.contents = writer->finish();
  reader::BatchHook::call();
  if (converted.contents.empty()) converted.contents = format_count_of(converted.events, "event");
  for (const std::string& line : omissions_.lines()) converted.omissions += "\n  " + line;
  if (!converted.omissions.empty())
    converted.omissions.insert(0,
                               fmt::format("the {} format does not hold all of it as it is:", format.name));
  return converted;
}

std::optional<double> Converter::share_done() {
  if (events_ == 0) return std::nullopt;
  if (!last_ns_) {
    last_ns_ = first_ns_;  // The hook can ask again while the end is being read.
    Reader backwards = reader::reopen(job_.reader, job_.selection);
    backwards.set_reverse(true);
    if (const Event* const last = backwards.next()) last_ns_ = last->time_ns();
  }
  const auto since_first = [&](int64_t time_ns) {
    return static_cast<double>(time_ns) - static_cast<double>(first_ns_);
  };
  if (since_first(*last_ns_) <= 0) return std::nullopt;
  return std::clamp(since_first(latest_ns_) / since_first(*last_ns_), 0.0, 1.0);
}

}  // namespace weft::convert
