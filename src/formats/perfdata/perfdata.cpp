#include "formats/perfdata/perfdata.hpp"

#include <algorithm>

#include "formats/perfdata/code.hpp"
#include "formats/perfdata/streams.hpp"
#include "model/environment.hpp"
#include "symbols/binary.hpp"

namespace weft::perfdata {
namespace {

/// The reader's name for it. perf's own clock is the one that ftrace calls "local".
std::string clock_name(const Attribute& attribute) {
  switch (attribute.clock.value_or(-1)) {
    case CLOCK_REALTIME:
      return "realtime";
    case CLOCK_MONOTONIC:
      return "monotonic";
    case CLOCK_MONOTONIC_RAW:
      return "monotonic_raw";
    case CLOCK_BOOTTIME:
      return "boot";
    case CLOCK_TAI:
      return "tai";
    default:
      return "local";
  }
}

class PerfTrace final : public model::Trace {
 public:
  explicit PerfTrace(const std::string& path) : recording_(Recording::open(path)) {
    describe(path);
    warnings = recording_->warnings;
    tables_ = std::make_shared<ftrace::KernelTables>(
        recording_->description.kernel, [this] { return find_kernel_symbols(*recording_); },
        [this] { return recording_->description.printk_formats; });
    schema_.emplace(*recording_, tables_, *this);
    streams.push_back(std::make_unique<LossStream>(*this, *recording_));
    streams.push_back(std::make_unique<MergedStream>(*this, *recording_, *schema_));
    for (const std::unique_ptr<model::Stream>& stream : streams) stream->path = path;
    info.complete = std::ranges::none_of(warnings, &Warning::is_damage);
  }

  // Destroy the streams first, since they use the members.
  ~PerfTrace() override { streams.clear(); }

  std::string_view thread_name(int64_t tid, int64_t time_ns) const override {
    return recording_->processes.name_of(tid, time_ns);
  }

  std::string_view kernel_symbol(uint64_t address) const override {
    const auto* const symbol = tables_->symbols().find(address);
    return symbol != nullptr ? symbol->name : std::string_view();
  }

  std::unique_ptr<model::CodeSource> open_code() const override { return perfdata::open_code(*recording_); }

 private:
  void describe(const std::string& path) {
    const Description& description = recording_->description;
    info.path = path;
    info.format = "perf.data";
    if (recording_->has_times) info.clock.base = clock_name(description.attributes.all[0]);
    info.clock.counts_from_epoch = info.clock.base == "realtime";
    const auto add = [&](std::string_view name, const std::string& value) {
      if (!value.empty()) info.environment.emplace_back(name, value);
    };
    add("tracer_name", "perf");
    add("tracer_version", description.perf_version);
    add("tracer_records_skipped", recording_->skipped);
    add("hostname", description.hostname);
    add("kernel_release", description.kernel_release);
    add("machine", description.architecture);
    if (description.epoch_ns && !info.clock.counts_from_epoch)
      add(model::epoch_entry, std::to_string(*description.epoch_ns));
  }

  std::shared_ptr<const Recording> recording_;
  std::shared_ptr<const ftrace::KernelTables> tables_;
  std::optional<Schema> schema_;
};

}  // namespace

bool has_signature(const std::string& path) {
  const std::string start = File(path).section(0, signature.size());
  return start == signature || start == swapped_signature;
}

bool has_usual_name(std::string_view path) {
  const std::string_view name = symbols::base_name(path);
  return (name == "data" || name.ends_with(".data") || name.starts_with("perf.data")) &&
         path.find(".data.old") == std::string_view::npos && !name.ends_with(".old");
}

std::unique_ptr<model::Trace> open(const std::string& path) { return std::make_unique<PerfTrace>(path); }

}  // namespace weft::perfdata
