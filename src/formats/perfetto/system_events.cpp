#include "formats/perfetto/system_events.hpp"

#include "model/environment.hpp"

namespace weft::perfetto {
namespace {

/// By Perfetto's number for them, from 1.
constexpr std::string_view meminfo_names[] = {
    "MemTotal",     "MemFree",    "MemAvailable", "Buffers",       "Cached",       "SwapCached",
    "Active",       "Inactive",   "Active_anon",  "Inactive_anon", "Active_file",  "Inactive_file",
    "Unevictable",  "Mlocked",    "SwapTotal",    "SwapFree",      "Dirty",        "Writeback",
    "AnonPages",    "Mapped",     "Shmem",        "Slab",          "SReclaimable", "SUnreclaim",
    "KernelStack",  "PageTables", "CommitLimit",  "Committed_AS",  "VmallocTotal", "VmallocUsed",
    "VmallocChunk", "CmaTotal",   "CmaFree"};

}  // namespace

void SystemEvents::add_system_info(std::string_view message) {
  model::Environment& environment = importer_.info().environment;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty() && model::environment_entry(environment, name).empty())
      environment.emplace_back(name, value);
  };
  const std::string_view utsname = find_field(message, 1).bytes;
  add("tracer_version", find_field(message, 4).bytes);
  add("sysname", find_field(utsname, 1).bytes);
  add("kernel_release", find_field(utsname, 3).bytes);
  add("machine", find_field(utsname, 4).bytes);
  add("android_build", find_field(message, 2).bytes);
}

void SystemEvents::add_process_tree(std::string_view message) {
  imported::Threads& threads = importer_.threads;
  for (const WireField& entry : Message(message)) {
    const int32_t id = find_field(entry.bytes, 1).int32();
    if (entry.number == 1) {
      threads.set_process(id, id);
      threads[threads.of_program(id, {})].name = find_field(entry.bytes, 3).bytes;
    } else if (entry.number == 2) {
      threads.set_name(id, find_field(entry.bytes, 2).bytes);
      if (const WireField pid = find_field(entry.bytes, 3); pid.number != 0)
        threads.set_process(id, pid.int32());
    }
  }
}

void SystemEvents::add_process_stats(std::string_view message, int64_t time_ns) {
  for (const WireField& process : Message(message)) {
    if (process.number != 1) continue;
    fields_.clear();
    process_stats_.add_fields(process.bytes, no_state_, fields_);
    // A process is listed at every poll, but only with the values that have changed.
    if (fields_.shape().empty()) continue;
    const imported::ThreadNumber thread = importer_.threads.of_program(process_stats_.latest(1).int32(), {});
    importer_.add({process_stats_.name, time_ns, thread}, fields_);
  }
}

void SystemEvents::add_sys_stats(std::string_view message, int64_t time_ns) {
  constexpr uint32_t meminfo = 1, cpu_stat = 3, collection_end = 9;
  for (const WireField& entry : Message(message)) {
    fields_.clear();
    const uint64_t index = entry.number == meminfo ? find_field(entry.bytes, 1).value - 1 : UINT64_MAX;
    if (index < std::size(meminfo_names)) {
      fields_.add_unsigned("value", find_field(entry.bytes, 2).value * 1024);
      importer_.add({.name = importer_.qualify("meminfo", meminfo_names[index]),
                     .time_ns = time_ns,
                     .purpose = Purpose::counter},
                    fields_);
    } else if (entry.number == cpu_stat) {
      cpu_times_.add_fields(entry.bytes, no_state_, fields_);
      importer_.add({cpu_times_.name, time_ns}, fields_);
    } else if (entry.number != collection_end) {
      importer_.skip("system statistics other than memory and CPU times");
    }
  }
}

void SystemEvents::add_gpu_counter_event(std::string_view message, int64_t time_ns) {
  for (const WireField& spec : Message(find_field(message, 1).bytes)) {
    if (spec.number == 1) gpu_counters_[find_field(spec.bytes, 1).value] = find_field(spec.bytes, 2).bytes;
  }
  for (const WireField& counter : Message(message)) {
    if (counter.number != 2) continue;
    const uint64_t id = find_field(counter.bytes, 1).value;
    const WireField whole = find_field(counter.bytes, 2);
    fields_.clear();
    whole.number != 0 ? fields_.add_signed("value", whole.int64())
                      : fields_.add_real("value", find_field(counter.bytes, 3).real());
    const auto known = gpu_counters_.find(id);
    const std::string name = known != gpu_counters_.end() ? known->second : "counter_" + std::to_string(id);
    importer_.add({.name = importer_.qualify("gpu", name), .time_ns = time_ns, .purpose = Purpose::counter},
                  fields_);
  }
}

void SystemEvents::add_android_log(std::string_view message) {
  for (const WireField& event : Message(message)) {
    if (event.number != 1) continue;
    fields_.clear();
    log_.add_fields(event.bytes, no_state_, fields_);
    const std::optional<int64_t> time_ns = clocks_.convert(realtime_clock, log_.latest(5).value);
    if (!time_ns) {
      importer_.skip("log messages with no time on the trace's clock");
      continue;
    }
    importer_.add(
        {log_.name, *time_ns, importer_.threads.of_program(log_.latest(2).int32(), log_.latest(3).int32())},
        fields_);
  }
}

}  // namespace weft::perfetto
