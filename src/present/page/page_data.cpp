#include "present/page/page_data.hpp"

#include "present/page/page_wording.hpp"

namespace weft::present {
namespace {

constexpr size_t max_table_rows = 500;
constexpr size_t max_kinds = 100, max_request_names = 100;

size_t omitted_rows(size_t count) { return count - std::min(count, max_table_rows); }

void write_event_counts(JsonWriter& json, const analysis::Survey& survey) {
  std::vector<std::pair<std::string_view, uint64_t>> counts(survey.counts.begin(), survey.counts.end());
  std::ranges::sort(counts, {}, [](const auto& count) { return std::pair(~count.second, count.first); });
  json.key("counts").array(
      counts, [&](const auto& count) { json.tuple(shown(count.first), count.second); }, max_table_rows);
  json.member("omitted_counts", omitted_rows(counts.size()));
}

void write_thread_row(JsonWriter& json, const ThreadTimes& times) {
  json.member("tid", std::abs(times.thread.tid));
  json.member("comm", shown(times.thread.comm));
  json.key("ns").array(times.ns);
  json.member("switches", times.switches);
  json.member("wakeups", times.wakeups);
  json.member("worst_latency", times.worst_latencies.empty() ? 0 : times.worst_latencies[0].ns);
}

void write_kind_card(JsonWriter& json, const SpanKind& kind, const PageTables& tables) {
  json.member("name", shown(kind.name));
  json.member("count", kind.count);
  json.member("unfinished", kind.unfinished);
  json.member("has_tail_calls", kind.tail_calls != 0);
  json.member("median", kind.median_ns);
  json.member("p99", kind.p99_ns);
  json.member("max", kind.max_ns);
  json.member("is_partial", kind.is_partial);
  const auto write_request = [&](const RequestStatistics& some) {
    json.tuple(shown(some.name), some.count, some.median_ns, some.p99_ns, some.max_ns);
  };
  json.key("requests").array(kind.requests, write_request, max_request_names);
  json.key("over_time").array(kind.over_time, [&](const SpanPeriod& period) {
    json.tuple(tables.time(period.begin_ns), tables.time(period.end_ns), period.count, period.median_ns,
               period.p99_ns, period.max_ns);
  });
  const bool is_wide = kind.max_ns / 32 > kind.min_ns;
  json.key("buckets").array(histogram(kind, is_wide ? 4 : 16), [&](const DurationBucket& bucket) {
    json.tuple(bucket.from_ns, bucket.to_ns, bucket.count);
  });
}

void write_page_data(JsonWriter& json, PageContents& contents) {
  const Explanation& explanation = contents.explanation;
  json.begin_object();
  json.member("title", shown(contents.title));
  json.member("trace_arguments", contents.trace_arguments);
  json.member("facts", describe_trace(contents));
  json.key("notes").array(contents.notes, [&](const std::string& note) { json.value(plain(note)); });
  json.member("first_tab", contents.instructions ? "profiles" : "");
  json.member("events", explanation.events);
  write_event_counts(json, contents.survey);
  json.key("threads").objects(
      explanation.threads, [&](const ThreadTimes& times) { write_thread_row(json, times); }, max_table_rows);
  json.member("omitted_threads", omitted_rows(explanation.threads.size()));
  PageTables tables(contents);
  json.key("kinds").objects(
      explanation.kinds, [&](const SpanKind& kind) { write_kind_card(json, kind, tables); }, max_kinds);
  write_flame_graphs(json.key("profiles"), contents);

  // A trace without spans shows its slow wake-ups instead.
  const bool has_spans = !explanation.kinds.empty();
  write_slow_spans(has_spans ? json.key("cases") : json.key("wakeups"), tables);
  write_slow_wakeups(has_spans ? json.key("wakeups") : json.key("cases"), tables);
  tables.write(json);
  json.end_object();
}

}  // namespace

std::string page_data(PageContents& contents) {
  return json_text([&](JsonWriter& json) { write_page_data(json, contents); });
}

}  // namespace weft::present
