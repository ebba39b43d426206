#include "tables/event_columns.hpp"

#include <algorithm>
#include <set>

namespace weft::tables {
namespace {

using Shown = Column::Shown;

/// Whether the values of both types fit one column of Form::compound.
bool have_same_shape(const Type& one, const Type& other) {
  if (form_of(one) != form_of(other)) return false;
  if (form_of(one) != Form::compound) return true;
  if (one.kind != other.kind) return false;
  if (one.kind == Kind::array) return have_same_shape(*one.element, *other.element);
  return std::ranges::equal(one.members, other.members, [](const Member& left, const Member& right) {
    return left.name == right.name && have_same_shape(*left.type, *right.type);
  });
}

std::vector<EventColumn> common_columns(EventStyle style, bool shows_origin) {
  const Shown origin = shows_origin ? Shown::always : Shown::if_named;
  std::vector<EventColumn> common = {{{.name = "time_ns", .is_seek_time = true}, CellSource::time},
                                     {{"event", Form::text}, CellSource::name},
                                     {{"cpu"}, CellSource::cpu},
                                     {{"pid"}, CellSource::pid},
                                     {{"tid"}, CellSource::tid},
                                     {{"comm", Form::text}, CellSource::comm}};
  if (style == EventStyle::frames) {
    common.push_back({{"trace", Form::integer, origin}, CellSource::trace_number});
  } else {
    common.push_back({{"host", Form::text, origin}, CellSource::host});
    common.push_back({{"trace", Form::text, origin}, CellSource::trace_path});
  }
  if (style == EventStyle::json) {
    common.push_back({{"fields", Form::text}, CellSource::all_fields});
    common.push_back({{"context", Form::text, Shown::if_named}, CellSource::all_context});
  }
  common.push_back({{"message", Form::text, Shown::if_named}, CellSource::message});
  return common;
}

class EventColumnMaker {
 public:
  EventColumnMaker(std::span<const EventType* const> types, EventStyle style)
      : types_(types), style_(style) {}

  std::vector<EventColumn> make(bool shows_origin) && {
    std::vector<EventColumn> common = common_columns(style_, shows_origin);
    if (style_ != EventStyle::json) add_fields(common);
    for (const auto& [name, place] : places_) taken_.insert(name);
    for (EventColumn& one : common) {
      one.column.name = free_name("event_", one.column.name);
      taken_.insert(one.column.name);
    }
    for (const EventType* type : types_) add_context(*type);
    columns_.insert(columns_.begin(), common.begin(), common.end());
    return std::move(columns_);
  }

 private:
  void add(const Column& column, const EventType& type, CellSource source) {
    const auto [place, is_new] = places_.emplace(column.name, columns_.size());
    if (is_new) columns_.push_back({column});
    EventColumn& known = columns_[place->second];
    if (known.column.form != column.form ||
        (column.form == Form::compound && !have_same_shape(*known.column.type, *column.type)))
      known.column.form = Form::mixed;
    // A damaged description can name a field twice, and a row has one value.
    if (is_new || known.sources.back().first != &type) known.sources.emplace_back(&type, source);
  }

  void add(std::string name, const EventType& type, const Field& field) {
    add({std::move(name), form_of(*field.type), Shown::always, field.type}, type,
        {CellSource::field, &field});
  }

  std::string free_name(const std::string& prefix, std::string name) const {
    while (taken_.contains(name)) name.insert(0, prefix);
    return name;
  }

  void add_fields(const std::vector<EventColumn>& common) {
    std::set<std::string> reserved;
    if (std::ranges::any_of(types_, [&](const EventType* type) { return type->name != types_[0]->name; })) {
      for (const EventColumn& one : common) {
        if (one.column.shown == Shown::always) reserved.insert(one.column.name);
      }
    }
    for (const EventType* type : types_) {
      for (const Field& field : type->fields) {
        std::string name = field.name;
        while (reserved.contains(name) || (name != field.name && type->find(name) != nullptr))
          name.insert(0, "field_");
        add(name, *type, field);
      }
    }
  }

  void add_context(const EventType& type) {
    if (style_ != EventStyle::json) {
      for (const Field* field : plain_context(type)) add(free_name("context_", field->name), type, *field);
    }
    for (const StackKind& kind : stack_kinds) {
      const auto add_part = [&](const std::string& name, Form form, Shown shown, CellSource::What what) {
        add({free_name("context_", name), form, shown}, type, {.what = what, .stack_kind = &kind});
      };
      // The table of all events has the same columns in every trace.
      if (!(type.roles.*kind.role).type && style_ != EventStyle::json) continue;
      if (style_ != EventStyle::frames) {
        add_part(kind.id_column, Form::integer, Shown::always, CellSource::stack_id);
        continue;
      }
      const std::string name = kind.name;
      add_part(name, Form::frames, Shown::if_filled, CellSource::frames);
      add_part(name + "_cut", Form::boolean, Shown::if_filled, CellSource::is_cut);
      add_part(name + "_guessed", Form::boolean, Shown::if_filled, CellSource::is_guessed);
    }
  }

  std::span<const EventType* const> types_;
  EventStyle style_;
  std::vector<EventColumn> columns_;  ///< Without the common ones.
  std::map<std::string, size_t> places_;
  std::set<std::string> taken_;  ///< By the fields and the common columns.
};

}  // namespace

std::vector<const Field*> plain_context(const EventType& type) {
  std::vector<const Field*> fields;
  for (const Field& field : type.context) {
    const bool is_stack = std::ranges::any_of(stack_kinds, [&](const StackKind& kind) {
      const Field& role = type.roles.*kind.role;
      return role.type && field.name == role.name;
    });
    if (!is_stack && field.use != Field::Use::stack_flags) fields.push_back(&field);
  }
  return fields;
}

std::vector<EventColumn> event_columns(std::span<const EventType* const> types, EventStyle style,
                                       bool shows_origin) {
  return EventColumnMaker(types, style).make(shows_origin);
}

}  // namespace weft::tables
