#include "present/events/json_fields.hpp"
#include "present/events/printer.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

class JsonlPrinter : public Printer {
 public:
  JsonlPrinter(const Reader& reader, Symbolizer& symbolizer, Output& output)
      : output_(output), fields_(reader, symbolizer), has_many_traces_(reader.traces().size() > 1) {}

  void print(const Event& event) override {
    put_number("{\"ts\":", event.type().has_time ? std::optional(event.time_ns()) : std::nullopt);
    output_.put(",\"event\":");
    fields_.put_name(output_, event);
    put_number(",\"cpu\":", event.cpu());
    put_number(",\"pid\":", event.pid());
    put_number(",\"tid\":", event.tid());
    const std::string_view comm = event.comm();
    comm.empty() ? output_.put(",\"comm\":null") : put_text(",\"comm\":", comm);
    output_.put(",\"fields\":");
    fields_.put_fields(output_, event);
    output_.put(",\"context\":");
    fields_.put_context(output_, event);

    message_.clear();
    if (event.append_message(message_)) put_text(",\"message\":", message_);
    if (!event.instance().empty()) put_text(",\"instance\":", event.instance());
    if (has_many_traces_) put_number(",\"trace\":", event.trace());
    output_.put('}');
    output_.end_line();
  }

  void print(const Loss& loss) override {
    put_number("{\"ts\":", loss.begin_ns);
    output_.put(',');
    put_json_loss(output_, loss);
    output_.put('}');
    output_.end_line();
  }

 private:
  void put_number(std::string_view key, std::optional<int64_t> number) {
    output_.put(key);
    put_json_number(output_, number);
  }
  void put_text(std::string_view key, std::string_view text) {
    output_.put(key);
    put_json_string(output_, text);
  }

  Output& output_;
  JsonFields fields_;
  bool has_many_traces_;
  std::string message_;
};

}  // namespace

std::unique_ptr<Printer> make_jsonl_printer(const Reader& reader, Symbolizer& symbolizer, Output& output) {
  return std::make_unique<JsonlPrinter>(reader, symbolizer, output);
}

}  // namespace weft::present
