#include "capture/ring/router.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "capture/field_values.hpp"
#include "capture/triggers.hpp"
#include "spans/span.hpp"
#include "wire/definitions.hpp"
#include "wire/rules.hpp"

namespace weft::capture {
namespace {

using wire::SiteKind;

/// Spans that never end must not fill the recorder's memory.
constexpr size_t max_open_spans = 200'000;
/// Each process has a limit of its own, but many of them must not use up the trace's 65,536 kinds of event.
constexpr size_t max_defined_plans = 20'000;

bool is_end(SiteKind kind) { return kind == SiteKind::span_end || kind == SiteKind::keyed_end; }
bool is_span(SiteKind kind) { return kind >= SiteKind::span_begin && kind <= SiteKind::keyed_end; }

void check_pattern(const std::string& pattern) {
  if (pattern.empty() || pattern.size() > wire::max_name_length ||
      pattern.find_first_of(" ,;") != std::string::npos) {
    throw Error(EINVAL, fmt::format("'{}' is not a pattern of tracepoints", pattern),
                "a pattern has 1 to 255 characters, and no space, comma or semicolon",
                "give one -u for each pattern, as in -u 'shop:*' -u db");
  }
}

std::optional<uint32_t> fixed_bytes_of(const ctf_writer::EventLayout& layout) {
  if (layout.context.size() > 1) return std::nullopt;
  uint32_t size = layout.context.empty() ? 0 : sizeof(uint64_t);
  for (const ctf_writer::FieldLayout& field : layout.fields) {
    if (field.shape != ctf_writer::Shape::scalar) return std::nullopt;
    size += field.size;
  }
  return size;
}

std::vector<uint32_t> scalar_runs_of(const Tracepoint& tracepoint) {
  if (tracepoint.kind == SiteKind::mark) return {};
  std::vector<uint32_t> runs = {0};
  for (const TracepointField& field : tracepoint.fields) {
    if (field.type.is_scalar()) {
      runs.back() += field.type.size();
    } else if (field.type.is_text()) {
      runs.push_back(0);
    } else {
      return {};
    }
  }
  return runs;
}

/// Nothing if the event lacks one of the filter's fields.
std::optional<Router::Condition> bind(const model::Filter& filter, const ctf_writer::EventLayout& layout) {
  std::optional<std::vector<size_t>> places = find_field_indices(filter.names(), layout);
  if (!places) return std::nullopt;
  return Router::Condition{&filter, std::move(*places)};
}

std::string type_error_of(const Router::Condition& condition, const ctf_writer::EventLayout& layout) {
  std::string objection;
  for (size_t slot = 0; slot < condition.places.size() && objection.empty(); ++slot) {
    objection = condition.filter->objection(slot, type_at(condition.places[slot], layout));
  }
  return objection;
}

}  // namespace

Router::Router(std::vector<TracepointPlan> channels) : channels_(std::move(channels)) {
  for (size_t channel = 0; channel < channels_.size(); ++channel) {
    const Contexts& contexts = channels_[channel].contexts;
    const int flags = wire::enable_event | (channels_[channel].blocking ? wire::enable_blocking : 0) |
                      (contexts.has_user_stack ? wire::enable_stack : 0);
    if (contexts.has_user_stack) stack_depth_ = std::max<uint32_t>(stack_depth_, contexts.stack_depth);
    for (const Selection& selection : channels_[channel].tracepoints) {
      check_pattern(selection.pattern);
      Choice& choice = choices_.emplace_back(Choice{channel, selection});
      if (!selection.filter.empty()) choice.filter = model::Filter::parse(selection.filter);
      has_filters_ = has_filters_ || choice.filter;
      rules_ += fmt::format("{}{}={}", rules_.empty() ? "" : ",", flags, selection.pattern);
    }
  }
  if (rules_.size() >= sizeof(wire::RecorderConfig::rules)) {
    throw Error(E2BIG, "there are too many -u patterns", "together they may have about 1,900 characters",
                "cover several tracepoints with one pattern, as in -u 'shop:*'");
  }
}

void Router::start(Output& output) {
  output_ = &output;
  stacks_.emplace(output, "user");
  for (const TracepointPlan& channel : channels_) sinks_.push_back(&output.open_sink("user", channel));
}

const Router::Table* Router::table_for(std::string descriptions) {
  if (const auto known = tables_.find(descriptions); known != tables_.end()) return &known->second;
  std::vector<Tracepoint> tracepoints;
  for (std::string_view rest = descriptions; !rest.empty();) {
    std::optional<Tracepoint> tracepoint = take_tracepoint(rest);
    if (!tracepoint || tracepoints.size() == wire::rename_site) return nullptr;
    tracepoints.push_back(std::move(*tracepoint));
  }
  Table& table = tables_[std::move(descriptions)];
  for (Tracepoint& tracepoint : tracepoints) table.add(make_plan(std::move(tracepoint)));
  return &table;
}

void Router::Table::add(const Plan& plan) {
  FastRoute& route = fast_routes.emplace_back();
  if (const std::span runs = plan.scalar_runs; plan.is_direct && !runs.empty()) {
    const auto tag = static_cast<uint32_t>(plans.size() << wire::tag_site_shift) |
                     (plan.fixed_bytes ? 0 : wire::tag_sized);
    route = {plan.routes[0].sink, {runs.first(runs.size() - 1), runs.back()}, tag, plan.routes[0].id};
  }
  plans.push_back(&plan);
}

void Router::add_defined(Table& table, std::string_view description, Tracepoint tracepoint) {
  if (const auto known = defined_plans_.find(description); known != defined_plans_.end())
    return table.add(*known->second);
  if (defined_plans_.size() < max_defined_plans)
    return table.add(*defined_plans_.emplace(description, &make_plan(std::move(tracepoint))).first->second);

  if (undefined_plan_ == nullptr) {
    undefined_plan_ = &make_plan({wire::undefined_event, SiteKind::event});
    output_->warn(
        fmt::format("the processes have defined too many tracepoints, so the events of any more are recorded "
                    "as {}; put what varies in a field, and not in the name",
                    wire::undefined_event));
  }
  auto plan = std::make_shared<Plan>(Plan{.tracepoint = std::move(tracepoint), .stand_in = undefined_plan_});
  plan->fixed_bytes = fixed_bytes_of(layout_of(plan->tracepoint));
  table.add(*table.undeclared_plans.emplace_back(std::move(plan)));
}

const Router::Plan& Router::make_plan(Tracepoint tracepoint) {
  known_names_.push_back(tracepoint.name);
  Plan& plan = plans_.emplace_back(Plan{.tracepoint = std::move(tracepoint)});
  plan.layout = layout_of(plan.tracepoint);
  plan.fixed_bytes = fixed_bytes_of(plan.layout);
  plan.scalar_runs = scalar_runs_of(plan.tracepoint);
  if (const std::string& name = plan.tracepoint.name; is_span(plan.tracepoint.kind)) {
    plan.span = spans_.emplace(name.substr(0, name.rfind('_')), spans_.size()).first->second;
  }
  for (size_t channel = 0; channel < channels_.size(); ++channel) {
    if (std::optional<Route> route = make_route(plan, channel)) plan.routes.push_back(std::move(*route));
  }
  for (Route& route : plan.routes) {
    ctf_writer::EventLayout layout = plan.layout;
    if (route.has_stack) add_stack_fields(layout.context, "callstack_user");
    route.id = route.sink->declare(layout);
    if ((plan.tracepoint.kind == SiteKind::keyed_begin || plan.tracepoint.has_token()) &&
        (route.pairs_spans || route.sink->is_watched(route.id)))
      pairs_keys_ = true;
    plan.is_direct = plan.routes.size() == 1 && route.conditions.empty() && !route.pairs_spans &&
                     !route.has_stack && !route.sink->is_watched(route.id);
  }
  return plan;
}

std::optional<Router::Route> Router::make_route(const Plan& plan, size_t channel) {
  const Tracepoint& tracepoint = plan.tracepoint;
  Route route = {.sink = sinks_[channel], .has_stack = channels_[channel].contexts.has_user_stack};
  bool is_unconditional = false;
  for (Choice& choice : choices_) {
    if (choice.channel != channel ||
        !wire::pattern_picks(choice.selection.pattern.c_str(), tracepoint.name.c_str(), tracepoint.kind)) {
      continue;
    }
    choice.has_matched = true;
    route.pairs_spans = route.pairs_spans || (choice.filter && is_span(tracepoint.kind));
    std::optional<Condition> condition = choice.filter ? bind(*choice.filter, plan.layout) : std::nullopt;
    choice.has_filtered = choice.has_filtered || condition;
    if (const std::string objection = condition ? type_error_of(*condition, plan.layout) : "";
        !objection.empty()) {
      output_->warn(fmt::format("{} is recorded unfiltered: {}", tracepoint.name, objection));
      condition.reset();
    }
    if (condition) route.conditions.push_back(std::move(*condition));
    is_unconditional = is_unconditional || !condition;
  }
  if (is_unconditional) route.conditions.clear();
  if (!is_unconditional && route.conditions.empty()) return std::nullopt;
  return route;
}

bool Router::passes(const Plan& plan, const Route& route, const ctf_writer::Origin& origin,
                    std::string_view fields) {
  bool verdict =
      route.conditions.empty() || std::ranges::any_of(route.conditions, [&](const Condition& condition) {
        return condition.filter->matches(
            [&](size_t slot) { return value_at(condition.places[slot], plan.layout, fields, origin); });
      });
  if (!route.pairs_spans) return verdict;

  const SiteKind kind = plan.tracepoint.kind;
  const bool has_key =
      (kind >= SiteKind::keyed_begin || plan.tracepoint.has_token()) && fields.size() >= sizeof(uint64_t);
  const uint64_t id = has_key ? load<uint64_t>(fields.data()) : origin.tid;
  const SpanKey key = plan.tracepoint.has_token()
                          ? SpanKey{route.sink, plan.span, origin.pid,
                                    spans::ScopeId{spans::ScopeId::Form::token, id}.as_begun().value}
                          : SpanKey{route.sink, plan.span, 0, id};
  if (!is_end(kind)) {
    if (open_spans_.size() == max_open_spans) open_spans_.clear();
    std::vector<bool>& verdicts = open_spans_[key];
    if (verdicts.size() < max_open_spans) verdicts.push_back(verdict);
  } else if (const auto open = open_spans_.find(key); open != open_spans_.end()) {
    verdict = open->second.back();
    open->second.pop_back();
    if (open->second.empty()) open_spans_.erase(open);
  }
  return verdict;
}

void Router::deliver(const Plan& plan, const ctf_writer::Origin& origin, uint64_t time_ns,
                     std::string_view stack, std::string_view fields) {
  if (plan.stand_in != nullptr) return deliver(*plan.stand_in, origin, time_ns, stack, "");
  for (const Route& route : plan.routes) {
    if ((!route.conditions.empty() || route.pairs_spans) && !passes(plan, route, origin, fields)) continue;
    const StackFields frames = route.has_stack
                                   ? stacks_->convert(origin.pid, time_ns, std::as_bytes(std::span(stack)))
                                   : StackFields{};
    const size_t size = (route.has_stack ? frames.size() : 0) + fields.size();
    if (size > ctf_writer::max_event_bytes) {
      route.sink->add_loss({origin, time_ns, time_ns, 1});
      continue;
    }
    std::byte* bytes = route.sink->add_event(origin, time_ns, route.id, size);
    // A stack is the last of the contexts.
    const size_t context_size = fields.size() - without_context(plan.layout, fields).size();
    bytes = static_cast<std::byte*>(::mempcpy(bytes, fields.data(), context_size));
    std::memcpy(route.has_stack ? frames.write(bytes) : bytes, fields.data() + context_size,
                fields.size() - context_size);
  }
}

void Router::finish() const {
  for (const Choice& choice : choices_) {
    const Selection& selection = choice.selection;
    if (!choice.has_matched && selection.pattern != "*" && selection.pattern != snapshot_request_event) {
      const std::string suggestion = suggest_names(selection.pattern, known_names_);
      output_->warn(fmt::format("-u '{}' matched no tracepoint; {}", selection.pattern,
                                suggestion.empty() ? "'weft list PROGRAM' shows them" : suggestion));
    } else if (choice.has_matched && choice.filter && !choice.has_filtered) {
      output_->warn(
          fmt::format("--filter '{}' was not applied, as no tracepoint that -u '{}' picks has all of its "
                      "fields; 'weft list PROGRAM' shows them",
                      selection.filter, selection.pattern));
    }
  }
}

}  // namespace weft::capture
