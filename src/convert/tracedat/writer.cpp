#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "convert/calls.hpp"
#include "convert/tracedat/stack_records.hpp"
#include "convert/tracedat/thread_history.hpp"
#include "formats/tracedat/limits.hpp"
#include "reader/traces.hpp"

namespace weft::convert {
namespace {

using tracedat_writer::CpuPages;

/// The size of a `long` in the output. Print formats depend on it, so a 32-bit kernel's traces keep theirs.
unsigned long_bytes_for(const Reader& reader) {
  std::vector<bool> is_narrow(reader.traces().size());
  for (const EventType* type : reader.event_types()) {
    const ftrace::MessageSource source = ftrace::message_source_of(*type);
    if (source.format != nullptr && source.tables->machine().long_bytes == 4) is_narrow[type->trace] = true;
  }
  return std::ranges::count(is_narrow, false) == 0 ? 4 : 8;
}

class TracedatWriter final : public Writer {
 public:
  explicit TracedatWriter(const Job& job)
      : job_(job),
        clock_(job.reader),
        long_bytes_(long_bytes_for(job.reader)),
        file_(job.scratch_folder, long_bytes_),
        threads_(job),
        plans_(job.reader.event_types().size()),
        has_stack_records_(job.reader.traces().size()) {}

  /// Finds the traces whose own stack records pass the selection. For the others, weft writes such records.
  FirstPass first_pass() override {
    const auto note = [this](const EventType& type) {
      if (!model::meaning_of(type).is_redundant) has_stack_records_[type.trace] = true;
    };
    FirstPass first_pass = {.see = [note](const Event& event) { note(event.type()); }};
    for (const EventType* type : job_.reader.event_types()) {
      if (!is_stack_record(*type)) continue;
      if (job_.selection.picks_events()) {
        first_pass.events.insert(type->name);
      } else {
        note(*type);
      }
    }
    return first_pass;
  }

  void add(const Event& event) override {
    const std::optional<int64_t> thread = event.tid();
    const bool has_thread = thread.has_value();
    const int64_t tid = thread.value_or(0);
    const auto cpu = static_cast<uint32_t>(event.record().cpu);
    const bool has_cpu = cpu < tracedat::max_cpus;
    Plan& plan = plans_[event.type().index][(has_cpu ? 1 : 0) + (has_thread ? 2 : 0)];
    if (plan.layout == nullptr) [[unlikely]]
      plan = make_plan(event.type(), has_cpu, has_thread);
    ++plan.count;
    if (has_thread) threads_.see(event, tid);

    std::span<const std::byte> bytes(event.record().data, event.record().size);
    if (!plan.layout->is_verbatim() || bytes.size() < common_bytes ||
        bytes.size() > tracedat_writer::max_record_bytes) {
      plan.layout->encode(event, record_);
      bytes = {record_.data(), record_.size()};
    }
    CpuPages& pages = pages_for(event.instance(), has_cpu ? cpu : 0);
    const uint64_t time = clock_.count(event.time_ns());
    std::byte* const record = pages.add_record(time, bytes.size());
    std::memcpy(record, bytes.data(), bytes.size());
    store(record, plan.layout->format.id);
    store(record + thread_offset, static_cast<int32_t>(tid));
    if (plan.stacks[0] != nullptr || plan.stacks[1] != nullptr)
      add_stacks(event, plan, load<uint64_t>(record), time, pages);
  }

  void add(const Loss& loss) override {
    const int32_t number = loss.cpu.value_or(0);
    Cpu& cpu = cpu_at(number < static_cast<int32_t>(tracedat::max_cpus) ? number : 0);
    if (cpu.lost && (*cpu.lost == 0) != !loss.events) omit_loss(job_, {});
    cpu.lost = cpu.lost.value_or(0) + loss.events.value_or(0);
    cpu.loss_ns = loss.end_ns;
    if (!reader::trace_of(job_.reader, loss.trace).has_ftrace_pages)
      ++job_.omissions.count("gap",
                             "only the CPU and the count of lost events are kept, at that CPU's next event");
  }

  std::string finish() override {
    mark_last_losses();
    count_substitutes();
    omit_overwritten(job_);
    omit_instructions(job_);
    describe();
    file_.finish(description_, [this](std::string_view bytes) { job_.write(bytes); });
    return {};
  }

 private:
  struct Plan {
    RecordLayout* layout = nullptr;
    const Field* stacks[2] = {};
    uint64_t count = 0;
  };
  struct Cpu {
    CpuPages* pages = nullptr;  ///< Of the latest instance.
    std::string_view instance;
    std::optional<uint64_t> lost;  ///< Events lost since its last record; 0 if the number is not known.
    int64_t loss_ns = 0;
  };

  uint16_t add_format(ftrace::EventFormat& format) {
    if (next_id_ >= UINT16_MAX) {
      throw Error(EOVERFLOW, fmt::format("cannot add the event '{}' to the trace", format.full_name()),
                  "a trace.dat holds at most 65,534 kinds of event", "convert fewer, with -e");
    }
    description_.formats.push_back(&format);
    format.id = static_cast<uint16_t>(next_id_);
    next_id_ += tracedat_writer::precedes_blktrace(format) ? 2 : 1;
    return format.id;
  }

  [[gnu::noinline]] Plan make_plan(const EventType& type, bool has_cpu, bool has_thread) {
    Plan plan = {&layouts_.emplace_back(job_, type, long_bytes_)};
    tracedat::EventNote& note = plan.layout->note;
    note.id = add_format(plan.layout->format);
    note.has_cpu = has_cpu;
    note.has_thread = has_thread;
    if (note.is_kernel) kernel_texts_.add(*ftrace::message_source_of(type).tables);
    for (const size_t kind : {0, 1}) {
      // The stacks that weft records have flags, and never came from records.
      const model::Meaning& meaning = model::meaning_of(type);
      const bool is_own = meaning.*stack_kinds[kind].flags != nullptr;
      if (is_own || !has_stack_records_[type.trace]) plan.stacks[kind] = stack_field(type, stack_kinds[kind]);
    }
    return plan;
  }

  Cpu& cpu_at(uint32_t number) {
    if (number >= cpus_.size()) cpus_.resize(number + 1);
    return cpus_[number];
  }

  CpuPages& pages_for(std::string_view instance, uint32_t number) {
    Cpu& cpu = cpu_at(number);
    if (cpu.pages == nullptr || cpu.instance != instance) [[unlikely]] {
      cpu.pages = &file_.pages(instance, number);
      cpu.instance = instance;
    }
    if (cpu.lost) [[unlikely]]
      cpu.pages->add_loss(*std::exchange(cpu.lost, std::nullopt));
    return *cpu.pages;
  }

  [[gnu::noinline]] void add_stacks(const Event& event, const Plan& plan, uint64_t common, uint64_t time,
                                    CpuPages& pages) {
    for (const size_t kind : {0, 1}) {
      if (plan.stacks[kind] == nullptr || !event.value(*plan.stacks[kind]).has_value()) continue;
      std::optional<ftrace::EventFormat>& format = stack_formats_[kind];
      if (!format) add_format(format.emplace(stack_format(kind, long_bytes_)));
      if (const ftrace::MessageSource source = ftrace::message_source_of(event.type());
          kind == 0 && source.tables != nullptr)
        kernel_texts_.add(*source.tables);
      record_.clear();
      record_.put(common);
      store(record_.data(), format->id);
      append_stack(job_, event, kind, long_bytes_, record_);
      std::memcpy(pages.add_record(time, record_.size()), record_.data(), record_.size());
    }
  }

  /// trace-cmd shows a loss only in front of a record, so one that nothing follows gets a record of its own.
  void mark_last_losses() {
    for (uint32_t number = 0; number < cpus_.size(); ++number) {
      if (!cpus_[number].lost) continue;
      if (loss_format_.id == 0) {
        loss_format_.print_format = "\"no event follows\"";
        description_.notes.events.push_back({.id = add_format(loss_format_), .is_hidden = true});
      }
      std::byte* const record = pages_for(cpus_[number].instance, number)
                                    .add_record(clock_.count(cpus_[number].loss_ns), common_bytes);
      store(record, uint64_t{0});
      store(record, loss_format_.id);
    }
  }

  void count_substitutes() {
    for (const auto& plans : plans_) {
      for (const Plan& plan : plans) {
        if (plan.layout == nullptr) continue;
        const tracedat::EventNote& note = plan.layout->note;
        const auto count = [&](bool applies, const char* fate) {
          if (applies) job_.omissions.count("event", fate) += plan.count;
        };
        count(!note.has_time, "no time is known, so trace-cmd shows them at the time 0");
        count(!note.has_cpu, "no CPU is known, so trace-cmd shows them on CPU 0");
        count(!note.has_thread, "no thread is known, so trace-cmd shows them as the idle task's");
        count(std::ranges::count(note.fields, true, &tracedat::FieldNote::is_encoded) != 0,
              "ftrace has no type for some of their fields, so tools other than weft see those as text");
      }
    }
  }

  void describe() {
    tracedat::Notes& notes = description_.notes;
    for (const RecordLayout& layout : layouts_) notes.events.push_back(layout.note);
    notes.clock = clock_;
    notes.environment = result_environment(job_);
    notes.environment.insert(notes.environment.begin(), {{"tracer_name", "weft"}, {"weft_layout", "1"}});
    notes.side_files = merged_stack_files(job_.reader);
    job_.omissions.count(
        "code file", "the trace's copy, as of the vDSO, is left out, so only trace-cmd names its frames") +=
        stored_binaries(job_.reader).size();
    std::move(threads_).describe(description_);

    description_.kallsyms = kernel_texts_.kallsyms(job_.omissions);
    if (notes.side_files.contains(side_files::kernel_symbols_file))
      merge_symbols(description_.kallsyms, notes.side_files[side_files::kernel_symbols_file]);
    description_.printk_formats = kernel_texts_.printk_formats();
    description_.clock = tracedat_writer::ftrace_clock(clock_.base);
    description_.offset_ns = clock_.origin_ns;
    description_.is_offset_a_date = clock_.counts_from_epoch;
    const auto fact = [&](std::string_view name) { return environment_entry(notes.environment, name); };
    if (!fact("kernel_release").empty())
      description_.uname =
          fmt::format("Linux {} {} {}", fact("hostname"), fact("kernel_release"), fact("machine"));
  }

  const Job& job_;
  MergedClock clock_;
  unsigned long_bytes_;
  tracedat_writer::FileWriter file_;
  tracedat_writer::Description description_;
  unsigned next_id_ = 1;
  ThreadHistory threads_;
  KernelTexts kernel_texts_;
  std::deque<RecordLayout> layouts_;
  /// By EventType::index, then by whether the CPU and the thread are known.
  std::vector<std::array<Plan, 4>> plans_;
  std::vector<bool> has_stack_records_;  ///< By trace.
  std::optional<ftrace::EventFormat> stack_formats_[2];
  ftrace::EventFormat loss_format_ = blank_format("weft", "lost");
  std::vector<Cpu> cpus_;
  ByteBuffer record_;
};

}  // namespace

std::unique_ptr<Writer> make_tracedat_writer(const Job& job) { return std::make_unique<TracedatWriter>(job); }

}  // namespace weft::convert
