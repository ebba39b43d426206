// The scripts in web/ read what this writes. What there is much of goes in arrays, and refers to texts and
// stacks by number.

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "analysis/profiles/flame_graph.hpp"
#include "base/units.hpp"
#include "present/explain/wording.hpp"
#include "present/instructions/code_text.hpp"
#include "present/page/page.hpp"
#include "present/page/page_wording.hpp"
#include "present/page/report_command.hpp"
#include "present/profiles/flame_svg.hpp"
#include "present/profiles/wording.hpp"

namespace weft::present {
namespace {

using analysis::Lane;
using analysis::Part;
using analysis::Profile;
using analysis::StackId;
using Json = nlohmann::json;

constexpr size_t max_table_rows = 500;
constexpr size_t max_kinds = 100;
constexpr size_t max_flame_boxes = 2'000;
constexpr size_t max_listed_functions = 25;
constexpr size_t max_frames = 80;
constexpr int64_t least_cause_share = 20;
constexpr size_t max_parts_by_depth[] = {10, 4, 2, 2, 1, 1};

/// An array of what `convert` makes of the first `limit` items.
template <class Items, class Convert>
Json array_of(const Items& items, Convert convert, size_t limit = SIZE_MAX) {
  Json array = Json::array();
  for (const auto& item : items) {
    if (array.size() == limit) break;
    array.push_back(convert(item));
  }
  return array;
}

/// Holds each value once.
class Table {
 public:
  size_t add(Json value) {
    const auto [entry, is_new] = indexes_.try_emplace(value.dump(), values.size());
    if (is_new) values.push_back(std::move(value));
    return entry->second;
  }

  Json values = Json::array();

 private:
  std::unordered_map<std::string, size_t> indexes_;
};

Json function_json(const Profile::Function& function) {
  return {{"name", shown(function.name)},
          {"short", shown(short_name(function))},
          {"source", shown(describe_source(function))},
          {"classes", colour_classes(function)},
          {"self", function.counts.self},
          {"total", function.counts.total}};
}

Json profile_json(std::string_view name, const Profile& profile, const ProfileReport& report) {
  Table functions;
  const auto boxes = analysis::lay_out_flame_graph(profile, max_flame_boxes);
  Json box_list = array_of(boxes, [&](const analysis::FlameBox& box) -> Json {
    const Profile::Node& node = profile.tree[box.node];
    const size_t function = functions.add(
        function_json(box.node == 0 ? Profile::Function{"all"} : profile.functions[node.function]));
    return {function, box.depth, box.start, node.counts.total, node.counts.calls};
  });
  // Every wait ends in the scheduler, which is all that a list would say of them.
  const size_t listed = profile.subject == Profile::Subject::off_cpu ? 0 : max_listed_functions;
  Json hottest =
      array_of(analysis::hottest_functions(profile, listed),
               [&](const Profile::Function* function) { return functions.add(function_json(*function)); });
  return {{"name", name},
          {"heading", report.heading},
          {"is_time", profile.is_time()},
          {"noun", is_weighted(profile) ? counted_noun(profile) : ""},
          {"functions", std::move(functions.values)},
          {"hottest", std::move(hottest)},
          {"boxes", std::move(box_list)},
          {"omitted", profile.tree.size() - boxes.size()}};
}

Json kind_json(const analysis::SpanKind& kind) {
  const analysis::Durations& durations = kind.durations;
  const bool is_wide = durations.max_ns() / 32 > durations.min_ns();
  const auto bucket = [](const auto& one) -> Json { return {one.from_ns, one.to_ns, one.count}; };
  return {{"name", shown(kind.name)},
          {"count", durations.count()},
          {"unfinished", kind.unfinished},
          {"has_tail_calls", kind.tail_calls != 0},
          {"median", durations.percentile_ns(50)},
          {"p99", durations.percentile_ns(99)},
          {"max", durations.max_ns()},
          {"buckets", array_of(durations.histogram(is_wide ? 4 : 16), bucket)}};
}

Json thread_json(const analysis::ThreadTimes& times) {
  return {{"tid", std::abs(times.thread.tid)},
          {"comm", shown(times.thread.comm)},
          {"ns", times.ns},
          {"switches", times.switches},
          {"wakeups", times.wakeups},
          {"worst_latency", times.worst_latencies.empty() ? 0 : times.worst_latencies[0].ns}};
}

/// All the parts of one cause.
struct CauseTime {
  const Part* longest;
  int64_t ns = 0;
  size_t part_count = 0;
};

/// Longest first, as in the text, where many short waits make the headline if they add up to the most.
std::vector<CauseTime> time_by_cause(const std::vector<Part>& parts) {
  std::vector<CauseTime> causes;
  for (const Part& part : parts) {
    auto cause =
        std::ranges::find(causes, part.cause, [](const CauseTime& one) { return one.longest->cause; });
    if (cause == causes.end()) cause = causes.insert(cause, {&part});
    cause->ns += part.ns;
    ++cause->part_count;
  }
  std::ranges::sort(causes, {}, [](const CauseTime& cause) { return std::pair(-cause.ns, cause.longest); });
  return causes;
}

/// Adds the threads that ended a wait, but may not have held what was waited for.
void add_unblamed(const std::vector<Part>& parts, std::set<int64_t>& tids) {
  for (const Part& part : parts) {
    if (part.other && part.holders != analysis::Holders::one) tids.insert(std::abs(part.other->tid));
    add_unblamed(part.meanwhile, tids);
  }
}

class PageData {
 public:
  PageData(const PageContents& contents, analysis::StackTable& stacks)
      : contents_(contents), explanation_(contents.explanation), survey_(contents.survey), stacks_(stacks) {
    stack(analysis::no_stack);
  }

  Json make() {
    std::vector<std::pair<std::string, uint64_t>> counts(survey_.counts.begin(), survey_.counts.end());
    std::ranges::sort(counts, {}, [](const auto& count) {
      return std::pair(~count.second, std::string_view(count.first));
    });
    const auto omitted = [](size_t size) { return size - std::min(size, max_table_rows); };
    Json data = {
        {"title", shown(contents_.title)},
        {"trace_arguments", contents_.trace_arguments},
        {"facts", describe_trace(contents_)},
        {"notes", array_of(contents_.notes, [](const std::string& note) { return plain(note); })},
        {"first_tab", contents_.instructions ? "profiles" : ""},
        {"events", explanation_.events},
        {"counts",
         array_of(
             counts, [](const auto& count) { return Json::array({shown(count.first), count.second}); },
             max_table_rows)},
        {"omitted_counts", omitted(counts.size())},
        {"threads", array_of(explanation_.threads, thread_json, max_table_rows)},
        {"omitted_threads", omitted(explanation_.threads.size())},
        {"kinds", array_of(explanation_.kinds, kind_json, max_kinds)},
        {"profiles", profiles()},
        {"cases", span_cases()},
        {"wakeups", wakeup_cases()}};
    // In a trace without spans, the wake-ups take their place.
    if (explanation_.kinds.empty()) data["cases"].swap(data["wakeups"]);
    data["texts"] = std::move(texts_.values);
    data["frames"] = std::move(frames_.values);
    data["stacks"] = std::move(stack_list_.values);
    return data;
  }

 private:
  /// JavaScript's numbers are exact only up to 2^53, which a date in nanoseconds is beyond.
  int64_t time(int64_t time_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - survey_.first_ns);
  }
  size_t text(std::string_view words) { return texts_.add(shown(words, max_event_bytes)); }

  /// The kernel's frames and then the user's, innermost first.
  size_t stack(StackId id) {
    if (const auto found = stack_indexes_.find(id); found != stack_indexes_.end()) return found->second;
    const analysis::NamedStack& named = stacks_.named(id);
    const auto add = [this](const Frame& frame) {
      const Profile::Function place = {
          .module = std::string(frame.module), .file = std::string(frame.file), .line = frame.line};
      return frames_.add(
          Json::array({shown(frame.symbol.empty() ? describe_frame(frame) : analysis::short_name(frame)),
                       shown(describe_source(place))}));
    };
    Json frames = array_of(named.kernel, add, max_frames);
    const size_t first_user = frames.size();
    for (Json& frame : array_of(named.user, add, max_frames)) frames.push_back(std::move(frame));
    if (named.user.size() > max_frames) frames.push_back(frames_.add(Json::array({"…", ""})));
    const Frame* const own =
        analysis::own_frame(std::span(named.user).first(std::min(named.user.size(), max_frames)));
    const auto own_index = own == nullptr ? -1 : static_cast<int64_t>(first_user) + (own - named.user.data());
    return stack_indexes_[id] =
               stack_list_.add({{"frames", std::move(frames)}, {"user", first_user}, {"own", own_index}});
  }

  Json profiles() const {
    Json list = Json::array();
    if (const auto& profile = contents_.instructions)
      list.push_back(profile_json("Instructions", *profile, ProfileReport(*profile, contents_.traced_calls)));
    for (const auto& [name, profile] : {std::pair("On the CPU", &survey_.samples),
                                        {"Off the CPU, in spans", &survey_.off_cpu_in_spans},
                                        {"Off the CPU, by thread", &survey_.off_cpu},
                                        {"Events", &survey_.events}}) {
      if (profile->total() != 0) list.push_back(profile_json(name, *profile, ProfileReport(*profile)));
    }
    return list;
  }

  Json part_json(const Part& part, const std::vector<std::string>& lines, size_t depth) {
    const auto function_time = [](const analysis::FunctionTime& function) {
      Json row = {{"name", shown(function.name)}, {"ns", function.ns}};
      if (function.typical_ns) row["typical"] = *function.typical_ns;
      return row;
    };
    return {{"state", name_of(part.state)},
            {"cause", name_of(part.cause)},
            {"ns", part.ns},
            {"lines", array_of(lines, [](const std::string& line) { return shown(line); })},
            {"stack", stack(part.stack)},
            {"other", part.other ? shown(survey_.names.of(*part.other)) : ""},
            {"other_stack", stack(part.other_stack)},
            {"functions", array_of(part.functions, function_time, depth == 0 ? 10 : 3)},
            {"meanwhile", parts(part.meanwhile, depth + 1)}};
  }

  Json parts(const std::vector<Part>& all, size_t depth) {
    if (depth == std::size(max_parts_by_depth)) return Json::array();
    const auto convert = [&](const Part& part) {
      return part_json(part, describe_part(part, stacks_), depth);
    };
    return array_of(all, convert, max_parts_by_depth[depth]);
  }

  Json span_cases() {
    Json list = Json::array();
    for (const analysis::ExplainedSpan& explained : explanation_.spans) {
      const analysis::Span& span = explained.span;
      Json item = case_json(explained.thread, span.begin_ns, span.duration_ns(), explained.parts,
                            survey_.timelines[list.size()]);
      item["name"] = shown(explained.name);
      item["detail"] = shown(describe_fields(explained), max_event_bytes);
      item["is_loose"] = span.is_keyed || span.tid != span.end_tid;
      item["crossing"] =
          shown(describe_crossing({span.begin_ns, span.end_ns, "", span.tid, span.end_tid}, survey_));
      item["caveat"] = describe_caveat(explained);
      item["is_unfinished"] = explained.is_unfinished;
      item["can_be_suspended"] = explained.can_be_suspended;
      item["is_tail_call"] = explained.is_tail_call;
      item["parts"] = parts(explained.parts, 0);
      // The text has a line for every cause that matters, however short its longest part.
      for (const CauseTime& cause : time_by_cause(explained.parts)) {
        const bool is_listed =
            cause.longest < explained.parts.data() + std::min(explained.parts.size(), max_parts_by_depth[0]);
        if (!is_listed && cause.ns >= span.duration_ns() / least_cause_share)
          item["parts"].push_back(part_json(*cause.longest, describe_part(*cause.longest, stacks_), 0));
      }
      list.push_back(std::move(item));
    }
    return list;
  }

  Json wakeup_cases() {
    Json list = Json::array();
    const auto turn = [this](const Part& part) { return part_json(part, {describe_turn(part, survey_)}, 0); };
    for (const analysis::SlowWakeup& wakeup : survey_.wakeups) {
      Json item = case_json(wakeup.thread, wakeup.latency.woken_ns, wakeup.latency.ns, wakeup.parts,
                            survey_.timelines[explanation_.spans.size() + list.size()]);
      item["name"] = "";
      item["detail"] = shown(fmt::format("{} woken on CPU {}", wakeup.thread.comm, wakeup.latency.cpu));
      item["caveat"] = describe_move(wakeup);
      item["parts"] = array_of(wakeup.parts, turn, max_parts_by_depth[0]);
      list.push_back(std::move(item));
    }
    return list;
  }

  /// What a span and a wake-up have in common.
  Json case_json(const analysis::Thread& thread, int64_t begin_ns, int64_t ns,
                 const std::vector<Part>& all_parts, const analysis::Timeline& timeline) {
    const std::vector<CauseTime> causes = time_by_cause(all_parts);
    const auto cause_json = [](const CauseTime& cause) -> Json {
      return {{"state", name_of(cause.longest->state)},
              {"cause", name_of(cause.longest->cause)},
              {"ns", cause.ns},
              {"part_count", cause.part_count}};
    };
    std::set<int64_t> unblamed;
    add_unblamed(all_parts, unblamed);
    return {{"tid", std::abs(thread.tid)},
            {"comm", shown(thread.comm)},
            {"begin", time(begin_ns)},
            {"ns", ns},
            {"state", name_of(causes.empty() ? analysis::State::unknown : causes[0].longest->state)},
            {"cause", name_of(causes.empty() ? Cause::unknown : causes[0].longest->cause)},
            {"unblamed", unblamed},
            {"causes", array_of(causes, cause_json)},
            {"timeline", timeline_json(timeline)}};
  }

  Json timeline_json(const analysis::Timeline& timeline) {
    const auto loss = [this](const auto& times) {
      return Json::array({time(times.first), time(times.second)});
    };
    const auto loose_span = [this](const Lane::Scope& one) -> Json {
      return {time(one.begin_ns), time(one.end_ns), text(one.text), text(describe_crossing(one, survey_))};
    };
    return {{"begin", time(timeline.begin_ns())},
            {"end", time(timeline.end_ns())},
            {"command", report_command(timeline.begin_ns(), timeline.end_ns())},
            {"omits_threads", timeline.omits_threads()},
            {"losses", array_of(timeline.losses(), loss)},
            {"loose_spans", array_of(timeline.loose_spans().items(), loose_span)},
            {"omitted_loose_spans", timeline.loose_spans().omitted()},
            {"lanes", array_of(timeline.lanes(), [this](const Lane* lane) { return lane_json(*lane); })}};
  }

  Json lane_json(const Lane& lane) {
    const auto stretch = [this](const Lane::Stretch& one) {
      Json row = {time(one.begin_ns), time(one.end_ns), one.state, text(describe_stretch(one)),
                  stack(one.stack)};
      if (const std::string wake = describe_wake(one, survey_); !wake.empty())
        row.insert(row.end(), {std::abs(one.waker.tid), text(wake), stack(one.waker_stack)});
      return row;
    };
    const auto scope = [this](const Lane::Scope& one) -> Json {
      return {time(one.begin_ns), time(one.end_ns), text(one.text)};
    };
    const auto mark = [this](const Lane::Mark& one) -> Json {
      return {time(one.time_ns), text(one.text), stack(one.stack), text(one.type->name)};
    };
    const auto slice = [](const std::array<int64_t, analysis::state_count>& times_ns) {
      const double sum = std::max(std::accumulate(times_ns.begin(), times_ns.end(), 0.0), 1.0);
      return array_of(times_ns, [&](int64_t ns) { return std::lround(100 * static_cast<double>(ns) / sum); });
    };
    return {{"tid", std::abs(lane.thread.tid)},
            {"comm", shown(survey_.names.of(lane.thread))},
            {"is_involved", lane.is_involved},
            {"is_recorded", lane.thread.is_recorded},
            {"omitted", lane.omitted()},
            {"stretches", array_of(lane.stretches.items(), stretch)},
            {"scopes", array_of(lane.scopes.items(), scope)},
            {"slices", array_of(lane.slices, slice)},
            {"program", array_of(lane.marks[Lane::program].items(), mark)},
            {"kernel", array_of(lane.marks[Lane::kernel].items(), mark)},
            {"samples", array_of(lane.marks[Lane::sample].items(), mark)}};
  }

  const PageContents& contents_;
  const analysis::Explanation& explanation_;
  const analysis::Survey& survey_;
  analysis::StackTable& stacks_;
  Table texts_, frames_, stack_list_;
  std::unordered_map<StackId, size_t> stack_indexes_;
};

}  // namespace

std::string page_data(const PageContents& contents, analysis::StackTable& stacks) {
  return PageData(contents, stacks).make().dump();
}

}  // namespace weft::present
