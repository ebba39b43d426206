#pragma once

#include <unordered_map>

#include "formats/chrome_json/values.hpp"
#include "formats/imported/importer.hpp"

namespace weft::chrome_json {

/// Turns V8's profiles into samples. A profile is a tree of calls, and for each sample a node of that and the
/// time since the previous one. It comes whole, or as a start and then chunks.
class CpuProfiles {
 public:
  explicit CpuProfiles(imported::Importer& importer) : importer_(importer) {}

  void add_whole(imported::ThreadNumber thread, Found profile);
  /// `data` is the event's `args.data`, and `id` is unique in its process.
  void start(imported::ThreadNumber thread, const std::string& id, Found data, int64_t time_ns);
  void add_chunk(imported::ThreadNumber thread, const std::string& id, Found data);
  void finish();

 private:
  struct Node {
    std::optional<uint64_t> frame;  ///< Empty for the root.
    std::optional<int64_t> parent;
    bool is_idle = false;
  };
  struct Profile {
    imported::ThreadNumber thread = 0;
    bool has_started = false;
    std::unordered_map<int64_t, Node> nodes;
    int64_t time_ns = 0;
    /// The latest sample's. It stands for the time until the next one, so it waits for that.
    std::optional<int64_t> waiting_node;
    int64_t period_ns = 0;
    /// Another thread writes the chunks, so a file can have them before the start.
    std::vector<std::string> early_chunks;
  };

  Profile& profile_of(imported::ThreadNumber thread, const std::string& id);
  void add_nodes(Profile& profile, Found nodes);
  void add_samples(Profile& profile, Found tree, Found time_deltas);
  void add_waiting_sample(Profile& profile);

  imported::Importer& importer_;
  imported::Fields fields_;
  std::map<std::pair<std::optional<int64_t>, std::string>, Profile> profiles_;
  std::vector<uint64_t> stack_;
};

}  // namespace weft::chrome_json
