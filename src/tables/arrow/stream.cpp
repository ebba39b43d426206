#include "tables/arrow/stream.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "reader/batch_hook.hpp"
#include "tables/arrow/batches.hpp"

namespace weft::tables {
namespace {

class ArrowStream {
 public:
  ArrowStream(Reader reader, StreamRequest request)
      : poll_(std::move(request.poll)),
        reader_(std::move(reader)),
        batches_(reader_,
                 {[name = request.table](Catalog& catalog) -> const Table& { return catalog.table(name); },
                  std::move(request.columns), std::move(request.options)}) {}

  void describe(ArrowSchema& schema) const { batches_.describe(schema); }

  void read(ArrowArray& array) {
    if (is_in_forked_child())
      throw Error(EINVAL, "a stream cannot go on after a fork", {}, "start a new one in the child");
    const std::function<void()> poll = [this] { poll_(false); };
    const reader::BatchHook hook(poll);
    const std::unique_ptr<ArrowBatch> batch = batches_.next();
    array = batch ? std::exchange(batch->array, {}) : ArrowArray();
    if (!batch && !std::exchange(has_ended_, true)) poll_(true);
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
  const pid_t pid_ = ::getpid();
  const std::function<void(bool)> poll_;
  Reader reader_;
  ArrowBatches batches_;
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
