#include "present/page/tables.hpp"

#include "analysis/explain/call_stacks.hpp"
#include "present/explain/places.hpp"
#include "present/page/page_wording.hpp"
#include "present/profiles/wording.hpp"

namespace weft::present {
namespace {

constexpr size_t max_frames = 80;

std::span<const Frame> innermost(std::span<const Frame> frames) {
  return frames.first(std::min(frames.size(), max_frames));
}

}  // namespace

size_t JsonTable::add_text(std::string value) {
  const auto [entry, is_new] = indexes_.try_emplace(std::move(value), values_.size());
  if (is_new) values_.push_back(&entry->first);
  return entry->second;
}

void JsonTable::write(JsonWriter& json) const {
  json.array(values_, [&](const std::string* value) { json.raw().put(*value); });
}

size_t PageTables::text(std::string_view words) {
  return texts_.add([&](JsonWriter& json) { json.value(shown(words, max_event_bytes)); });
}

size_t PageTables::frame(const Frame& frame) {
  const StackFrame copy = analysis::copy_frame(frame);
  return frames_.add([&](JsonWriter& json) {
    json.tuple(shown(copy.symbol.empty() ? describe_frame(copy) : copy.function),
               shown(describe_source({.module = copy.module, .file = copy.file, .line = copy.line})));
  });
}

/// The kernel's frames and then the user's, innermost first.
size_t PageTables::stack(StackId id) {
  if (const auto found = stack_indexes_.find(id); found != stack_indexes_.end()) return found->second;
  const analysis::NamedStack& named = contents_.stacks.named(id);
  std::vector<size_t> frames;
  for (const Frame& each : innermost(named.kernel)) frames.push_back(frame(each));
  const int64_t first_user = std::ssize(frames);
  for (const Frame& each : innermost(named.user)) frames.push_back(frame(each));
  if (named.user.size() > max_frames)
    frames.push_back(frames_.add([](JsonWriter& json) { json.tuple("…", ""); }));
  const Frame* const place = analysis::place_frame(innermost(named.user));
  return stack_indexes_[id] = stacks_.add([&](JsonWriter& json) {
    json.begin_object();
    json.key("frames").array(frames);
    json.member("user", first_user);
    json.member("own", place == nullptr ? -1 : first_user + (place - named.user.data()));
    json.end_object();
  });
}

void PageTables::write(JsonWriter& json) const {
  texts_.write(json.key("texts"));
  frames_.write(json.key("frames"));
  stacks_.write(json.key("stacks"));
}

}  // namespace weft::present
