#include "formats/perfetto/tracks.hpp"

#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {

imported::ThreadNumber Tracks::describe_thread(std::string_view thread_descriptor) {
  const imported::ThreadNumber thread = importer_.threads.of_program(
      find_field(thread_descriptor, 1).int32(), find_field(thread_descriptor, 2).int64());
  if (const std::string_view name = find_field(thread_descriptor, 5).bytes; !name.empty())
    importer_.threads[thread].name = name;
  return thread;
}

imported::ThreadNumber Tracks::describe_process(std::string_view process_descriptor) {
  const imported::ThreadNumber process =
      importer_.threads.of_program(find_field(process_descriptor, 1).int32(), {});
  if (const std::string_view name = find_field(process_descriptor, 6).bytes; !name.empty())
    importer_.threads[process].name = name;
  return process;
}

void Tracks::describe(std::string_view descriptor) {
  constexpr size_t max_tracks = size_t{1} << 20;
  if (tracks_.size() == max_tracks) return importer_.skip("descriptions of tracks beyond the first million");
  Track& track = tracks_[find_field(descriptor, 1).int64()];
  for (const WireField& field : Message(descriptor)) {
    switch (field.number) {
      case 2:   // name
      case 10:  // static_name
      case 13:  // atrace_name
        track.name = field.bytes;
        break;
      case 3:  // process
        if (const imported::ThreadNumber process = describe_process(field.bytes); !track.is_thread)
          track.thread = process;
        break;
      case 4:  // thread
        track.thread = describe_thread(field.bytes);
        track.is_thread = true;
        break;
      case 5:  // parent_uuid
        track.parent = field.value;
        break;
      case 8:  // counter
        if (const int64_t multiplier = find_field(field.bytes, 4).int64(); multiplier != 0)
          track.multiplier = multiplier;
        track.is_incremental = find_field(field.bytes, 5).value != 0;
        break;
      default:
        break;
    }
  }
}

void Tracks::inherit_threads() {
  constexpr int max_depth = 32;
  for (auto& [uuid, track] : tracks_) {
    const Track* above = &track;
    for (int depth = 0; above->thread == 0 && above->parent != 0 && depth < max_depth; ++depth)
      above = &find(above->parent);
    track.thread = above->thread;
  }
}

const Track& Tracks::find(uint64_t uuid) const {
  static const Track undescribed;
  const Track* const found = tracks_.find(static_cast<int64_t>(uuid));
  return found != nullptr ? *found : undescribed;
}

}  // namespace weft::perfetto
