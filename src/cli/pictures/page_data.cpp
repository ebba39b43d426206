// The scripts in web/ read what this writes. What there is much of goes in arrays, and refers to texts and
// stacks by number.

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/profiles/flame_graph.hpp"
#include "base/units.hpp"
#include "cli/explain/wording.hpp"
#include "cli/instructions/code_text.hpp"
#include "cli/pictures/flame_svg.hpp"
#include "cli/pictures/page.hpp"
#include "cli/pictures/page_wording.hpp"
#include "cli/profiles/wording.hpp"

namespace weft::cli {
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
          {"worst_latency", times.worst_latencies.empty() ? 0 : times.worst_latencies[0].ns}};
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
        {"facts", describe_trace(contents_)},
        {"notes", array_of(contents_.notes, [](const std::string& note) { return shown(note); })},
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
        {"cases", cases()}};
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

  Json parts(const std::vector<Part>& all, size_t depth) {
    if (depth == std::size(max_parts_by_depth)) return Json::array();
    const auto function_time = [](const analysis::FunctionTime& function) {
      Json row = {{"name", shown(function.name)}, {"ns", function.ns}};
      if (function.typical_ns) row["typical"] = *function.typical_ns;
      return row;
    };
    const auto convert = [&](const Part& part) -> Json {
      return {{"state", name_of(part.state)},
              {"cause", part.cause},
              {"ns", part.ns},
              {"lines",
               array_of(describe_part(part, stacks_), [](const std::string& line) { return shown(line); })},
              {"stack", stack(part.stack)},
              {"other", part.other ? shown(part.other->comm) : ""},
              {"other_stack", stack(part.other_stack)},
              {"functions", array_of(part.functions, function_time, depth == 0 ? 10 : 3)},
              {"meanwhile", parts(part.meanwhile, depth + 1)}};
    };
    return array_of(all, convert, max_parts_by_depth[depth]);
  }

  Json cases() {
    Json list = array_of(explanation_.spans, [this](const analysis::ExplainedSpan& span) {
      return case_json(span.name, describe_fields(span), span.thread, span.span.begin_ns,
                       span.span.duration_ns(), span.parts);
    });
    for (const auto& [thread, latency] : survey_.wakeups) {
      const std::string detail = fmt::format("{} woken on CPU {}", thread.comm, latency.cpu);
      const Part part = {
          .state = analysis::State::runnable, .cause = "runnable", .ns = latency.ns, .cpu = latency.cpu};
      list.push_back(case_json("", detail, thread, latency.woken_ns, latency.ns, {part}));
    }
    for (size_t index = 0; index < list.size(); ++index)
      list[index]["timeline"] = timeline_json(survey_.timelines[index]);
    return list;
  }

  Json case_json(std::string_view kind, std::string_view detail, const analysis::Thread& thread,
                 int64_t begin_ns, int64_t ns, const std::vector<Part>& all_parts) {
    return {{"name", shown(kind)},
            {"detail", shown(detail, max_event_bytes)},
            {"tid", std::abs(thread.tid)},
            {"comm", shown(thread.comm)},
            {"begin", time(begin_ns)},
            {"ns", ns},
            {"state", name_of(all_parts.empty() ? analysis::State::unknown : all_parts[0].state)},
            {"cause", all_parts.empty() ? "unknown" : all_parts[0].cause},
            {"parts", parts(all_parts, 0)}};
  }

  Json timeline_json(const analysis::Timeline& timeline) {
    const auto loss = [this](const auto& times) {
      return Json::array({time(times.first), time(times.second)});
    };
    return {{"begin", time(timeline.begin_ns())},
            {"end", time(timeline.end_ns())},
            {"range", describe_range(timeline.begin_ns(), timeline.end_ns())},
            {"omits_threads", timeline.omits_threads()},
            {"losses", array_of(timeline.losses(), loss)},
            {"lanes", array_of(timeline.lanes(), [this](const Lane* lane) { return lane_json(*lane); })}};
  }

  Json lane_json(const Lane& lane) {
    const auto stretch = [this](const Lane::Stretch& one) {
      Json row = {time(one.begin_ns), time(one.end_ns), one.state, text(describe_stretch(one)),
                  stack(one.stack)};
      if (const std::string wake = describe_wake(one); !wake.empty())
        row.insert(row.end(), {std::abs(one.waker_tid), text(wake), stack(one.waker_stack)});
      return row;
    };
    const auto scope = [this](const Lane::Scope& one) -> Json {
      return {time(one.begin_ns), time(one.end_ns), text(one.text)};
    };
    const auto mark = [this](const Lane::Mark& one) -> Json {
      return {time(one.time_ns), text(one.text), stack(one.stack)};
    };
    const auto slice = [](const std::array<int64_t, analysis::state_count>& times_ns) {
      const double sum = std::max(std::accumulate(times_ns.begin(), times_ns.end(), 0.0), 1.0);
      return array_of(times_ns, [&](int64_t ns) { return std::lround(100 * static_cast<double>(ns) / sum); });
    };
    return {{"tid", std::abs(lane.thread.tid)},
            {"comm", shown(lane.thread.comm)},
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

}  // namespace weft::cli
