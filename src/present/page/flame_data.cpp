// The page's flame graphs.

#include "analysis/profiles/flame_graph.hpp"
#include "present/page/page_data.hpp"
#include "present/page/page_wording.hpp"
#include "present/profiles/flame_svg.hpp"
#include "present/profiles/wording.hpp"

namespace weft::present {
namespace {

constexpr size_t max_flame_boxes = 2'000;
constexpr size_t max_listed_functions = 25;

size_t add_function(JsonTable& functions, const Profile::Function& function) {
  return functions.add([&](JsonWriter& json) {
    json.begin_object();
    json.member("name", shown(function.name));
    json.member("short", shown(short_name(function)));
    json.member("source", shown(describe_source(function)));
    json.member("classes", colour_classes(function));
    json.member("self", function.counts.self);
    json.member("total", function.counts.total);
    json.end_object();
  });
}

void write_flame_graph(JsonWriter& json, std::string_view name, const Profile& profile) {
  const Profile::Function whole = {"all"};
  const std::vector<analysis::FlameBox> boxes = analysis::lay_out_flame_graph(profile, max_flame_boxes);
  JsonTable functions;
  json.begin_object();
  json.member("name", name);
  json.member("heading", describe_profile(profile));
  json.member("is_time", profile.is_time());
  json.member("noun", is_weighted(profile) ? counted_noun(profile) : "");
  json.key("boxes").array(boxes, [&](const analysis::FlameBox& box) {
    const Profile::Node& node = profile.tree[box.node];
    json.tuple(add_function(functions, box.node == 0 ? whole : profile.functions[node.function]), box.depth,
               box.start, node.counts.total, node.counts.count);
  });
  json.member("omitted", profile.tree.size() - boxes.size());
  // Every wait ends in the scheduler, whose functions are all that a list would show.
  const size_t listed = profile.subject == Profile::Subject::off_cpu ? 0 : max_listed_functions;
  json.key("hottest").array(hottest_functions(profile, listed), [&](const Profile::Function* function) {
    json.value(add_function(functions, *function));
  });
  functions.write(json.key("functions"));
  json.end_object();
}

}  // namespace

void write_flame_graphs(JsonWriter& json, const PageContents& contents) {
  const analysis::Survey& survey = contents.survey;
  json.begin_array();
  if (contents.instructions)
    write_flame_graph(json, contents.instructions->is_timed ? "Calls, by wall time" : "Instructions",
                      *contents.instructions);
  for (const auto& [name, profile] : {std::pair("On the CPU", &survey.samples),
                                      {"Off the CPU, in spans", &survey.off_cpu_in_spans},
                                      {"Off the CPU, by thread", &survey.off_cpu},
                                      {"Events", &survey.events}}) {
    if (profile->total() != 0) write_flame_graph(json, name, *profile);
  }
  json.end_array();
}

}  // namespace weft::present
