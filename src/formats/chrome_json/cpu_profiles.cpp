#include "formats/chrome_json/cpu_profiles.hpp"

namespace weft::chrome_json {
namespace {

/// None, if the value is no array.
std::vector<Element> elements_of(Found value) {
  std::vector<Element> elements;
  if (simdjson::dom::array array; value.get(array) == simdjson::SUCCESS) {
    for (const Element element : array) elements.push_back(element);
  }
  return elements;
}

}  // namespace

CpuProfiles::Profile& CpuProfiles::profile_of(imported::ThreadNumber thread, const std::string& id) {
  return profiles_[{importer_.threads[thread].pid, id}];
}

void CpuProfiles::add_nodes(Profile& profile, Found nodes) {
  for (const Element node : elements_of(nodes)) {
    const int64_t id = integer_of(node["id"]).value_or(0);
    const Found place = node["callFrame"];
    const std::string_view function = text_of(place["functionName"]);
    std::string_view file = text_of(place["url"]);
    if (file.starts_with("file://")) file.remove_prefix(7);
    // V8 counts lines from 0, and has -1 for none.
    const auto line = static_cast<uint32_t>(integer_of(place["lineNumber"]).value_or(-1)) + 1;
    if (function != "(root)")
      profile.nodes[id].frame =
          importer_.frame({"[node]", function.empty() ? "(anonymous)" : function, file, line});
    profile.nodes[id].is_idle = function == "(idle)";
    if (const std::optional<int64_t> parent = integer_of(node["parent"])) profile.nodes[id].parent = parent;
    for (Element child : elements_of(node["children"]))
      profile.nodes[integer_of(Element(child)).value_or(0)].parent = id;
  }
}

void CpuProfiles::add_waiting_sample(Profile& profile) {
  if (!profile.waiting_node) return;
  stack_.clear();
  std::optional<int64_t> id = profile.waiting_node;
  for (size_t depth = 0; id && depth < imported::Fields::max_stack_frames; ++depth) {
    const auto found = profile.nodes.find(*id);
    if (found == profile.nodes.end()) break;
    if (const std::optional<uint64_t> frame = found->second.frame) stack_.push_back(*frame);
    id = found->second.parent;
  }
  // V8 samples a waiting thread too, which uses no CPU.
  const auto leaf = profile.nodes.find(*profile.waiting_node);
  const bool is_idle = leaf != profile.nodes.end() && leaf->second.is_idle;
  fields_.add_unsigned("period_ns", is_idle ? 0 : std::max<int64_t>(profile.period_ns, 0));
  fields_.add_stack(false, stack_);
  importer_.add({"cpu:sample", profile.time_ns, profile.thread}, fields_);
}

void CpuProfiles::add_samples(Profile& profile, Found tree, Found time_deltas) {
  add_nodes(profile, tree["nodes"]);
  const std::vector<Element> samples = elements_of(tree["samples"]), deltas = elements_of(time_deltas);
  if (samples.size() > deltas.size()) importer_.skip("samples with no time", samples.size() - deltas.size());
  for (size_t index = 0; index < std::min(samples.size(), deltas.size()); ++index) {
    const int64_t delta_ns = microseconds_as_ns(Element(deltas[index])).value_or(0);
    if (profile.waiting_node) profile.period_ns = delta_ns;
    add_waiting_sample(profile);
    profile.time_ns = static_cast<int64_t>(static_cast<uint64_t>(profile.time_ns) + delta_ns);
    profile.waiting_node = integer_of(Element(samples[index])).value_or(0);
  }
}

void CpuProfiles::add_whole(imported::ThreadNumber thread, Found profile) {
  Profile whole = {.thread = thread, .time_ns = microseconds_as_ns(profile["startTime"]).value_or(0)};
  add_samples(whole, profile, profile["timeDeltas"]);
  add_waiting_sample(whole);
}

void CpuProfiles::start(imported::ThreadNumber thread, const std::string& id, Found data, int64_t time_ns) {
  Profile& profile = profile_of(thread, id);
  add_waiting_sample(profile);
  const std::vector<std::string> chunks = std::move(profile.early_chunks);
  profile = {.thread = thread,
             .has_started = true,
             .time_ns = microseconds_as_ns(data["startTime"]).value_or(time_ns)};
  simdjson::dom::parser parser;
  for (const std::string& chunk : chunks) add_chunk(thread, id, parser.parse(chunk));
}

void CpuProfiles::add_chunk(imported::ThreadNumber thread, const std::string& id, Found data) {
  Profile& profile = profile_of(thread, id);
  if (profile.has_started) return add_samples(profile, data["cpuProfile"], data["timeDeltas"]);
  if (Element element; data.get(element) == simdjson::SUCCESS)
    profile.early_chunks.push_back(simdjson::minify(element));
}

void CpuProfiles::finish() {
  for (auto& [key, profile] : profiles_) {
    add_waiting_sample(profile);
    if (!profile.early_chunks.empty())
      importer_.skip("chunks of CPU profiles whose start is missing", profile.early_chunks.size());
  }
}

}  // namespace weft::chrome_json
