#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include <weft/reader.hpp>

#include "formats/ctf_writer/event_sink.hpp"

namespace weft {

/// Writes a trace of the events shop:order (id, item) and shop:refund (id), and removes it afterwards.
class Recording {
 public:
  Recording() {
    using namespace ctf_writer;
    order_ = writer_.declare({.name = "shop:order", .fields = {{"id"}, {"item", Shape::string}}});
    refund_ = writer_.declare({.name = "shop:refund", .fields = {{"id"}}, .role = "counter"});
  }
  ~Recording() {
    std::error_code ignored;
    std::filesystem::remove_all(path(), ignored);
  }

  /// Threads are named after their tid, and their pid is that rounded down to a hundred.
  static ctf_writer::Origin origin(uint32_t cpu, uint32_t tid) {
    ctf_writer::Origin result{tid / 100 * 100, tid, cpu};
    result.set_thread_name("thread" + std::to_string(tid));
    return result;
  }
  void order(uint64_t time_ns, uint64_t id, const std::string& item = "tea", uint32_t cpu = 0,
             uint32_t tid = 101) {
    std::byte* const to = sink.add_event(origin(cpu, tid), time_ns, order_, sizeof id + item.size() + 1);
    std::memcpy(store(to, id), item.c_str(), item.size() + 1);
  }
  void refund(uint64_t time_ns, uint64_t id, uint32_t cpu = 0, uint32_t tid = 101) {
    store(sink.add_event(origin(cpu, tid), time_ns, refund_, sizeof id), id);
  }

  const std::string& path() const { return writer_.path(); }
  const std::string& finish() {
    sink.flush();
    writer_.mark_complete();
    return path();
  }
  ctf_writer::TraceWriter& writer() { return writer_; }
  Reader open() { return Reader::open(finish()); }

 private:
  static std::string make_folder() {
    std::string pattern = testing::TempDir() + "weft-XXXXXX";
    return ::mkdtemp(pattern.data());
  }

  ctf_writer::TraceWriter writer_{make_folder()};
  ctf_writer::EventId order_ = 0;
  ctf_writer::EventId refund_ = 0;

 public:
  ctf_writer::EventSink sink{writer_, "user"};
};

using Ids = std::vector<uint64_t>;

inline uint64_t id_of(const Event& event) { return event.get<uint64_t>("id"); }

inline Ids remaining_ids(Reader& reader) {
  Ids ids;
  for (const Event& event : reader) ids.push_back(id_of(event));
  return ids;
}

}  // namespace weft
