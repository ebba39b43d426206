#pragma once

#include "formats/chrome_json/cpu_profiles.hpp"

namespace weft::chrome_json {

/// Gives an importer the objects of a file's array of events.
class Events {
 public:
  Events(imported::Importer& importer, CpuProfiles& profiles) : importer_(importer), profiles_(profiles) {}

  void add(simdjson::dom::object object);

 private:
  struct Members;
  struct RecentThread {
    int64_t pid = 0, tid = 0;
    imported::ThreadNumber number = 0;
  };

  std::optional<int64_t> number_of(Found id);
  imported::ThreadNumber thread_of(const Members& event);
  imported::ThreadNumber find_thread(const Members& event);
  void add_metadata(const Members& event);
  void add_counters(const Members& event, imported::Draft draft);
  bool add_profile(const Members& event, const imported::Draft& draft, const std::string& id);

  imported::Importer& importer_;
  CpuProfiles& profiles_;
  imported::Fields fields_;
  imported::TextMap<int64_t> named_ids_;
  std::array<RecentThread, 256> recent_threads_;
};

}  // namespace weft::chrome_json
