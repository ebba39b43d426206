// The page's slow spans and slow wake-ups. The scripts call either a case.

#include <fmt/core.h>

#include <set>

#include "present/explain/parts.hpp"
#include "present/explain/places.hpp"
#include "present/explain/spans.hpp"
#include "present/page/page_data.hpp"
#include "present/page/page_wording.hpp"

namespace weft::present {
namespace {

constexpr int64_t least_cause_share = 20;
constexpr size_t max_parts_by_depth[] = {10, 4, 2, 2, 1, 1};

/// Adds the threads that ended a wait, but may not have held what was waited for.
void add_unblamed(const std::vector<Part>& parts, std::set<int64_t>& tids) {
  for (const Part& part : parts) {
    if (part.other && part.holders != Holders::one) tids.insert(std::abs(part.other->tid));
    add_unblamed(part.meanwhile, tids);
  }
}

/// The longest parts, and then the longest of every other cause that the text would have a line for.
std::vector<const Part*> listed_parts(const ExplainedSpan& span) {
  std::vector<const Part*> listed;
  for (const Part& part : span.parts) {
    if (listed.size() < max_parts_by_depth[0]) listed.push_back(&part);
  }
  for (const CauseTime& cause : group_by_cause(span.parts)) {
    if (cause.ns >= span.duration_ns() / least_cause_share && std::ranges::count(listed, cause.parts[0]) == 0)
      listed.push_back(cause.parts[0]);
  }
  return listed;
}

class CaseWriter {
 public:
  CaseWriter(JsonWriter& json, PageTables& tables)
      : json_(json),
        tables_(tables),
        explanation_(tables.contents().explanation),
        survey_(tables.contents().survey) {}

  void write(const ExplainedSpan& span) {
    write_common(span.thread, span.begin_ns, span.duration_ns(), span.parts,
                 survey_.timelines[&span - explanation_.spans.data()]);
    json_.member("name", shown(span.name));
    json_.member("detail", shown(describe_fields(span), max_event_bytes));
    json_.member("is_loose", (span.is_keyed && !span.is_request) || span.crosses_threads());
    json_.member("crossing", shown(describe_crossing(
                                 {span.begin_ns, span.end_ns, "", span.begin_tid, span.end_tid}, survey_)));
    json_.member("caveat", describe_caveat(span));
    json_.member("is_unfinished", span.is_unfinished);
    json_.member("can_be_suspended", span.can_be_suspended);
    json_.member("is_tail_call", span.is_tail_call);
    write_chain(span);
    json_.key("parts").objects(listed_parts(span), [this](const Part* part) {
      write_part(*part, describe_part(*part, explanation_), 0);
    });
  }

  void write(const analysis::SlowWakeup& wakeup) {
    write_common(wakeup.thread, wakeup.latency.woken_ns, wakeup.latency.ns, wakeup.parts,
                 survey_.timelines[explanation_.spans.size() + (&wakeup - survey_.wakeups.data())]);
    json_.member("name", "");
    json_.member("detail", shown(fmt::format("{} woken on CPU {}", wakeup.thread.comm, wakeup.latency.cpu)));
    json_.member("caveat", describe_move(wakeup));
    const auto write_wait = [this](const Part& part) {
      write_part(part, {describe_cpu_wait(part, survey_)}, 0);
    };
    json_.key("parts").objects(wakeup.parts, write_wait, max_parts_by_depth[0]);
  }

 private:
  void write_common(const ThreadInfo& thread, int64_t begin_ns, int64_t ns, const std::vector<Part>& parts,
                    const analysis::Timeline& timeline) {
    const std::vector<CauseTime> causes = group_by_cause(parts);
    std::set<int64_t> unblamed;
    add_unblamed(parts, unblamed);
    json_.member("tid", std::abs(thread.tid));
    json_.member("comm", shown(thread.comm));
    json_.member("begin", tables_.time(begin_ns));
    json_.member("ns", ns);
    json_.member("state", name_of(causes.empty() ? ThreadState::unknown : causes[0].state));
    json_.member("cause", name_of(causes.empty() ? Cause::unknown : causes[0].cause));
    json_.key("unblamed").array(unblamed);
    json_.key("causes").objects(causes, [this](const CauseTime& cause) {
      json_.member("state", name_of(cause.state));
      json_.member("cause", name_of(cause.cause));
      json_.member("ns", cause.ns);
      json_.member("part_count", cause.parts.size());
    });
    write_timeline(json_.key("timeline"), tables_, timeline);
  }

  /// The bars that stand out with the span's own: the requests that it waited for, or a command's processes.
  void write_chain(const ExplainedSpan& span) {
    json_.key("chain").begin_array();
    write_upstream_bars(span.parts, span.duration_ns() / least_cause_share);
    const auto has_lane = [&](int64_t tid) {
      return std::ranges::any_of(survey_.timelines[&span - explanation_.spans.data()].lanes(),
                                 [&](const analysis::Lane* lane) { return lane->thread.tid == tid; });
    };
    for (const ProcessTimes& times : span.processes) {
      if (times.parent_pid == 0 || !has_lane(times.process.pid)) continue;
      json_.tuple(times.process.pid, tables_.time(times.begin_ns), tables_.time(times.end_ns),
                  shown(describe_process(times.process)), times.is_critical);
    }
    json_.end_array();
  }

  void write_upstream_bars(const std::vector<Part>& parts, int64_t least_ns) {
    for (const Part& part : parts) {
      if (part.cause != Cause::upstream || part.ns < least_ns ||
          part.request->begin_ns == part.request->end_ns)
        continue;
      const RequestInfo& request = *part.request;
      json_.tuple(part.other->tid, tables_.time(request.begin_ns), tables_.time(request.end_ns),
                  shown(request.kind + " " + request.name), true);
      write_upstream_bars(part.meanwhile, least_ns);
    }
  }

  void write_part(const Part& part, const std::vector<std::string>& lines, size_t depth) {
    json_.member("state", name_of(part.state));
    json_.member("cause", name_of(part.cause));
    json_.member("ns", part.ns);
    json_.key("lines").array(lines, [this](const std::string& line) { json_.value(shown(line)); });
    json_.member("stack", tables_.stack(part.stack));
    json_.member("other", part.other ? shown(survey_.names.of(*part.other)) : "");
    json_.member("other_stack", tables_.stack(part.other_stack));
    const auto write_function = [this](const FunctionTime& function) {
      json_.member("name", shown(function.name));
      json_.member("ns", function.ns);
      if (function.typical_ns) json_.member("typical", function.typical_ns);
    };
    json_.key("functions").objects(part.functions, write_function, depth == 0 ? 10 : 3);
    const auto write_inner = [&](const Part& inner) {
      write_part(inner, describe_part(inner, explanation_), depth + 1);
    };
    json_.key("meanwhile")
        .objects(part.meanwhile, write_inner,
                 depth + 1 < std::size(max_parts_by_depth) ? max_parts_by_depth[depth + 1] : 0);
  }

  JsonWriter& json_;
  PageTables& tables_;
  const Explanation& explanation_;
  const analysis::Survey& survey_;
};

}  // namespace

void write_slow_spans(JsonWriter& json, PageTables& tables) {
  CaseWriter writer(json, tables);
  json.objects(tables.contents().explanation.spans, [&](const ExplainedSpan& span) { writer.write(span); });
}

void write_slow_wakeups(JsonWriter& json, PageTables& tables) {
  CaseWriter writer(json, tables);
  json.objects(tables.contents().survey.wakeups,
               [&](const analysis::SlowWakeup& wakeup) { writer.write(wakeup); });
}

}  // namespace weft::present
