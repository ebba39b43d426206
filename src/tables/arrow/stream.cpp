#include "tables/arrow/stream.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "reader/batch_hook.hpp"
#include "tables/arrow/builder.hpp"
#include "tables/catalog.hpp"

namespace weft::tables {
namespace {

constexpr size_t max_batch_rows = 1 << 16;
constexpr size_t max_batch_bytes = size_t{16} << 20;
/// How often a batch's bytes are counted.
constexpr size_t rows_between_counts = 64;

class ArrowStream {
 public:
  ArrowStream(Reader reader, StreamRequest request)
      : poll_(std::move(request.poll)),
        reader_(std::move(reader)),
        catalog_(reader_, std::move(request.options)),
        table_(catalog_.table(request.table)),
        wanted_(table_.pick(request.columns)),
        rows_(table_.scan({wanted_})),
        batch_(builders()) {}

  void describe(ArrowSchema& schema) const { batch_.describe(schema); }

  void read(ArrowArray& array) {
    if (is_in_forked_child())
      throw Error(EINVAL, "a stream cannot go on after a fork", {}, "start a new one in the child");
    const std::function<void()> poll = [this] { poll_(false); };
    const reader::BatchHook hook(poll);
    while (rows_ && !is_batch_full()) {
      if (!rows_->next()) {
        rows_.reset();
        poll_(true);
        break;
      }
      ArrowBuilder* builder = batch_.children.data();
      for (const Value& cell : rows_->cells()) builder++->add(cell);
      batch_.end_row();
    }
    array = {};
    if (batch_.length() != 0) batch_.finish(array);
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
  std::vector<ArrowBuilder> builders() const {
    std::vector<ArrowBuilder> made;
    made.reserve(wanted_.size());
    for (const size_t place : wanted_) {
      const Column& column = table_.columns[place];
      made.emplace_back(column.name, column.form, column.type.get());
    }
    return made;
  }

  bool is_batch_full() const {
    const size_t rows = batch_.length();
    return rows % rows_between_counts == 0 && rows != 0 &&
           (rows == max_batch_rows || batch_.byte_count() >= max_batch_bytes);
  }

  const pid_t pid_ = ::getpid();
  std::function<void(bool)> poll_;
  Reader reader_;
  Catalog catalog_;
  const Table& table_;
  const std::vector<size_t> wanted_;
  std::unique_ptr<Rows> rows_;  ///< Null after the last.
  ArrowBuilder batch_;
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
