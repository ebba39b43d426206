// The timeline around one slow span or wake-up.

#include <cmath>
#include <numeric>

#include "present/page/page_data.hpp"
#include "present/page/page_wording.hpp"
#include "present/page/report_command.hpp"

namespace weft::present {
namespace {

using analysis::Lane;

class TimelineWriter {
 public:
  TimelineWriter(JsonWriter& json, PageTables& tables)
      : json_(json), tables_(tables), survey_(tables.contents().survey) {}

  void write(const analysis::Timeline& timeline) {
    json_.begin_object();
    json_.member("begin", tables_.time(timeline.begin_ns()));
    json_.member("end", tables_.time(timeline.end_ns()));
    json_.member("command", report_command(timeline.begin_ns(), timeline.end_ns()));
    json_.member("omits_threads", timeline.omits_threads());
    json_.key("losses").array(timeline.losses(), [this](const auto& times) {
      json_.tuple(tables_.time(times.first), tables_.time(times.second));
    });
    json_.key("loose_spans").array(timeline.cross_thread_spans().items(), [this](const Lane::Scope& span) {
      const size_t text = tables_.text(span.text);
      json_.tuple(tables_.time(span.begin_ns), tables_.time(span.end_ns), text,
                  tables_.text(describe_crossing(span, survey_)));
    });
    json_.member("omitted_loose_spans", timeline.cross_thread_spans().omitted());
    json_.key("lanes").objects(timeline.lanes(), [this](const Lane* lane) { write_lane(*lane); });
    json_.end_object();
  }

 private:
  void write_lane(const Lane& lane) {
    json_.member("tid", std::abs(lane.thread.tid));
    json_.member("comm", shown(survey_.names.of(lane.thread)));
    json_.member("is_involved", lane.is_involved);
    json_.member("is_recorded", lane.thread.is_recorded);
    json_.member("omitted", lane.omitted());
    json_.key("stretches").array(lane.stretches.items(), [this](const Lane::Stretch& stretch) {
      write_stretch(stretch);
    });
    json_.key("scopes").array(lane.scopes.items(), [this](const Lane::Scope& scope) {
      json_.tuple(tables_.time(scope.begin_ns), tables_.time(scope.end_ns), tables_.text(scope.text));
    });
    json_.key("slices").array(lane.slices, [this](const auto& times_ns) { write_percentages(times_ns); });
    const auto write_mark = [this](const Lane::Mark& mark) {
      const size_t text = tables_.text(mark.text);
      json_.tuple(tables_.time(mark.time_ns), text, tables_.stack(mark.stack), tables_.text(mark.type->name));
    };
    json_.key("program").array(lane.marks[Lane::program].items(), write_mark);
    json_.key("kernel").array(lane.marks[Lane::kernel].items(), write_mark);
    json_.key("samples").array(lane.marks[Lane::sample].items(), write_mark);
  }

  void write_stretch(const Lane::Stretch& stretch) {
    json_.begin_array();
    json_.value(tables_.time(stretch.begin_ns));
    json_.value(tables_.time(stretch.end_ns));
    json_.value(static_cast<unsigned>(stretch.state));
    json_.value(tables_.text(describe_stretch(stretch)));
    json_.value(tables_.stack(stretch.stack));
    if (const std::string wake = describe_wake(stretch, survey_); !wake.empty()) {
      json_.value(std::abs(stretch.waker.tid));
      json_.value(tables_.text(wake));
      json_.value(tables_.stack(stretch.waker_stack));
    }
    json_.end_array();
  }

  void write_percentages(std::span<const int64_t> times_ns) {
    const double sum = std::max(std::accumulate(times_ns.begin(), times_ns.end(), 0.0), 1.0);
    json_.array(times_ns, [&](int64_t ns) { json_.value(std::lround(100 * static_cast<double>(ns) / sum)); });
  }

  JsonWriter& json_;
  PageTables& tables_;
  const analysis::Survey& survey_;
};

}  // namespace

void write_timeline(JsonWriter& json, PageTables& tables, const analysis::Timeline& timeline) {
  TimelineWriter(json, tables).write(timeline);
}

}  // namespace weft::present
