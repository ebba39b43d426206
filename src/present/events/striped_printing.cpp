#include "present/events/striped_printing.hpp"

#include <set>

#include "reader/selection.hpp"
#include "reader/stripes.hpp"

namespace weft::present {
namespace {

/// The text of so many fits in a core's own cache.
constexpr uint64_t stripe_events = 2048;
constexpr size_t max_part_bytes = size_t{1} << 20;

struct TextPart : reader::Part {
  Output text;
};

/// Passes on each warning once, whichever threads' symbolizers give it.
class SymbolWarnings {
 public:
  explicit SymbolWarnings(std::function<void(const Warning&)> pass_on) : pass_on_(std::move(pass_on)) {}

  void operator()(const Warning& warning) {
    const std::lock_guard lock(mutex_);
    if (pass_on_ && given_.emplace(warning.path, warning.message).second) pass_on_(warning);
  }

 private:
  std::function<void(const Warning&)> pass_on_;
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> given_;
};

class PrintingWorker : public reader::StripeWorker {
 public:
  PrintingWorker(Reader& reader, const PrintingPlan& plan)
      : reader_(reader),
        symbolizer_(reader, plan.symbols),
        printer_(plan.make_printer(reader, symbolizer_, text_)),
        heading_(text_.view()) {
    text_.truncate(0);
    reader.set_reverse(plan.is_reverse);
    if (plan.prints_losses)
      reader.follow_losses(
          [this](const Loss& loss) { is_skipping_ ? printer_->skip(loss) : printer_->print(loss); });
  }

  Reached work(std::unique_ptr<reader::Part>& part) override {
    is_skipping_ = false;
    text_.room(last_part_bytes_ + last_part_bytes_ / 8);
    Reached reached = Reached::end_of_events;
    reader_.iterate([&](const Event& event) {
      printer_->print(event);
      const bool is_last = ends_stripe();
      if (!is_last && text_.size() < max_part_bytes) return Flow::proceed;
      reached = is_last ? Reached::end_of_stripe : Reached::end_of_part;
      return Flow::stop;
    });
    if (reached == Reached::end_of_events) printer_->flush();
    last_part_bytes_ = text_.size();
    auto made = std::make_unique<TextPart>();
    std::swap(made->text, text_);
    part = std::move(made);
    return reached;
  }

  Reached skip() override {
    is_skipping_ = true;
    const Flow flow = reader_.iterate([&](const Event& event) {
      printer_->skip(event);
      return ends_stripe() ? Flow::stop : Flow::proceed;
    });
    return flow == Flow::stop ? Reached::end_of_stripe : Reached::end_of_events;
  }

  /// What a printer writes before the first event.
  const std::string& heading() const { return heading_; }
  uint64_t event_count() const { return event_count_; }

 private:
  bool ends_stripe() {
    if (++event_count_ < stripe_end_ || printer_->may_hold_text()) return false;
    stripe_end_ = event_count_ + stripe_events;
    return true;
  }

  Reader& reader_;
  Symbolizer symbolizer_;
  Output text_;
  const std::unique_ptr<Printer> printer_;
  const std::string heading_;
  bool is_skipping_ = false;
  uint64_t event_count_ = 0, stripe_end_ = stripe_events;
  size_t last_part_bytes_ = 0;
};

}  // namespace

uint64_t print_in_stripes(Reader& reader, PrintingPlan plan, Output& output) {
  SymbolWarnings warnings(plan.symbols.on_warning);
  plan.symbols.on_warning = std::ref(warnings);
  const reader::Selection selection = reader::selection_of(reader);
  PrintingWorker own(reader, plan);
  output.put(own.heading());
  reader::Stripes stripes(reader, own, [&](Reader& copy) {
    selection.apply(copy);
    return std::make_unique<PrintingWorker>(copy, plan);
  });
  while (const std::unique_ptr<reader::Part> part = stripes.next())
    output.write(static_cast<const TextPart&>(*part).text.view());
  return own.event_count();
}

}  // namespace weft::present
