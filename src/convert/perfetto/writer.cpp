#include "analysis/requests/request_callers.hpp"
#include "base/units.hpp"
#include "convert/perfetto/annotations.hpp"
#include "convert/perfetto/calls.hpp"
#include "convert/perfetto/scheduler.hpp"
#include "convert/perfetto/slices.hpp"
#include "convert/perfetto/stacks.hpp"
#include "convert/sources.hpp"
#include "model/encoding.hpp"
#include "spans/request_names.hpp"

namespace weft::convert::perfetto {
namespace {

class PerfettoWriter final : public Writer {
 public:
  explicit PerfettoWriter(const Job& job) : job_(job), plans_(job.reader.event_types().size()) {
    describe_system();
  }

  FirstPass first_pass() override {
    FirstPass pass = slices_.first_pass();
    std::set<std::string> request_events = analysis::RequestLog::event_names(job_.reader);
    if (request_events.empty()) return pass;
    pass.events.merge(request_events);
    pass.see = [this, see_scope = pass.see](const Event& event) {
      model::meaning_of(event.type()).is_of_request() ? callers_.see(event) : void(see_scope(event));
    };
    return pass;
  }

  void add(const Event& event) override {
    std::optional<Plan>& plan = plans_[event.type().index];
    if (!plan) [[unlikely]]
      start_plan(event.type(), plan);
    ++plan->count;
    if (plan->is_stack_record) return;
    const bool has_stack = event.user_stack().size() != 0 || event.kernel_stack().size() != 0;
    const uint64_t stack = has_stack ? stacks_.intern(event) : 0;
    // Perfetto's own form of an event has no place for a stack or a context, so an event with either is also
    // written as an instant.
    if (plan->scheduling && scheduler_.add(event, *plan->scheduling) && stack == 0 && !plan->has_contexts)
      return;

    const Tracks::Thread& thread = tracks_.thread_of(event);
    if (plan->is_sample && stack != 0) add_sample(event, thread, stack);
    if (plan->counter != nullptr && add_counter(event, *plan, thread) && stack == 0) return;

    TrackEvent::Type type = TrackEvent::instant;
    uint64_t name = plan->name;
    std::pair<uint64_t, int64_t> place = {thread.track, event.time_ns()};
    if (slices_.tracker().begins(event.type())) {
      type = TrackEvent::slice_begin;
      place.first = slices_.begin(event, thread);
      if (const std::string* const own_name = slices_.name_from_field())
        name = sequence_.intern(InternedData::event_names, *own_name);
      if (plan->request_name != nullptr) name = name_request(event, *plan);
    } else if (slices_.tracker().ends(event.type())) {
      const auto end = slices_.end(event);
      if (end) type = TrackEvent::slice_end;
      place = end.value_or(place);
      unpaired_count_ += end ? 0 : 1;
    } else if (slices_.tracker().resumes(event.type())) {
      slices_.resume(event);
    } else if (model::role_of(event.type()) == model::Role::detail) {
      place.first = tracks_.named(Tracks::top, "Detail kept");
    }
    sequence_.add_event(type, place.first, place.second, [&](Message& message) {
      if (type != TrackEvent::slice_end)
        message.add_numbers({{TrackEvent::category_iids, plan->category}, {TrackEvent::name_iid, name}});
      plan->annotations.add(event, message);
      if (plan->request_name != nullptr) add_flows(event, message);
      if (stack != 0) message.add_number(TrackEvent::callstack_iid, stack);
    });
  }

  void add(const Loss& loss) override {
    scheduler_.add(loss);
    slices_.lose(loss);
    const std::pair<const char*, std::optional<int64_t>> facts[] = {
        {"lost", loss.events},
        {"lost_packets", loss.packets},
        {"duration_ns", loss.end_ns - loss.begin_ns},
        {"cpu", loss.cpu},
        {"pid", loss.pid},
        {"tid", loss.tid}};
    std::vector<std::pair<uint64_t, uint64_t>> annotations;
    for (const auto& [name, value] : facts) {
      if (value)
        annotations.emplace_back(sequence_.intern(InternedData::debug_annotation_names, name), *value);
    }
    const uint64_t track = tracks_.named(Tracks::top, "Lost events");
    const uint64_t name = sequence_.intern(InternedData::event_names, "lost events");
    sequence_.add_event(TrackEvent::instant, track, loss.begin_ns, [&](Message& message) {
      message.add_number(TrackEvent::name_iid, name);
      for (const auto& [key, value] : annotations) add_annotation(message, key, value);
    });
  }

  std::string finish() override {
    scheduler_.finish();
    const uint64_t calls = add_calls(job_, sequence_, tracks_);
    sequence_.flush();
    omit_overwritten(job_);
    omit_unkept(job_);
    job_.omissions.count("span", "their beginning is not in the trace, so their end is an instant") +=
        unpaired_count_;
    uint64_t events = 0;
    for (const EventType* type : job_.reader.event_types()) {
      const uint64_t count = plans_[type->index] ? plans_[type->index]->count : 0;
      events += count;
      if (!type->has_time)
        job_.omissions.count("event", "no time is known, so they are at the time 0") += count;
      if (is_stack_record(*type))
        job_.omissions.count("stack record",
                             "they are the stacks of the events before them, and no events") += count;
    }
    return calls == 0 ? "" : format_count_of(events, "event") + " and " + format_count_of(calls, "call");
  }

 private:
  struct Plan {
    Annotations annotations;
    uint64_t name = 0;
    uint64_t category = 0;
    std::optional<Scheduler::Plan> scheduling;
    const Field* counter = nullptr;
    const Field* request_name = nullptr;  ///< Of the beginning of a request.
    bool has_contexts = false;
    bool is_sample = false;
    bool is_stack_record = false;
    uint64_t count = 0;
  };

  /// The meaning of a switch's `prev_state` depends on the kernel's version.
  void describe_system() {
    const Environment environment = merged_environment(job_.reader);
    if (environment_entry(environment, "kernel_release").empty()) return;
    sequence_.add_packet(TracePacket::system_info, {}, [&](Message& system) {
      Message names(system, SystemInfo::utsname);
      names.add_text(Utsname::sysname, "Linux");
      names.add_text(Utsname::release, environment_entry(environment, "kernel_release"));
      if (const std::string_view machine = environment_entry(environment, "machine"); !machine.empty())
        names.add_text(Utsname::machine, machine);
    });
  }

  [[gnu::noinline]] void start_plan(const EventType& type, std::optional<Plan>& plan) {
    const analysis::SpanTracker& spans = slices_.tracker();
    const model::Meaning& meaning = model::meaning_of(type);
    const auto is_further = [&](const Field& context) {
      return !is_stack(type, context) && !holds_flags(context);
    };
    plan = {.annotations = Annotations(sequence_, type),
            .name = sequence_.intern(InternedData::event_names,
                                     spans.begins(type) ? spans.names()[spans.kind_of(type)] : type.name),
            .category =
                sequence_.intern(InternedData::event_categories, type.name.substr(0, type.name.find(':'))),
            .scheduling = Scheduler::plan(type),
            .counter = meaning.role == model::Role::counter ? meaning.value : nullptr,
            .request_name = spans.begins(type) ? meaning.request.name : nullptr,
            .has_contexts = std::ranges::any_of(type.context, is_further),
            .is_sample = meaning.role == model::Role::sample,
            .is_stack_record = is_stack_record(type)};
  }

  uint64_t name_request(const Event& event, const Plan& plan) {
    const Value name = event.value(*plan.request_name);
    if (name.kind() != Kind::string || name.text().empty()) return plan.name;
    return sequence_.intern(InternedData::event_names, request_names_[request_names_.number_of(name.text())]);
  }

  /// A flow leads from a request to each that was made for it, and has the id of that one.
  void add_flows(const Event& event, Message& message) const {
    const uint64_t id = analysis::RequestLog::id_of(event);
    if (callers_.caller_of(id)) message.add_fixed(TrackEvent::terminating_flow_ids, id);
    callers_.for_each_served(id, [&](uint64_t served) { message.add_fixed(TrackEvent::flow_ids, served); });
  }

  void add_sample(const Event& event, const Tracks::Thread& thread, uint64_t stack) {
    sequence_.add_packet(TracePacket::perf_sample, event.time_ns(), [&](Message& sample) {
      sample.add_number(PerfSample::cpu, event.cpu().value_or(0));
      sample.add_number(PerfSample::pid, static_cast<uint32_t>(thread.pid));
      sample.add_number(PerfSample::tid, static_cast<uint32_t>(event.tid().value_or(0)));
      sample.add_number(PerfSample::callstack_iid, stack);
    });
  }

  /// False if the event lacks its value.
  bool add_counter(const Event& event, const Plan& plan, const Tracks::Thread& thread) {
    const Value value = event.value(*plan.counter);
    if (!value.has_value()) return false;
    const uint64_t track = tracks_.named(thread.process_track, event.name(), true);
    sequence_.add_event(TrackEvent::counter, track, event.time_ns(), [&](Message& message) {
      if (value.kind() == Kind::real || (value.kind() == Kind::unsigned_integer && value.bits() > INT64_MAX))
        return message.add_double(TrackEvent::double_counter_value, value.as<double>());
      message.add_number(TrackEvent::counter_value, value.bits());
    });
    return true;
  }

  const Job& job_;
  Sequence sequence_{job_};
  Tracks tracks_{job_.reader, sequence_};
  Stacks stacks_{sequence_, job_.symbolizer};
  Slices slices_{job_, sequence_, tracks_};
  Scheduler scheduler_{job_, sequence_};
  analysis::RequestCallers callers_;
  spans::RequestNames request_names_;
  std::vector<std::optional<Plan>> plans_;
  uint64_t unpaired_count_ = 0;
};

}  // namespace
}  // namespace weft::convert::perfetto

std::unique_ptr<weft::convert::Writer> weft::convert::make_perfetto_writer(const Job& job) {
  return std::make_unique<perfetto::PerfettoWriter>(job);
}
