#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "capture/bpf/records.h"
#include "capture/plan.hpp"

struct bpf_object;
struct bpf_link;

namespace weft::capture {

/// The programs of programs/explain.bpf.c and their maps, in the kernel. Nothing is pinned, so all of it goes
/// with the last descriptor, however the recorder ends. Failures throw BpfRefusal.
class BpfPrograms {
 public:
  /// Loads and attaches the programs that the plan needs. They record nothing until follow_targets has run.
  explicit BpfPrograms(const BpfPlan& plan);

  /// Whether those of sockets.h are among them.
  bool sees_sockets() const { return sees_sockets_; }
  /// Runs a program for every sample of a perf event, until that is closed.
  void attach_to_perf_event(const char* program, const Descriptor& event) const;
  /// The rings can still be read afterwards.
  void detach();

  const settings& fixed_settings() const { return settings_; }
  int event_rings() const { return map("event_rings"); }
  /// A map's descriptor.
  int map(const char* name) const;
  int stack_ring() const { return map("stack_ring"); }

  void set_control(const control& values) const;
  /// The processes that follow_targets is to look for: at most WEFT_WANTED_PROCESSES.
  void set_wanted(std::span<const uint32_t> pids) const;
  /// Runs one of the iterators. `take` gets what it has written so far, and returns how many of those
  /// bytes it has used; it is called until that is 0.
  void iterate(const char* program, const std::function<size_t(std::span<const std::byte>)>& take) const;
  /// The same, for an iterator that writes records of one type.
  template <class Record>
  void iterate_over(const char* program, const std::function<void(const Record&)>& take) const {
    iterate(program, [&](std::span<const std::byte> bytes) {
      const size_t count = bytes.size() / sizeof(Record);
      for (size_t index = 0; index < count; ++index) take(weft::load<Record>(&bytes[index * sizeof(Record)]));
      return count * sizeof(Record);
    });
  }

  /// By CPU.
  std::vector<cpu_state> read_cpus() const;
  /// How often the kernel has skipped a program, because it was running on that CPU already.
  uint64_t count_skipped_runs(const char* program) const;
  /// Whether a mapping may have gone unreported since the last call, as no program ran for it.
  bool take_skipped_mappings();

 private:
  struct Closer {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
  };
  using Link = std::unique_ptr<bpf_link, Closer>;

  void load(const std::vector<const char*>& unwanted);
  Link attach(const char* program) const;

  std::unique_ptr<bpf_object, Closer> object_;
  settings settings_{};
  std::vector<Link> links_;
  bool sees_sockets_ = false;
  bool has_spare_program_ = false;
  uint64_t skip_count_ = 0, spare_skip_count_ = 0;
};

}  // namespace weft::capture
