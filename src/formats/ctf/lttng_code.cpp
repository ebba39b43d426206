#include "formats/ctf/lttng_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "formats/ftrace/kallsyms_file.hpp"
#include "model/types.hpp"

namespace weft::ctf {
namespace {

enum class DumpEvent : uint8_t { none, start, listed_file, loaded_file, build_id };

DumpEvent dump_event_of(const EventType& type) {
  constexpr std::pair<std::string_view, DumpEvent> known[] = {
      {"lttng_ust_statedump:start", DumpEvent::start},
      {"lttng_ust_statedump:bin_info", DumpEvent::listed_file},
      {"lttng_ust_lib:load", DumpEvent::loaded_file},
      {"lttng_ust_dl:dlopen", DumpEvent::loaded_file},
      {"lttng_ust_dl:dlmopen", DumpEvent::loaded_file},
      {"lttng_ust_statedump:build_id", DumpEvent::build_id},
      {"lttng_ust_lib:build_id", DumpEvent::build_id},
      {"lttng_ust_dl:build_id", DumpEvent::build_id}};
  const auto* const found =
      std::ranges::find(known, type.name, &std::pair<std::string_view, DumpEvent>::first);
  return found != std::end(known) ? found->second : DumpEvent::none;
}

/// What one of those events says.
struct DumpEntry {
  DumpEvent kind;
  model::Mapping mapping;
};

DumpEntry entry_of(const Event& event) {
  const auto number = [&](std::string_view name, uint64_t absent = 0) {
    const Value value = event.value(name);
    return value.is_integer() ? value.bits() : absent;
  };
  model::Mapping mapping = {.since_ns = static_cast<uint64_t>(event.time_ns()),
                            .pid = static_cast<uint64_t>(event.pid().value_or(0)),
                            .begin = number("baddr")};
  mapping.end = mapping.begin + number("memsz");
  mapping.bias = number("is_pic", 1) != 0 ? mapping.begin : 0;
  if (const Value path = event.value("path"); path.kind() == Kind::string)
    mapping.path = path.text().starts_with("[linux-") ? "[vdso]" : path.text();
  const Value build_id = event.value("build_id");
  constexpr size_t longest_id = 64;
  for (size_t index = 0; index < std::min(build_id.size(), longest_id); ++index)
    mapping.identity += fmt::format("{:02x}", build_id[index].bits() & 0xff);
  return {dump_event_of(event.type()), std::move(mapping)};
}

/// In order of time. A thread can move to another CPU, and so to another stream, in the middle of a dump.
std::vector<DumpEntry> read_dump(model::Trace& trace) {
  std::vector<uint8_t> wanted;
  for (EventType& type : trace.event_types) {
    type.index = static_cast<uint32_t>(wanted.size());
    wanted.push_back(dump_event_of(type) != DumpEvent::none ? 1 : 0);
  }
  std::vector<DumpEntry> entries;
  model::Batch batch;
  for (const std::unique_ptr<model::Stream>& stream : trace.streams) {
    stream->start({.wanted = wanted});
    for (bool has_more = true; has_more; batch.clear()) {
      has_more = stream->read(batch);
      for (const model::Record& record : batch.records) {
        // Without the context `vpid`, nothing says whose mapping it is.
        if (const Event event(record, stream.get());
            record.type != nullptr && wanted[record.type->index] != 0 && event.pid())
          entries.push_back(entry_of(event));
      }
    }
  }
  std::ranges::sort(entries, {},
                    [](const DumpEntry& entry) { return std::pair(entry.mapping.since_ns, entry.kind); });
  return entries;
}

class LttngCode final : public model::CodeSource {
 public:
  explicit LttngCode(std::function<std::unique_ptr<model::Trace>()> open_again)
      : open_again_(std::move(open_again)) {}

  void search_in(const std::vector<std::string>& folders) override { folders_ = folders; }

  std::vector<std::string> read_kernel_symbols() override {
    for (const std::string& folder : std::exchange(folders_, {})) {
      if (std::string table = ftrace::users_kallsyms(folder); !table.empty()) return {std::move(table)};
    }
    return {};
  }

  std::vector<model::Mapping> read_mappings() override {
    std::vector<model::Mapping> mappings;
    if (!open_again_) return mappings;
    std::map<uint64_t, uint64_t> start_ns_by_pid;
    std::map<std::pair<uint64_t, uint64_t>, size_t> latest_by_pid_and_address;
    for (auto& [kind, mapping] : read_dump(*std::exchange(open_again_, nullptr)())) {
      const std::pair key(mapping.pid, mapping.begin);
      const auto latest = latest_by_pid_and_address.find(key);
      const bool has_latest = latest != latest_by_pid_and_address.end();
      if (kind == DumpEvent::start) {
        start_ns_by_pid[mapping.pid] = mapping.since_ns;
      } else if (kind == DumpEvent::build_id) {
        if (has_latest && mappings[latest->second].identity.empty())
          mappings[latest->second].identity = mapping.identity;
      } else if (mapping.end > mapping.begin) {
        // What a dump lists was there when it started.
        const auto start = start_ns_by_pid.find(mapping.pid);
        if (kind == DumpEvent::listed_file && start != start_ns_by_pid.end())
          mapping.since_ns = start->second;
        latest_by_pid_and_address[key] = mappings.size();
        mappings.push_back(std::move(mapping));
      }
    }
    return mappings;
  }

 private:
  std::function<std::unique_ptr<model::Trace>()> open_again_;
  std::vector<std::string> folders_;
};

}  // namespace

bool has_state_dump(const std::deque<EventType>& types) {
  return std::ranges::count(types, DumpEvent::listed_file, dump_event_of) != 0;
}

void use_ip_as_stack(EventType& type) {
  const auto ip = std::ranges::find(type.context, "ip", &Field::name);
  // The tracer's own events are hit in its own code.
  const bool is_tracers =
      type.name.starts_with("lttng_ust_statedump:") || dump_event_of(type) != DumpEvent::none;
  if (is_tracers || type.roles.user_stack.type || ip == type.context.end() ||
      ip->type->kind != Kind::unsigned_integer ||
      (ip->place.how != model::Place::plain_integer && ip->place.how != model::Place::fixed))
    return;
  type.roles.user_stack =
      model::fixed_field("callstack_user", model::array_type(ip->type, 1), ip->place.offset, ip->place.size);
}

std::unique_ptr<model::CodeSource> open_lttng_code(
    std::function<std::unique_ptr<model::Trace>()> open_again) {
  return std::make_unique<LttngCode>(std::move(open_again));
}

}  // namespace weft::ctf
