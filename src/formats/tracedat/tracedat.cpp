#include "formats/tracedat/tracedat.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/id_map.hpp"
#include "base/text.hpp"
#include "formats/ftrace/clocks.hpp"
#include "formats/known_events/known_events.hpp"
#include "formats/side_files/side_files.hpp"
#include "formats/tracedat/cpu_stream.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

/// The reader's name for one of ftrace's clocks.
std::string clock_base(const std::string& name) {
  if (name == "mono") return "monotonic";
  if (name == "mono_raw") return "monotonic_raw";
  return name.empty() ? "local" : name;
}

class DatTrace final : public model::Trace {
 public:
  explicit DatTrace(const std::string& path) : shared_(path) {
    Contents& contents = shared_.contents;
    try {
      contents = read_contents(file());
    } catch (const Damage& damage) {
      refuse(damage);
    }
    note_cut_data();
    const bool has_data =
        std::ranges::any_of(contents.buffers, [](const Buffer& buffer) { return !buffer.cpus.empty(); });
    if (!has_data && contents.has_latency_text) {
      throw Error(ENOTSUP, fmt::format("cannot read '{}'", path),
                  "it holds a latency tracer's text, not events", "print it with 'trace-cmd report'");
    }
    if (!contents.damage.empty() && (!has_data || contents.formats.empty())) refuse(contents.damage[0]);

    tables_ = std::make_shared<ftrace::KernelTables>(
        contents.page.machine, [this] { return load_text(shared_.contents.kallsyms); },
        [this] { return load_text(shared_.contents.printk_formats); });
    const auto notes = contents.notes ? std::span(contents.notes->events) : std::span<EventNote>();
    shared_.schema = build_schema(std::exchange(contents.formats, {}), notes, tables_, *this);
    read_thread_names();
    add_streams();
    describe();
    for (const Damage& damage : contents.damage) warnings.push_back(file().warning(damage));
    info.complete = contents.damage.empty();
    has_fixed_threads = !contents.notes;
    has_ftrace_pages = true;
    known_events::declare(*this);
  }

  // Destroy the streams first, since they use shared_.
  ~DatTrace() override { streams.clear(); }

  std::string_view thread_name(int64_t tid, int64_t time_ns) const override {
    if (const ThreadNote* const note = thread_at(tid, time_ns)) return note->name;
    const std::string_view* const name = thread_names_.find(tid);
    return name != nullptr ? *name : std::string_view();
  }

  std::optional<int64_t> process_of(int64_t tid, int64_t time_ns) const override {
    const ThreadNote* const note = thread_at(tid, time_ns);
    return note != nullptr ? note->pid : std::nullopt;
  }

  std::string_view kernel_symbol(uint64_t address) const override {
    const auto* const symbol = tables_->symbols().find(address);
    return symbol != nullptr ? symbol->name : std::string_view();
  }

  std::unique_ptr<model::CodeSource> open_code() const override {
    const std::optional<Notes>& notes = shared_.contents.notes;
    return notes ? side_files::open_stored(notes->side_files) : nullptr;
  }

 private:
  const File& file() const { return shared_.storage.file; }

  const ThreadNote* thread_at(int64_t tid, int64_t time_ns) const {
    if (!shared_.contents.notes) return nullptr;
    const auto found = shared_.contents.notes->threads.find(tid);
    if (found == shared_.contents.notes->threads.end() || found->second.empty()) return nullptr;
    const auto after = std::ranges::upper_bound(found->second, time_ns, {}, &ThreadNote::since_ns);
    return &*(after == found->second.begin() ? after : after - 1);
  }

  [[noreturn]] void refuse(const Damage& damage) const {
    throw Error(EBADMSG, fmt::format("cannot read any event from '{}'", file().path()),
                fmt::format("at offset {}: {}", damage.offset, damage.message),
                "copy the file again, or record it anew");
  }

  void note_cut_data() {
    for (Buffer& buffer : shared_.contents.buffers) {
      for (const auto& [cpu, extent] : buffer.cpus) {
        // The size of compressed data may or may not take in its count of chunks.
        const uint64_t size =
            extent.size - std::min<uint64_t>(extent.size, extent.is_compressed ? sizeof(uint32_t) : 0);
        if (extent.offset <= file().size() && size <= file().size() - extent.offset) continue;
        shared_.contents.note(
            {file().size(), fmt::format("the file ends before the data of CPU {} does", cpu)});
      }
      std::erase_if(buffer.cpus, [&](const CpuData& data) { return data.extent.offset >= file().size(); });
    }
  }

  /// Without the text, addresses are shown as numbers.
  std::string load_text(Extent extent) const {
    try {
      Cursor cursor =
          open_extent(file(), shared_.contents.page.machine, shared_.contents.compression, extent, "a table");
      return cursor.bytes(cursor.u32());
    } catch (const Damage&) {
      return {};
    }
  }

  void read_thread_names() {
    thread_names_[0] = "<idle>";
    for (std::string_view rest = shared_.contents.command_lines; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      const std::optional<uint64_t> tid = leading_number(take_until(line, ' '));
      if (!tid || *tid > max_thread_id) continue;
      if (const auto id = static_cast<int64_t>(*tid); thread_names_.find(id) == nullptr)
        thread_names_[id] = line;
    }
  }

  void add_streams() {
    has_independent_streams = true;
    stored_bytes = file().size();
    size_t count = 0;
    for (const Buffer& buffer : shared_.contents.buffers) count += buffer.cpus.size();
    for (const Buffer& buffer : shared_.contents.buffers) {
      for (const CpuData& data : buffer.cpus) {
        // Each stream holds five blocks. Uncompressed blocks are small, to stay in the CPU's cache.
        // Compressed ones are larger, so that handing one to the second thread pays off.
        const size_t block_bytes =
            std::min<size_t>(data.extent.is_compressed ? 256 * 1024 : 32 * 1024, 4 * mebibyte / count);
        streams.push_back(std::make_unique<CpuStream>(*this, shared_, buffer, data, block_bytes));
      }
    }
  }

  void describe() {
    const Contents& contents = shared_.contents;
    info.path = file().path();
    info.format = fmt::format("trace.dat {}", contents.version);
    const Buffer* first = nullptr;
    const auto base_of = [&](const Buffer& buffer) {
      return clock_base(buffer.clock.empty() ? contents.clock : buffer.clock);
    };
    for (const Buffer& buffer : contents.buffers) {
      if (buffer.cpus.empty()) continue;
      if (first == nullptr) first = &buffer;
      if (base_of(buffer) == base_of(*first)) continue;
      warnings.push_back({info.path,
                          {},
                          fmt::format("the instance '{}' has the clock '{}' and another has '{}', so their "
                                      "events may be out of order",
                                      buffer.name, base_of(buffer), base_of(*first))});
    }
    if (contents.is_of_earlier_boot) {
      warnings.push_back({info.path,
                          {},
                          "it has events of an earlier boot and the symbols of a later one, so functions may "
                          "be misnamed; 'weft report --raw' gives the addresses"});
    }
    info.clock = {.base = first != nullptr ? base_of(*first) : clock_base(contents.clock),
                  .origin_ns = contents.time.offset_ns(),
                  .counts_from_epoch = contents.has_date};

    if (contents.notes) {
      info.clock.base = contents.notes->clock.base;
      info.clock.identity = contents.notes->clock.identity;
      info.environment = contents.notes->environment;
      return;
    }
    if (ftrace::counts_ticks(info.clock.base) && !contents.time.scales_ticks())
      warnings.push_back({info.path, {}, std::string(ftrace::warning_of_ticks)});
    info.environment.emplace_back("tracer_name", "trace-cmd");
    const auto add = [&](const char* name, std::string_view value) {
      if (!value.empty()) info.environment.emplace_back(name, value);
    };
    add("tracer_version", contents.recorder_version);
    std::string_view uname = contents.uname;
    for (const char* name : {"sysname", "hostname", "kernel_release", "machine"})
      add(name, take_until(uname, ' '));
  }

  static constexpr uint64_t max_thread_id = uint64_t{1} << 22;

  SharedState shared_;
  std::shared_ptr<const ftrace::KernelTables> tables_;
  IdMap<std::string_view> thread_names_;
};

}  // namespace

bool has_signature(const std::string& path) {
  char start[signature.size()];
  const size_t size = File(path).read(0, start, sizeof start);
  return size > 0 && signature.starts_with({start, size});
}

std::unique_ptr<model::Trace> open(const std::string& path) { return std::make_unique<DatTrace>(path); }

}  // namespace weft::tracedat
