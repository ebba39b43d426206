#include "binding/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/names.hpp"

namespace weft::python {

using Form = Column::Form;

struct Table::Candidate {
  enum Shown : uint8_t { always, if_filled, if_named };
  std::string name;
  Form form;
  Shown shown = always;
  std::vector<std::pair<const EventType*, Source>> sources;
};

/// Where names clash, a field keeps its name and the other column gets a prefix. In a table of several kinds
/// of event, the common columns keep theirs instead.
std::vector<Table::Candidate> Table::candidates_for(std::span<const EventType* const> types,
                                                    bool has_many_traces) {
  std::vector<Candidate> candidates;
  std::map<std::string, size_t> places;
  const auto add = [&](const std::string& name, Form form, const EventType* type, Source source) {
    const auto [place, is_new] = places.emplace(name, candidates.size());
    if (is_new) candidates.push_back({name, form});
    Candidate& candidate = candidates[place->second];
    candidate.form = Column::widest(candidate.form, form);
    // A damaged description can name a field twice, and a row has one value.
    if (is_new || candidate.sources.back().first != type) candidate.sources.emplace_back(type, source);
    return &candidate;
  };
  const std::tuple<const char*, Form, Source::What, bool> common[] = {
      {"time_ns", Form::signed_integer, Source::time, true},
      {"event", Form::object, Source::name, true},
      {"cpu", Form::signed_integer, Source::cpu, true},
      {"pid", Form::signed_integer, Source::pid, true},
      {"tid", Form::signed_integer, Source::tid, true},
      {"comm", Form::object, Source::comm, true},
      {"trace", Form::signed_integer, Source::trace, has_many_traces},
      {"message", Form::object, Source::message, false}};
  std::set<std::string> reserved;
  if (std::ranges::any_of(types, [&](const EventType* type) { return type->name != types[0]->name; })) {
    for (const auto& [name, form, what, is_shown] : common) {
      if (is_shown) reserved.insert(name);
    }
  }
  for (const EventType* type : types) {
    for (const Field& field : type->fields) {
      std::string name = field.name;
      while (reserved.contains(name) || (name != field.name && type->find(name) != nullptr))
        name.insert(0, "field_");
      add(name, Column::form_of(*field.type), type, {.own = &field});
    }
  }
  std::map<std::string, size_t> taken = places;
  const auto free_name = [&](const std::string& prefix, std::string name) {
    while (taken.contains(name)) name.insert(0, prefix);
    return name;
  };

  const auto field_count = static_cast<ptrdiff_t>(candidates.size());
  for (const auto& [name, form, what, is_shown] : common) {
    Candidate& candidate = candidates.emplace_back(
        Candidate{free_name("event_", name), form, is_shown ? Candidate::always : Candidate::if_named});
    for (const EventType* type : types) candidate.sources.emplace_back(type, Source{what});
    taken[candidate.name];
  }
  const auto context_start = static_cast<ptrdiff_t>(candidates.size());

  for (const EventType* type : types) {
    for (const Field* field : plain_context(*type))
      add(free_name("context_", field->name), Column::form_of(*field->type), type, {.own = field});
    for (const StackKind& kind : stack_kinds) {
      if (!(type->roles.*kind.role).type) continue;
      for (const auto& [suffix, what] :
           {std::pair("", Source::stack), {"_cut", Source::cut}, {"_guessed", Source::guessed}}) {
        add(free_name("context_", std::string(kind.name) + suffix),
            what == Source::stack ? Form::object : Form::boolean, type, {.what = what, .stack_kind = &kind})
            ->shown = Candidate::if_filled;
      }
    }
  }
  std::rotate(candidates.begin(), candidates.begin() + field_count, candidates.begin() + context_start);
  return candidates;
}

Table::Table(std::span<const EventType* const> types, const std::optional<std::vector<std::string>>& names,
             bool has_many_traces, Converter& converter)
    : converter_(converter) {
  const std::vector<Candidate> candidates = candidates_for(types, has_many_traces);
  const auto take = [&](const Candidate& candidate) {
    for (auto [type, source] : candidate.sources) {
      if (type->index >= sources_.size()) sources_.resize(type->index + 1);
      source.column = columns_.size();
      sources_[type->index].push_back(source);
    }
    columns_.emplace_back(candidate.name, candidate.form, columns_.size());
  };
  if (!names) {
    for (const Candidate& candidate : candidates) {
      if (candidate.shown == Candidate::if_filled) optional_columns_.push_back(columns_.size());
      if (candidate.shown != Candidate::if_named) take(candidate);
    }
    return;
  }
  for (const std::string& name : *names) {
    const auto found = std::ranges::find(candidates, name, &Candidate::name);
    if (found != candidates.end()) {
      take(*found);
      continue;
    }
    std::vector<std::string> known(candidates.size());
    std::ranges::transform(candidates, known.begin(), &Candidate::name);
    const std::string suggestion = suggest_names(name, known);
    throw Error(ENOENT, fmt::format("the events have no column '{}'", name), {},
                suggestion.empty() ? "leave out the names to get every column" : suggestion);
  }
}

void Table::add_stack(const Event& event, const Source& source) {
  if (std::exchange(resolved_kind_, source.stack_kind) != source.stack_kind)
    resolved_ = converter_.stack(event, *source.stack_kind);
  if (!resolved_) return;
  Column& column = columns_[source.column];
  if (source.what == Source::stack)
    return column.put_object(row_count_, converter_.frames(resolved_->frames));
  const bool flag = source.what == Source::cut ? resolved_->is_cut : resolved_->is_guessed;
  column.put(row_count_, Value::number(Kind::boolean, flag ? 1 : 0));
}

void Table::add(const Event& event) {
  const size_t row = row_count_;
  resolved_kind_ = nullptr;
  const uint32_t index = event.type().index;
  for (const Source& source : index < sources_.size() ? std::span(sources_[index]) : std::span<Source>()) {
    Column& column = columns_[source.column];
    const auto put_id = [&](std::optional<int64_t> id) {
      if (id) column.put_word(row, *id);
    };
    switch (source.what) {
      case Source::field:
        column.put(row, event.value(*source.own));
        break;
      case Source::time:
        if (event.type().has_time) column.put_word(row, event.time_ns());
        break;
      case Source::name:
        column.put_text(row, event.name());
        break;
      case Source::cpu:
        put_id(event.cpu());
        break;
      case Source::pid:
        put_id(event.pid());
        break;
      case Source::tid:
        put_id(event.tid());
        break;
      case Source::comm:
        if (const std::string_view comm = event.comm(); !comm.empty()) column.put_text(row, comm);
        break;
      case Source::trace:
        column.put_word(row, event.trace());
        break;
      case Source::message:
        message_.clear();
        if (event.append_message(message_)) column.put_text(row, message_);
        break;
      default:
        add_stack(event, source);
    }
  }
  ++row_count_;
}

std::vector<Column> Table::finish() {
  std::vector<Column> kept;
  for (size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    if (column.is_empty() && std::ranges::binary_search(optional_columns_, index)) continue;
    column.finish(row_count_);
    kept.push_back(std::move(column));
  }
  return kept;
}

}  // namespace weft::python
