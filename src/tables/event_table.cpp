#include "tables/event_table.hpp"

#include <set>
#include <utility>

#include "present/text/json.hpp"

namespace weft::tables {
namespace {

class EventTable final : public Table {
 public:
  EventTable(Source& from, std::vector<const EventType*> kinds, EventStyle style, Symbolizer* for_frames)
      : source(from), types(std::move(kinds)), symbolizer(for_frames) {
    for (EventColumn& made : event_columns(types, style, source.shows_origin())) {
      if (made.common != CellSource::nothing) common_places[made.common] = columns.size();
      for (const auto& [type, cell] : made.sources) own_cells[type->index].emplace_back(columns.size(), cell);
      columns.push_back(std::move(made.column));
    }
  }

  std::unique_ptr<Rows> scan(Scan scan) const override;
  bool skips_quickly() const override { return true; }

  Source& source;
  const std::vector<const EventType*> types;
  Symbolizer* const symbolizer;
  std::map<CellSource::What, size_t> common_places;
  std::map<uint32_t, std::vector<std::pair<size_t, CellSource>>> own_cells;  ///< By EventType::index.
};

class EventRows final : public Rows {
 public:
  EventRows(const EventTable& table, Scan scan)
      : table_(table),
        source_(table.source),
        scan_(std::move(scan)),
        layouts_(source_.reader().event_types().size()),
        cells_(scan_.wanted.size()) {
    reader::Selection selection = source_.selection();
    if (narrow_kinds(selection) && narrow_times(selection) && narrow_cpus(selection) && narrow_ids(selection))
      lent_ = source_.lend(selection);
  }

  bool next() override {
    if (!lent_) return false;
    while ((event_ = lent_->reader->next()) != nullptr) {
      layout_ = &layouts_[event_->type().index];
      if (!layout_->is_wanted) continue;
      if (layout_->cells.empty()) [[unlikely]]
        lay_out(event_->type(), *layout_);
      stack_number_.reset();
      resolved_kind_ = nullptr;
      return true;
    }
    lent_.reset();
    return false;
  }

  Value cell(size_t column) override {
    const CellSource& from = layout_->cells[column];
    return from.what <= CellSource::comm ? usual_cell(from.what, from.own) : rare_cell(from);
  }

  /// A jump through a table for each cell would take a quarter of an Arrow stream's time.
  std::span<const Value> cells() override {
    if (cells_layout_ != layout_) {
      if (cells_layout_ != nullptr) {
        for (const size_t place : cells_layout_->filled) cells_[place] = {};
      }
      cells_layout_ = layout_;
    }
#pragma GCC unroll 6
    for (int what = CellSource::time; what <= CellSource::comm; ++what) {
      if (Value* const to = common_cells_[what])
        *to = usual_cell(static_cast<CellSource::What>(what), nullptr);
    }
    for (const auto& [to, field] : layout_->fields) *to = event_->value(*field);
    for (const auto& [to, from] : layout_->others) *to = rare_cell(from);
    return cells_;
  }

  std::span<const size_t> filled() override { return layout_->filled; }

  std::span<const Frame> frames(size_t column) override {
    return resolve(*layout_->cells[column].stack_kind).frames;
  }

 private:
  /// How the events of one type fill the columns.
  struct Layout {
    bool is_wanted = false;
    std::vector<CellSource> cells;  ///< By column. Empty until such an event occurs.
    std::vector<size_t> filled;
    // What goes into `cells_`, but for the usual common columns.
    std::vector<std::pair<Value*, const Field*>> fields;
    std::vector<std::pair<Value*, CellSource>> others;
  };

  const Condition& on(CellSource::What what) const {
    const auto place = table_.common_places.find(what);
    return scan_.on(place != table_.common_places.end() ? place->second : SIZE_MAX);
  }

  // Each of these returns false if no row can be left.

  bool narrow_kinds(reader::Selection& selection) {
    std::set<std::string> names;
    size_t count = 0;
    for (const EventType* type : table_.types) {
      if (!on(CellSource::name).allows(type->name) ||
          !on(CellSource::host).allows(source_.host(type->trace)) ||
          !on(CellSource::trace_path).allows(source_.reader().traces()[type->trace].path))
        continue;
      layouts_[type->index].is_wanted = true;
      names.insert(type->name);
      ++count;
    }
    if (count != layouts_.size()) selection.events.assign(names.begin(), names.end());
    // A table of no types is still read, for the losses.
    return count != 0 || table_.types.empty();
  }

  bool narrow_times(reader::Selection& selection) const {
    selection.begin_ns = std::max(selection.begin_ns, on(CellSource::time).least);
    selection.end_ns = std::min(selection.end_ns, on(CellSource::time).most);
    return selection.begin_ns <= selection.end_ns;
  }

  bool narrow_cpus(reader::Selection& selection) const {
    if (!on(CellSource::cpu).numbers) return true;
    std::vector<int32_t> cpus;
    for (const int64_t cpu : *on(CellSource::cpu).numbers) {
      if (cpu >= 0 && cpu <= INT32_MAX && selection.has_cpu(static_cast<int32_t>(cpu)))
        cpus.push_back(static_cast<int32_t>(cpu));
    }
    selection.cpus = cpus;
    return !cpus.empty();
  }

  /// The reader has one list, which matches a pid or a tid.
  bool narrow_ids(reader::Selection& selection) const {
    const auto& ids = on(on(CellSource::tid).numbers ? CellSource::tid : CellSource::pid).numbers;
    if (ids && selection.pids.empty()) selection.pids = *ids;
    return !ids || !ids->empty();
  }

  void lay_out(const EventType& type, Layout& layout) {
    layout.cells.resize(table_.columns.size());
    for (const auto& [what, column] : table_.common_places) layout.cells[column].what = what;
    if (const auto own = table_.own_cells.find(type.index); own != table_.own_cells.end()) {
      for (const auto& [column, from] : own->second) layout.cells[column] = from;
    }
    for (size_t place = 0; place < cells_.size(); ++place) {
      const CellSource& from = layout.cells[scan_.wanted[place]];
      if (from.what == CellSource::nothing) continue;
      layout.filled.push_back(place);
      if (from.what == CellSource::field) {
        layout.fields.emplace_back(&cells_[place], from.own);
      } else if (from.what <= CellSource::comm) {
        common_cells_[from.what] = &cells_[place];
      } else {
        layout.others.emplace_back(&cells_[place], from);
      }
    }
  }

  [[gnu::always_inline]] Value usual_cell(CellSource::What what, const Field* field) const {
    const Event& event = *event_;
    switch (what) {
      case CellSource::field:
        return event.value(*field);
      case CellSource::time:
        return integer_if(event.type().has_time, event.time_ns());
      case CellSource::name:
        return Value::string(event.name());
      case CellSource::cpu:
        return integer_if(event.record().cpu >= 0, event.record().cpu);
      case CellSource::pid:
        return optional_cell(event.pid());
      case CellSource::tid:
        return optional_cell(event.tid());
      case CellSource::comm:
        return text_cell(event.comm());
      default:
        return {};
    }
  }

  [[gnu::noinline]] Value rare_cell(const CellSource& from) {
    const Event& event = *event_;
    switch (from.what) {
      case CellSource::host:
        return text_cell(source_.host(event.trace()));
      case CellSource::trace_path:
        return Value::string(source_.reader().traces()[event.trace()].path);
      case CellSource::trace_number:
        return integer_cell(static_cast<int64_t>(event.trace()));
      case CellSource::message:
        message_.clear();
        return event.append_message(message_) ? Value::string(message_) : Value();
      case CellSource::all_fields:
        return json_cell(fields_json_, [&](const auto& add) {
          for (const Field& field : event.type().fields) add(field);
        });
      case CellSource::all_context:
        return json_cell(context_json_, [&](const auto& add) {
          for (const Field* field : plain_context(event.type())) add(*field);
        });
      default:
        return stack_cell(from);
    }
  }

  Value json_cell(present::Output& output, const auto& for_each_field) const {
    output.truncate(0);
    present::JsonWriter json(output);
    json.object(
        [&] { for_each_field([&](const Field& field) { json.member(field.name, event_->value(field)); }); });
    return Value::string(output.view());
  }

  Value stack_cell(const CellSource& from) {
    const StackKind& kind = *from.stack_kind;
    const Value addresses = event_->value(event_->type().roles.*kind.role);
    if (addresses.kind() != Kind::array) return {};
    if (from.what == CellSource::frames) return addresses;
    if (from.what == CellSource::is_cut) return boolean_cell(resolve(kind).is_cut);
    if (from.what == CellSource::is_guessed) return boolean_cell(resolve(kind).is_guessed);
    if (!stacks_) stacks_.emplace(lent_->symbolizer());
    if (!stack_number_) stack_number_ = stacks_->add(*event_);
    return stacks_->id(*stack_number_, kind.side);
  }

  const Stack& resolve(const StackKind& kind) {
    if (std::exchange(resolved_kind_, &kind) != &kind)
      resolved_ = (table_.symbolizer->*kind.resolve)(*event_);
    return resolved_;
  }

  const EventTable& table_;
  Source& source_;
  const Scan scan_;
  std::vector<Layout> layouts_;  ///< By EventType::index.
  std::vector<Value> cells_;
  Value* common_cells_[CellSource::comm + 1] = {};  ///< Where the wanted ones are in `cells_`.
  const Layout* cells_layout_ = nullptr;            ///< That of the row that `cells_` last held.
  std::shared_ptr<LentReader> lent_;
  std::optional<StackIds> stacks_;

  // The current row.
  const Event* event_ = nullptr;
  Layout* layout_ = nullptr;
  std::string message_;
  present::Output fields_json_, context_json_;
  std::optional<StackId> stack_number_;
  const StackKind* resolved_kind_ = nullptr;  ///< Which of its stacks is in `resolved_`.
  Stack resolved_;
};

std::unique_ptr<Rows> EventTable::scan(Scan scan) const {
  return std::make_unique<EventRows>(*this, std::move(scan));
}

}  // namespace

std::unique_ptr<Table> make_event_table(Source& source, std::vector<const EventType*> types, EventStyle style,
                                        Symbolizer* symbolizer) {
  return std::make_unique<EventTable>(source, std::move(types), style, symbolizer);
}

}  // namespace weft::tables
