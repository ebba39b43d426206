#pragma once

// The same made-up events, recorded whole and with --keep-slower-than. Time is simulated, so hours take no
// time.

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "analysis/explain/explanation.hpp"
#include "capture/keep/tail_sampler.hpp"
#include "formats/ctf_writer/tsdl.hpp"

namespace weft {

constexpr uint64_t us = 1000, ms = 1000 * us, second = 1000 * ms;

/// Sources deliver their events when it drains, one CPU after another, as real ones do.
class MadeUpRecording {
 public:
  static constexpr uint64_t start_ns = 1000 * second;
  using Numbers = std::vector<std::pair<const char*, uint64_t>>;

  explicit MadeUpRecording(std::optional<capture::KeepOptions> keep, uint64_t max_bytes = 0)
      : trace_(Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY)), path,
               ctf_writer::tsdl_preamble(
                   keep ? fmt::format("{} = {};\n", model::threshold_entry, keep->slower_than_ns) : "")),
        sinks_(trace_, max_bytes) {
    trace_.write_side_file("switches", "kernel throughout marks-recorded-threads\n");
    if (keep) tail_sampler.emplace(trace_, sinks_, *keep, start_ns);
  }
  ~MadeUpRecording() { std::filesystem::remove_all(path); }

  /// Every thread is in process 100. The role follows from the name, and from a first field named `key`.
  /// More than eight fields become one array.
  void add(const std::string& source, uint64_t time_ns, uint32_t cpu, uint32_t tid, const std::string& name,
           const Numbers& context, const Numbers& fields) {
    ctf_writer::EventSink*& sink = sinks_by_name_[source];
    if (sink == nullptr) {
      sink = &sinks_.open(source, 0);
      if (tail_sampler) tail_sampler->add(*sink);
    }
    const auto [id, is_new] = ids_.try_emplace(source + name);
    if (is_new) id->second = sink->declare(layout_of(name, context, fields));
    Waiting& event =
        waiting_[{sink, cpu}].emplace_back(Waiting{{tid != 0 ? 100U : 0U, tid, cpu}, time_ns, id->second});
    for (const Numbers* numbers : {&context, &fields}) {
      for (const auto& [field, value] : *numbers) event.values.push_back(value);
    }
  }
  void lose(const std::string& source, const ctf_writer::Loss& loss) {
    sinks_by_name_.at(source)->add_loss(loss);
  }

  void drain(uint64_t now_ns) {
    for (const auto& [place, events] : std::exchange(waiting_, {})) {
      for (const Waiting& event : events) {
        const size_t size = event.values.size() * sizeof(uint64_t);
        std::copy_n(reinterpret_cast<const std::byte*>(event.values.data()), size,
                    place.first->add_event(event.origin, event.time_ns, event.id, size));
      }
    }
    while (tail_sampler && tail_sampler->advance(now_ns - 20 * ms, UINT64_MAX, now_ns)) {
    }
  }
  void finish(uint64_t now_ns) {
    add("checkpoints", now_ns - 1, 0, 0, "weft:checkpoint", {}, {});
    drain(now_ns);
    if (tail_sampler) tail_sampler->finish(now_ns, now_ns);
    sinks_.flush();
    sinks_.complete(trace_);
  }

  Explanation explain(const ExplainOptions& options = {}) const {
    Reader reader = Reader::open(path);
    return analysis::explain_trace(reader, options);
  }
  uint64_t size_bytes() const { return trace_.size_bytes(); }
  uint64_t held_bytes() const {
    uint64_t size = 0;
    for (const auto& [name, sink] : sinks_by_name_) size += sink->held()->size_bytes();
    return size;
  }

  const std::string path = make_folder();

 private:
  struct Waiting {
    ctf_writer::Origin origin;
    uint64_t time_ns;
    ctf_writer::EventId id;
    std::vector<uint64_t> values;
  };

  static std::string make_folder() {
    std::string pattern = testing::TempDir() + "weft-XXXXXX";
    return ::mkdtemp(pattern.data());
  }
  static ctf_writer::EventLayout layout_of(const std::string& name, const Numbers& context,
                                           const Numbers& fields) {
    ctf_writer::EventLayout layout = {.name = name};
    for (const auto& [field, value] : context) layout.context.push_back({field});
    if (fields.size() > 8)
      return {name,
              {},
              {{.name = "words",
                .shape = ctf_writer::Shape::array,
                .count = static_cast<uint32_t>(fields.size())}}};
    for (const auto& [field, value] : fields) layout.fields.push_back({field});
    if (name.ends_with("_begin") || name.ends_with("_end")) {
      const bool is_keyed = !fields.empty() && layout.fields[0].name == "key";
      layout.role = (is_keyed ? "keyed-" : "span-") + name.substr(name.rfind('_') + 1);
    }
    return layout;
  }

  ctf_writer::TraceWriter trace_;
  ctf_writer::SinkGroup sinks_;
  std::map<std::string, ctf_writer::EventSink*> sinks_by_name_;
  std::map<std::string, ctf_writer::EventId> ids_;
  std::map<std::pair<ctf_writer::EventSink*, uint32_t>, std::vector<Waiting>> waiting_;

 public:
  std::optional<capture::TailSampler> tail_sampler;
};

}  // namespace weft
