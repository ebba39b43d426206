#include "tables/arrow/stream.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "reader/batch_hook.hpp"
#include "reader/stripes.hpp"
#include "tables/arrow/builder.hpp"
#include "tables/catalog.hpp"

namespace weft::tables {
namespace {

constexpr size_t stripe_rows = 1 << 16;
constexpr size_t max_batch_bytes = size_t{16} << 20;
/// How often a batch's bytes are counted.
constexpr size_t rows_between_counts = 64;

struct ArrowBatch : reader::Part {
  ArrowBatch() = default;
  ArrowBatch(const ArrowBatch&) = delete;
  ~ArrowBatch() override {
    if (array.release != nullptr) array.release(&array);
  }

  ArrowArray array = {};  ///< Empty if there are no rows.
};

class BatchMaker : public reader::StripeWorker {
 public:
  BatchMaker(Reader& reader, const StreamRequest& request, Options options)
      : catalog_(reader, std::move(options)),
        table_(catalog_.table(request.table)),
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

class ArrowStream {
 public:
  ArrowStream(Reader reader, StreamRequest request)
      : request_(std::move(request)),
        reader_(std::move(reader)),
        selection_(reader::selection_of(reader_)),
        own_(reader_, request_, request_.options) {}

  void describe(ArrowSchema& schema) const { own_.describe(schema); }

  void read(ArrowArray& array) {
    if (is_in_forked_child())
      throw Error(EINVAL, "a stream cannot go on after a fork", {}, "start a new one in the child");
    const std::function<void()> poll = [this] { request_.poll(false); };
    const reader::BatchHook hook(poll);
    if (!stripes_) stripes_.emplace(reader_, own_, helper_maker());
    for (array = {}; array.release == nullptr && !has_ended_;) {
      const std::unique_ptr<reader::Part> part = stripes_->next();
      if (part) array = std::exchange(static_cast<ArrowBatch&>(*part).array, {});
      has_ended_ = !part;
      if (has_ended_) request_.poll(true);
    }
  }

  /// Returns an errno value. A failure can leave a batch half made, so it lasts.
  int guard(const auto& work) noexcept {
    try {
      if (failure_code_ == 0) work();
    } catch (const std::exception& failure) {
      const auto* const own = dynamic_cast<const Error*>(&failure);
      failure_code_ = own != nullptr                                  ? own->code()
                      : dynamic_cast<const std::bad_alloc*>(&failure) ? ENOMEM
                                                                      : EIO;
      std::string_view(failure.what()).copy(failure_text_, sizeof failure_text_ - 1);
    } catch (...) {
      failure_code_ = ECANCELED;
    }
    return failure_code_;
  }

  const char* failure_text() const { return failure_text_[0] != '\0' ? failure_text_ : nullptr; }
  /// A reader can have a thread, which such a child lacks.
  bool is_in_forked_child() const { return ::getpid() != pid_; }

 private:
  reader::Stripes::MakeHelper helper_maker() const {
    if (!own_.table().skips_quickly() || !reader::is_worth_striping(reader_)) return {};
    return [this](Reader& copy) {
      selection_.apply(copy);
      Options options = request_.options;
      options.on_loss = {};
      options.symbols.on_warning = {};
      return std::make_unique<BatchMaker>(copy, request_, std::move(options));
    };
  }

  const pid_t pid_ = ::getpid();
  const StreamRequest request_;
  Reader reader_;
  const reader::Selection selection_;
  BatchMaker own_;
  std::optional<reader::Stripes> stripes_;  ///< From the first batch on.
  bool has_ended_ = false;
  int failure_code_ = 0;
  char failure_text_[1024] = {};
};

ArrowStream& own_of(ArrowArrayStream* stream) { return *static_cast<ArrowStream*>(stream->private_data); }

}  // namespace

void export_stream(Reader reader, StreamRequest request, ArrowArrayStream& stream) {
  auto own = std::make_unique<ArrowStream>(std::move(reader), std::move(request));
  stream = {
      .get_schema =
          [](ArrowArrayStream* self, ArrowSchema* schema) {
            return own_of(self).guard([&] { own_of(self).describe(*schema); });
          },
      .get_next = [](ArrowArrayStream* self,
                     ArrowArray* array) { return own_of(self).guard([&] { own_of(self).read(*array); }); },
      .get_last_error = [](ArrowArrayStream* self) { return own_of(self).failure_text(); },
      .release =
          [](ArrowArrayStream* self) {
            if (!own_of(self).is_in_forked_child()) delete &own_of(self);
            self->release = nullptr;
          },
      .private_data = own.release()};
}

}  // namespace weft::tables
