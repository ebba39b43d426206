#include "capture/probes/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "capture/probes/x86/registers.hpp"

namespace weft::capture {
namespace {

using symbols::Parameter;

/// Each probe has a constant argument, its tag, that identifies it: its site's index times this, plus its
/// pass.
constexpr uint64_t tags_per_site = 256;

bool can_give_event(const Action& action) {
  constexpr Action::Kind silent[] = {Action::tail_entry, Action::tail_jump, Action::loop_jump,
                                     Action::call_site};
  return std::ranges::count(silent, action.kind) == 0;
}

ctf_writer::FieldLayout field_for(const Parameter& value) {
  using ctf_writer::Number;
  if (value.kind == Parameter::Kind::text || value.kind == Parameter::Kind::counted_text)
    return {value.name, ctf_writer::Shape::string};
  const Number number = value.kind == Parameter::Kind::signed_integer ? Number::signed_integer
                        : value.kind == Parameter::Kind::pointer      ? Number::hexadecimal
                                                                      : Number::unsigned_integer;
  return {.name = value.name, .number = number, .size = static_cast<uint8_t>(value.size)};
}

}  // namespace

ProbeDecoder::ProbeDecoder(ProbePlan plan) : plan_(std::move(plan)) {
  for (auto& [place, planned] : plan_.sites) {
    // Of the calls that end together, the innermost comes first.
    std::ranges::sort(planned.actions, {}, [](const Action& action) {
      return std::tuple(action.kind, action.depth, action.subject);
    });
    Site& site = sites_.emplace_back(Site{&planned, FetchList(planned)});
    for (const Action& action : planned.actions) site.steps.push_back(prepare(action, site.fetches));
  }
}

ProbeDecoder::Step ProbeDecoder::prepare(const Action& action, FetchList& fetches) const {
  Step step = {.action = action, .event = action.subject};
  if (action.kind != Action::instant) {
    const ProbedFunction& function = plan_.functions[action.subject];
    step.event = action.kind == Action::begin             ? function.begin
                 : action.kind == Action::unfollowed_jump ? function.tail_call
                                                          : function.end;
    step.stack_pointer = fetches.add(x86::stack_pointer);
    if (function.is_tracked) step.return_address = fetches.add(x86::return_address);
    if (function.runs_in_goroutines) {
      const std::optional<uint64_t>& id_offset = function.goroutine_id_offset;
      step.goroutine =
          fetches.add(id_offset ? x86::in_goroutine(static_cast<int64_t>(*id_offset)) : x86::goroutine);
      step.stack_bottom = fetches.add(x86::in_goroutine(0));
      step.stack_top = fetches.add(x86::in_goroutine(sizeof(uint64_t)));
    }
    if (action.condition) {
      step.flags = fetches.add(x86::flags);
      step.loop_count = fetches.add(x86::loop_count);
    }
    step.pointer = fetches.add(action.pointer);
  }
  if (!can_give_event(action)) return step;
  for (const Parameter& value : plan_.events[step.event].values) step.values.push_back(fetches.add(value));
  return step;
}

std::vector<PerfEvent> ProbeDecoder::define(ProbeDefinitions& definitions) {
  // Each event needs a descriptor for each thread and CPU, and the kernel is slow to remove it.
  std::map<std::tuple<ProbeType, bool, std::string>, std::vector<size_t>> groups;
  for (size_t index = 0; index < sites_.size(); ++index) {
    const ProbeSite& site = *sites_[index].plan;
    groups[{site.type, std::ranges::none_of(site.actions, can_give_event), sites_[index].fetches.types()}]
        .push_back(index);
  }
  std::vector<PerfEvent> events;
  for (const auto& [key, members] : groups) {
    std::vector<ProbeDefinitions::Probe> probes;
    for (const size_t index : members) {
      const auto& [site, fetches, steps] = sites_[index];
      const std::string semaphore =
          site->semaphore_offset ? fmt::format("(0x{:x})", *site->semaphore_offset) : "";
      for (size_t pass = 0; pass < fetches.pass_count(); ++pass) {
        probes.push_back({fmt::format("{}{} tag=\\{}:u32{}", site->place, semaphore,
                                      index * tags_per_site + pass, fetches.arguments(pass)),
                          site->what});
      }
    }
    const auto& [type, is_silent, types] = key;
    KernelEvent defined = definitions.define(type, probes);
    ftrace::EventFormat& format = defined.format;
    const ftrace::Field* const tag = format.find("tag");
    if (tag == nullptr ||
        !std::ranges::all_of(members, [&](size_t index) { return sites_[index].fetches.bind(format); }))
      throw Error(EIO, fmt::format("cannot put a probe on {}", probes[0].what),
                  "the kernel left out an argument");
    const PerfEvent::Probes about = {this, *tag, type == ProbeType::uprobe, is_silent};
    format.system = "probe";
    format.name = probes[0].what;
    format.fields.clear();
    events.push_back({.selected = {std::move(defined)}, .has_message = false, .probes = about});
  }
  return events;
}

ctf_writer::EventLayout ProbeDecoder::layout(size_t index) const {
  const ProbeEvent& event = plan_.events[index / context_count];
  const size_t context = index % context_count;
  ctf_writer::EventLayout layout = {.name = event.name, .role = event.role};
  if (context != no_call)
    layout.context.push_back({.name = "call_frame", .number = ctf_writer::Number::hexadecimal});
  if (context == call_in_goroutine) layout.context.push_back({.name = "goroutine"});
  for (const Parameter& value : event.values) layout.fields.push_back(field_for(value));
  if (event.is_tail_call)
    layout.fields.push_back({.name = "tail_call", .number = ctf_writer::Number::boolean, .size = 1});
  return layout;
}

std::vector<size_t> ProbeDecoder::usual_layouts() const {
  std::vector<size_t> layouts(plan_.events.size());
  for (size_t event = 0; event < layouts.size(); ++event) layouts[event] = event * context_count + no_call;
  for (const ProbedFunction& function : plan_.functions) {
    for (const size_t event : {function.begin, function.end, function.tail_call})
      layouts[event] =
          event * context_count + (function.runs_in_goroutines ? call_in_goroutine : call_in_thread);
  }
  return layouts;
}

void ProbeDecoder::decode(const PerfEvent& event, ftrace::Bytes record, const Source& source,
                          const Write& write) {
  const uint64_t tag = event.probes->tag.read_integer(record, {});
  if (tag / tags_per_site >= sites_.size()) return;
  const Site& site = sites_[tag / tags_per_site];
  ProbeHit hit = {record, source.ip - site.plan->address};
  if (site.plan->type != ProbeType::uprobe && !gather_strings(tag, source.cpu, hit)) return;
  for (const Step& step : site.steps) {
    const bool is_instant = step.action.kind == Action::instant;
    const OpenCalls::Key call = is_instant ? OpenCalls::Key{} : call_at(site, step, hit, source.pid);
    size_t count = count_events(site, step, hit, call);
    if (count == 0) continue;
    fields_.clear();
    for (const FetchList::Value& value : step.values) site.fetches.append(value, hit, fields_);
    if (plan_.events[step.event].is_tail_call) fields_.push_back(std::byte{1});
    // The value of `context` is the number of these words that the event has.
    const uint64_t words[] = {call.frame, call.goroutine};
    const Context context = is_instant ? no_call : call.goroutine == 0 ? call_in_thread : call_in_goroutine;
    for (; count > 0; --count)
      write({step.event * context_count + context, std::as_bytes(std::span(words, context)), fields_});
  }
}

/// Collects a kprobe's strings, and returns true once it has them all. The kernel runs the probes at one
/// address from the last that was defined to the first.
bool ProbeDecoder::gather_strings(uint64_t tag, uint32_t cpu, ProbeHit& hit) {
  const FetchList& fetches = sites_[tag / tags_per_site].fetches;
  const size_t pass = tag % tags_per_site;
  StringPasses& passes = passes_by_cpu_[cpu];
  const bool is_expected = pass + 1 == fetches.pass_count() || passes.next_tag == tag;
  passes.next_tag = is_expected && pass != 0 ? std::optional(tag - 1) : std::nullopt;
  if (!is_expected) return false;
  passes.strings.resize(fetches.pass_count());
  passes.strings[pass] = fetches.read_string(hit.record);
  hit.strings = passes.strings;
  return pass == 0;
}

OpenCalls::Key ProbeDecoder::call_at(const Site& site, const Step& step, const ProbeHit& hit,
                                     uint32_t pid) const {
  const auto read = [&](const FetchList::Number& number) { return site.fetches.read(number, hit); };
  const bool is_in_caller =
      step.action.kind == Action::call_site || step.action.kind == Action::call_site_return;
  OpenCalls::Key call = {pid, static_cast<uint32_t>(step.action.subject), 0,
                         read(step.stack_pointer) - (is_in_caller ? x86::return_address_bytes : 0)};
  // Go moves a goroutine's stack, but keeps each frame's distance from its top. The runtime's system stacks
  // never move.
  const uint64_t top = read(step.stack_top);
  if (call.frame < top && call.frame >= read(step.stack_bottom)) call.goroutine = read(step.goroutine);
  if (call.goroutine != 0) call.frame = top - call.frame;
  return call;
}

size_t ProbeDecoder::count_events(const Site& site, const Step& step, const ProbeHit& hit,
                                  const OpenCalls::Key& call) {
  const auto read = [&](const FetchList::Number& number) { return site.fetches.read(number, hit); };
  const Action& action = step.action;
  if (action.kind == Action::instant) return 1;
  if (action.condition && !action.condition->holds(read(step.flags), read(step.loop_count))) return 0;
  const ProbedFunction& function = plan_.functions[action.subject];
  if (!function.is_tracked) return 1;
  const uint64_t return_address = read(step.return_address);
  const auto holds_pointer = [&](const AddressRange& range) {
    return range.holds(read(step.pointer) - hit.load_bias);
  };
  switch (action.kind) {
    case Action::begin:
      return calls_.begin(call, return_address) ? 1 : 0;
    case Action::end:
    case Action::shared_end:
      return calls_.end(call, return_address) || action.kind == Action::end ? 1 : 0;
    case Action::unfollowed_jump:
      if (action.calls_again) return calls_.end(call, return_address) ? 1 : 0;
      return std::ranges::none_of(function.inner_targets, holds_pointer) &&
                     calls_.unfollowed_jump(call, return_address)
                 ? 1
                 : 0;
    case Action::call_site_return:
      return calls_.call_site_return(call);
    case Action::tail_entry:
      calls_.tail_entry(call);
      break;
    case Action::tail_jump:
      calls_.tail_jump(call);
      break;
    case Action::loop_jump:
      calls_.loop_jump(call, return_address);
      break;
    default:
      calls_.call_site(call, read(step.pointer));
  }
  return 0;
}

void ProbeDecoder::lose() {
  calls_.clear();
  passes_by_cpu_.clear();
}

}  // namespace weft::capture
