#include "present/events/losses.hpp"

#include "base/units.hpp"

namespace weft::present {

std::string describe_amount(const Loss& loss) {
  if (loss.packets != 0) return format_count_of(loss.packets, "packet");
  return loss.events ? format_count_of(*loss.events, "event") : "events";
}

std::string describe_amount(const LossTotal& lost) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : " and ") + part; };
  if (lost.events != 0) add(format_count_of(lost.events, "event"));
  if (lost.packets != 0) add(format_count_of(lost.packets, "packet"));
  if (lost.uncounted != 0) add("an unknown number of events in " + format_count_of(lost.uncounted, "place"));
  return text.empty() ? "nothing" : text;
}

void write_loss(JsonWriter& json, const Loss& loss) {
  json.member("begin_ns", loss.begin_ns);
  json.member("end_ns", loss.end_ns);
  json.member("lost", loss.events);
  json.member("lost_packets", loss.packets);
  json.member("cpu", loss.cpu);
  json.member("pid", loss.pid);
  json.member("tid", loss.tid);
  json.member("trace", loss.trace);
}

}  // namespace weft::present
