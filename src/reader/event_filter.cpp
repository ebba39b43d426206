#include "reader/event_filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/names.hpp"

namespace weft::reader {
namespace {

using Operand = EventFilter::Operand;

/// An event's own field of one of these names comes first, as in the kernel.
constexpr std::pair<std::string_view, Operand::Source> common_names[] = {
    {"cpu", Operand::cpu},   {"CPU", Operand::cpu},   {"common_cpu", Operand::cpu},
    {"comm", Operand::comm}, {"COMM", Operand::comm}, {"common_comm", Operand::comm},
    {"pid", Operand::pid},   {"tid", Operand::tid},   {"common_pid", Operand::tid}};

const Type* member_type(const Type& parent, std::string_view name) {
  for (const Member& member : parent.members) {
    if (member.name == name) return member.type.get();
    if (parent.kind != Kind::variant) continue;
    if (const Type* const within = member_type(*member.type, name)) return within;
  }
  return nullptr;
}

/// Returns the type of the name's value, or null if the event has none.
const Type* look_up(const EventType& event, std::string_view name, Operand& operand) {
  static const Type integer{.kind = Kind::signed_integer};
  static const Type text{.kind = Kind::string};
  if (const Field* const field = event.find(name)) {
    operand = {Operand::field, field};
    return field->type.get();
  }
  for (const auto& [common_name, source] : common_names) {
    if (name != common_name) continue;
    operand = {source};
    return source == Operand::comm ? &text : &integer;
  }
  const size_t dot = name.rfind('.');
  constexpr size_t longest_path = 1024;
  if (dot == std::string_view::npos || name.size() > longest_path) return nullptr;
  const Type* const parent = look_up(event, name.substr(0, dot), operand);
  if (parent == nullptr || operand.source != Operand::field) return nullptr;
  if (parent->kind == Kind::unsigned_integer && name.substr(dot) == ".function") {
    operand.source = Operand::kernel_function;
    return &text;
  }
  return member_type(*parent, operand.members.emplace_back(name.substr(dot + 1)));
}

[[noreturn]] void refuse_name(const std::string& name, std::span<const EventType* const> types) {
  std::set<std::string> known{"cpu", "comm", "pid", "tid"};
  for (const EventType* type : types) {
    for (const Field& field : type->fields) known.insert(field.name);
    for (const Field& field : type->context) known.insert(field.name);
  }
  const std::string suggestion = suggest_names(name, {known.begin(), known.end()});
  throw Error(ENOENT,
              fmt::format("the filter names '{}', but no event that it is for has such a field", name), {},
              suggestion.empty() ? "'weft info --fields' lists each event's fields" : suggestion);
}

Value value_of(const Operand& operand, const Event& event) {
  const auto number = [](std::optional<int64_t> id) {
    return id ? Value::number(Kind::signed_integer, *id) : Value();
  };
  switch (operand.source) {
    case Operand::missing:
      return {};
    case Operand::cpu:
      return number(event.cpu());
    case Operand::pid:
      return number(event.pid());
    case Operand::tid:
      return number(event.tid());
    case Operand::comm:
      return Value::string(event.comm());
    default:
      break;
  }
  Value value = event.value(*operand.root);
  for (const std::string& member : operand.members) value = value.member(member);
  return operand.source == Operand::field ? value : Value::string(event.kernel_symbol(value.bits()));
}

}  // namespace

EventFilter::EventFilter(std::string_view expression, std::span<const EventType* const> types,
                         size_t type_count, bool checks_names)
    : filter_(model::Filter::parse(expression)), operands_(type_count) {
  for (size_t slot = 0; slot < filter_.names().size(); ++slot) {
    const std::string& name = filter_.names()[slot];
    bool is_usable = false;
    std::string objection;
    for (const EventType* type : types) {
      Operand& operand = operands_[type->index].emplace_back();
      const Type* const found = look_up(*type, name, operand);
      if (found == nullptr) {
        operand = {};
      } else if (!is_usable) {
        objection = filter_.objection(slot, *found);
        is_usable = objection.empty();
      }
    }
    if (is_usable || !checks_names) continue;
    if (objection.empty()) refuse_name(name, types);
    throw Error(EINVAL, fmt::format("cannot use the filter '{}'", expression), objection,
                "'weft info --fields' gives each field's type");
  }
}

bool EventFilter::matches(const Event& event) const {
  const std::vector<Operand>& operands = operands_[event.type().index];
  return filter_.matches([&](size_t slot) { return value_of(operands[slot], event); });
}

bool EventFilter::finds_all_names(const EventType& type) const {
  return std::ranges::count(operands_[type.index], Operand::missing, &Operand::source) == 0;
}

void EventFilter::compare(const Event& event, Outcomes& outcomes) const {
  outcomes.resize(filter_.comparison_count());
  if (!applies_to(event.type())) return;
  for (size_t index = 0; index < outcomes.size(); ++index) {
    const model::Comparison& comparison = filter_.comparison(index);
    const Operand& operand = operands_[event.type().index][comparison.slot];
    if (!outcomes[index] && operand.source != Operand::missing)
      outcomes[index] = comparison.holds(value_of(operand, event));
  }
}

bool EventFilter::matches(const Outcomes& outcomes) const {
  return filter_.decide([&](size_t index) { return outcomes[index].value_or(false); });
}

}  // namespace weft::reader
