#include "tables/derived_table.hpp"

#include <numeric>

namespace weft::tables {
namespace {

class DerivedTable final : public Table {
 public:
  DerivedTable(Source& from, std::vector<DerivedColumn> own, MakePass make, Sharing sharing)
      : source(from),
        make_pass(make),
        has_origin(sharing == Sharing::none || source.reader().traces().size() == 1) {
    for (DerivedColumn& one : own) {
      columns.push_back(std::move(one.column));
      getters.push_back(std::move(one.get));
    }
    const auto shown = source.shows_origin() ? Column::Shown::always : Column::Shown::if_named;
    columns.push_back({"host", Form::text, shown});
    columns.push_back({"trace", Form::text, shown});
  }

  std::unique_ptr<Rows> scan(Scan scan) const override;
  size_t host_column() const { return getters.size(); }
  size_t trace_column() const { return getters.size() + 1; }

  Source& source;
  const MakePass make_pass;
  const bool has_origin;
  std::vector<std::function<Value(Pass&)>> getters;
};

/// The rows of each group of traces in turn.
class DerivedRows final : public Rows {
 public:
  DerivedRows(const DerivedTable& table, Scan scan)
      : table_(table),
        source_(table.source),
        scan_(std::move(scan)),
        groups_(source_.groups()),
        cells_(scan_.wanted.size()),
        places_(cells_.size()) {
    std::iota(places_.begin(), places_.end(), 0);
    std::erase_if(groups_, [&](const Source::Group& group) {
      return std::ranges::none_of(group, [&](size_t trace) {
        return scan_.on(table.host_column()).allows(source_.host(trace)) &&
               scan_.on(table.trace_column()).allows(source_.reader().traces()[trace].path);
      });
    });
  }

  bool next() override {
    while (!pass_ || !pass_->next()) {
      pass_.reset();
      lent_.reset();
      if (begun_count_ == groups_.size()) return false;
      const Source::Group& group = groups_[begun_count_++];
      lent_ = source_.lend(group);
      pass_ = table_.make_pass(input_.emplace(PassInput{source_, table_, scan_, group, *lent_, seen_}));
    }
    return true;
  }

  Value cell(size_t column) override {
    if (column < table_.host_column()) return table_.getters[column](*pass_);
    if (!table_.has_origin) return {};
    const size_t trace = input_->group[pass_->trace];
    return text_cell(column == table_.host_column() ? source_.host(trace)
                                                    : source_.reader().traces()[trace].path);
  }

  std::span<const Value> cells() override {
    for (const size_t place : places_) cells_[place] = cell(scan_.wanted[place]);
    return cells_;
  }

  std::span<const size_t> filled() override { return places_; }

 private:
  const DerivedTable& table_;
  Source& source_;
  const Scan scan_;
  std::vector<Source::Group> groups_;
  std::vector<Value> cells_;
  std::vector<size_t> places_;
  size_t begun_count_ = 0;
  std::unordered_set<uint64_t> seen_;
  std::shared_ptr<LentReader> lent_;
  std::optional<PassInput> input_;
  std::unique_ptr<Pass> pass_;
};

std::unique_ptr<Rows> DerivedTable::scan(Scan scan) const {
  return std::make_unique<DerivedRows>(*this, std::move(scan));
}

}  // namespace

bool PassInput::wants(std::initializer_list<std::string_view> columns) const {
  return std::ranges::any_of(
      scan.wanted, [&](size_t place) { return std::ranges::count(columns, table.columns[place].name) != 0; });
}

const Condition& PassInput::on(std::string_view column) const {
  return scan.on(table.pick({{std::string(column)}})[0]);
}

std::unique_ptr<Table> make_derived_table(Source& source, std::vector<DerivedColumn> columns, MakePass make,
                                          Sharing sharing) {
  return std::make_unique<DerivedTable>(source, std::move(columns), make, sharing);
}

}  // namespace weft::tables
