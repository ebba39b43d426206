#include "present/text/json.hpp"

#include <cmath>

#include "present/comparison/comparison.hpp"

namespace weft::present {
namespace {

void put_before_and_after_ns(JsonWriter& json, const auto& ns) {
  json.member("before_ns", ns[0]);
  json.member("after_ns", ns[1]);
}

Value rounded_percent(double percent) {
  return Value::number(Kind::real, std::bit_cast<uint64_t>(std::round(percent * 10) / 10));
}

void put_percentile_change(JsonWriter& json, const analysis::PercentileChange& change) {
  constexpr std::string_view verdicts[] = {"too_few", "noise", "machine", "slower", "faster"};
  json.begin_object();
  put_before_and_after_ns(json, change.ns);
  json.member("percent", rounded_percent(change.percent()));
  json.member("verdict", verdicts[static_cast<size_t>(change.verdict)]);
  json.key("causes").objects(change.causes, [&](const analysis::CauseChange& cause) {
    json.member("cause", name_of(cause.cause));
    put_before_and_after_ns(json, cause.ns);
    json.key("functions").objects(cause.functions, [&](const analysis::FunctionChange& function) {
      json.member("name", function.name);
      json.key("file").text_or_null(function.file);
      json.member("line", function.line != 0 ? std::optional(function.line) : std::nullopt);
      put_before_and_after_ns(json, function.ns);
    });
  });
  json.end_object();
}

}  // namespace

void put_json_comparison(Output& output, const analysis::RecordingComparison& comparison, uint64_t limit) {
  JsonWriter json(output);
  const auto put_kind = [&](const analysis::KindChange& kind) {
    json.member("name", kind.name);
    json.key("request").text_or_null(kind.request);
    json.member("changed", kind.median.is_change() || kind.p99.is_change());
    json.member("before_count", kind.count[0]);
    json.member("after_count", kind.count[1]);
    json.member("before_unfinished", kind.unfinished[0]);
    json.member("after_unfinished", kind.unfinished[1]);
    const bool is_in_both = kind.count[0] != 0 && kind.count[1] != 0;
    is_in_both ? put_percentile_change(json.key("median"), kind.median) : json.key("median").null();
    is_in_both ? put_percentile_change(json.key("p99"), kind.p99) : json.key("p99").null();
  };
  const auto put_share = [&](const analysis::ShareChange& function) {
    json.member("name", function.name);
    json.key("module").text_or_null(function.module);
    put_before_and_after_ns(json, function.ns);
    json.member("before_percent", rounded_percent(function.percent[0]));
    json.member("after_percent", rounded_percent(function.percent[1]));
  };
  json.begin_object();
  json.member("before", comparison.paths[0]);
  json.member("after", comparison.paths[1]);
  json.key("kinds").objects(comparison.kinds, put_kind, limit);
  json.key("cpu");
  if (comparison.cpu_ns) {
    json.begin_object();
    put_before_and_after_ns(json, *comparison.cpu_ns);
    json.key("functions").objects(comparison.functions, put_share, limit);
    json.end_object();
  } else {
    json.null();
  }
  json.end_object();
  output.end_line();
}

}  // namespace weft::present
