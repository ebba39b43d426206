#include "tables/arrow/batches.hpp"

#include "tables/arrow/builder.hpp"

namespace weft::tables {
namespace {

constexpr size_t stripe_rows = 1 << 16;
constexpr size_t max_batch_bytes = size_t{16} << 20;
/// How often a batch's bytes are counted.
constexpr size_t rows_between_counts = 64;

}  // namespace

class ArrowBatches::Maker : public reader::StripeWorker {
 public:
  Maker(Reader& reader, const Request& request, Options options)
      : catalog_(reader, std::move(options)),
        table_(request.table(catalog_)),
        wanted_(table_.pick(request.columns)),
        rows_(table_.scan({wanted_})),
        batch_(builders()) {}

  const Table& table() const { return table_; }
  void describe(ArrowSchema& schema) const { batch_.describe(schema); }

  Reached work(std::unique_ptr<reader::Part>& part) override {
    const Reached reached = fill_batch();
    auto made = std::make_unique<ArrowBatch>();
    if (batch_.length() != 0) batch_.finish(made->array);
    part = std::move(made);
    return reached;
  }

  Reached skip() override {
    for (size_t row = 0; row < stripe_rows; ++row) {
      if (!rows_->next()) return Reached::end_of_events;
    }
    return Reached::end_of_stripe;
  }

 private:
  std::vector<ArrowBuilder> builders() const {
    std::vector<ArrowBuilder> made;
    made.reserve(wanted_.size());
    for (const size_t place : wanted_) {
      const Column& column = table_.columns[place];
      made.emplace_back(column.name, column.form, column.type.get());
    }
    return made;
  }

  Reached fill_batch() {
    while (rows_->next()) {
      ArrowBuilder* builder = batch_.children.data();
      for (const Value& cell : rows_->cells()) builder++->add(cell);
      batch_.end_row();
      if (++made_rows_ % rows_between_counts != 0) continue;
      if (made_rows_ % stripe_rows == 0) return Reached::end_of_stripe;
      if (batch_.byte_count() >= max_batch_bytes) return Reached::end_of_part;
    }
    return Reached::end_of_events;
  }

  Catalog catalog_;
  const Table& table_;
  const std::vector<size_t> wanted_;
  const std::unique_ptr<Rows> rows_;
  ArrowBuilder batch_;
  uint64_t made_rows_ = 0;
};

ArrowBatches::ArrowBatches(Reader& reader, Request request)
    : request_(std::move(request)),
      reader_(reader),
      selection_(reader::selection_of(reader)),
      own_(std::make_unique<Maker>(reader, request_, request_.options)) {}

ArrowBatches::~ArrowBatches() = default;

void ArrowBatches::describe(ArrowSchema& schema) const { own_->describe(schema); }

reader::Stripes::MakeHelper ArrowBatches::helper_maker() const {
  if (!own_->table().skips_quickly() || !reader::is_worth_striping(reader_)) return {};
  return [this](Reader& copy) {
    selection_.apply(copy);
    Options options = request_.options;
    options.on_loss = {};
    options.symbols.on_warning = {};
    return std::make_unique<Maker>(copy, request_, std::move(options));
  };
}

std::unique_ptr<ArrowBatch> ArrowBatches::next() {
  if (!stripes_) stripes_.emplace(reader_, *own_, helper_maker());
  for (;;) {
    std::unique_ptr<ArrowBatch> batch(static_cast<ArrowBatch*>(stripes_->next().release()));
    if (!batch || batch->array.release != nullptr) return batch;
  }
}

}  // namespace weft::tables
