#include "formats/chrome_json/events.hpp"

#include "base/whole_number.hpp"
#include "formats/imported/phases.hpp"

namespace weft::chrome_json {

struct Events::Members {
  static Found missing() { return simdjson::NO_SUCH_FIELD; }

  std::string_view name, category, phase, scope;
  Found time = missing(), duration = missing(), pid = missing(), tid = missing(), id = missing();
  Found arguments = missing();
  bool is_id_local = false;

  [[gnu::flatten]] explicit Members(simdjson::dom::object object) {
    for (const auto [key, element] : object) {
      const Found value = Element(element);
      if (key == "ts") {
        time = value;
      } else if (key == "ph") {
        phase = text_of(value);
      } else if (key == "pid") {
        pid = value;
      } else if (key == "tid") {
        tid = value;
      } else if (key == "cat") {
        category = text_of(value);
      } else if (key == "dur") {
        duration = value;
      } else if (key == "name") {
        name = text_of(value);
      } else if (key == "args") {
        arguments = value;
      } else if (key == "id") {
        id = value;
      } else if (key == "id2") {
        is_id_local = value["local"].error() == simdjson::SUCCESS;
        id = value[is_id_local ? "local" : "global"];
      } else if (key == "scope") {
        scope = text_of(value);
      }
    }
  }
};

/// Some tools have names in the place of ids. Each gets a number that no thread of Linux has.
std::optional<int64_t> Events::number_of(Found id) {
  constexpr int64_t first_named_id = 1'000'000'000;
  if (const std::optional<int64_t> number = integer_of(id)) return number;
  const std::string name = id_of(id);
  if (name.empty()) return {};
  return named_ids_.try_emplace(name, first_named_id + std::ssize(named_ids_)).first->second;
}

[[gnu::flatten]] imported::ThreadNumber Events::thread_of(const Members& event) {
  int64_t pid = 0, tid = 0;
  if (event.pid.get(pid) != simdjson::SUCCESS || event.tid.get(tid) != simdjson::SUCCESS)
    return find_thread(event);
  RecentThread& recent = recent_threads_[static_cast<uint64_t>(tid) % recent_threads_.size()];
  if (recent.number == 0 || recent.pid != pid || recent.tid != tid) recent = {pid, tid, find_thread(event)};
  return recent.number;
}

[[gnu::noinline]] imported::ThreadNumber Events::find_thread(const Members& event) {
  const imported::ThreadNumber number =
      importer_.threads.of_program(number_of(event.pid), number_of(event.tid));
  std::string& name = importer_.threads[number].name;
  if (event.tid.is_string() && name.empty() && !integer_of(event.tid)) name = text_of(event.tid);
  return number;
}

void Events::add_metadata(const Members& event) {
  const std::string_view name = text_of(event.arguments["name"]);
  imported::Threads& threads = importer_.threads;
  const imported::ThreadNumber named = event.name == "thread_name" ? thread_of(event)
                                       : event.name == "process_name"
                                           ? threads.of_program(number_of(event.pid), {})
                                           : 0;
  if (named != 0) threads[named].name = name;
}

/// Each argument is a counter. Its name is added to the event's, as is any id, unless it says nothing new.
void Events::add_counters(const Members& event, imported::Draft draft) {
  simdjson::dom::object series;
  if (event.arguments.get(series) != simdjson::SUCCESS) return importer_.skip("counters with no value");
  std::string name(draft.name);
  if (const std::string id = id_of(event.id); !id.empty()) name.append("_").append(id);
  draft.purpose = Purpose::counter;
  for (const auto [key, value] : series) {
    if (value.is_number()) {
      add_value("value", value, fields_);
    } else if (const std::optional<double> quoted = whole_number<double>(text_of(Element(value)))) {
      fields_.add_real("value", *quoted);
    } else {
      importer_.skip("counters with no value");
      continue;
    }
    const bool is_plain = series.size() == 1 && (key == "value" || key == event.name);
    const std::string own_name = is_plain ? name : std::string(name).append("_").append(key);
    draft.name = own_name;
    importer_.add(draft, fields_);
  }
}

/// Returns whether the event is part of a CPU profile.
bool Events::add_profile(const Members& event, const imported::Draft& draft, const std::string& id) {
  if (event.phase == "P" && event.name == "Profile") {
    profiles_.start(draft.thread, id, event.arguments["data"], draft.time_ns);
  } else if (event.phase == "P" && event.name == "ProfileChunk") {
    profiles_.add_chunk(draft.thread, id, event.arguments["data"]);
  } else if (event.name == "CpuProfile" && event.arguments["data"]["cpuProfile"]["nodes"].is_array()) {
    profiles_.add_whole(draft.thread, event.arguments["data"]["cpuProfile"]);
  } else {
    return false;
  }
  return true;
}

void Events::add(simdjson::dom::object object) {
  const Members event(object);
  if (event.phase == "M") return add_metadata(event);
  const std::optional<int64_t> time_ns = microseconds_as_ns(event.time);
  if (event.phase.empty() || !time_ns) {
    // Tools end an array with an empty object, so that every event can have a comma after it.
    if (object.size() != 0) importer_.skip("events with no phase or no time");
    return;
  }
  const imported::ThreadNumber thread = thread_of(event);
  const std::string id = id_of(event.id);
  imported::PhasedEvent phased = {.phase = event.phase[0],
                                  .draft = {.name = importer_.qualify(event.category, event.name),
                                            .time_ns = *time_ns,
                                            .thread = thread,
                                            .track = imported::track_of(thread, "thread"),
                                            .writer = 1},
                                  .duration_ns = microseconds_as_ns(event.duration),
                                  .id = id,
                                  .id_scope = event.scope,
                                  .is_id_local = event.is_id_local,
                                  .has_name = !event.name.empty()};
  if (phased.phase == 'C') return add_counters(event, phased.draft);
  if (add_profile(event, phased.draft, id)) return;
  if (simdjson::dom::object arguments; event.arguments.get(arguments) == simdjson::SUCCESS) {
    for (const auto [key, value] : arguments) add_value(key, value, fields_);
  }
  imported::add_phased_event(importer_, phased, fields_);
}

}  // namespace weft::chrome_json
