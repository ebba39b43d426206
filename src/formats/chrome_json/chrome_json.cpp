// A file is an array of events, which need not be closed; an object with such an array as `traceEvents`; or a
// CPU profile alone.

#include "formats/chrome_json/chrome_json.hpp"

#include "base/text.hpp"
#include "formats/chrome_json/events.hpp"
#include "formats/chrome_json/scanner.hpp"
#include "formats/ftrace_text/line_reader.hpp"

namespace weft::chrome_json {
namespace {

static_assert(imported::Input::padding >= simdjson::SIMDJSON_PADDING);

constexpr std::string_view invalid_event = "an event is not a valid JSON object, and is skipped";

class FileReader {
 public:
  explicit FileReader(const std::string& path) : importer_(path, "Chrome JSON"), scanner_(path) {}

  std::unique_ptr<model::Trace> read() {
    // The format does not say which clock it is.
    importer_.info().clock.base = "json";
    for (std::optional<char> next; !has_stopped_ && (next = scanner_.peek());) {
      if (next != '[' && next != '{') {
        importer_.damage(scanner_.offset(), "what follows the trace is not JSON");
        break;
      }
      next == '[' ? read_events() : read_object();
    }
    profiles_.finish();
    return importer_.finish();
  }

 private:
  std::optional<std::string_view> take_value() {
    const uint64_t offset = scanner_.offset();
    const std::optional<std::string_view> value = scanner_.peek() ? scanner_.take_value() : std::nullopt;
    has_stopped_ = !value;
    if (has_stopped_) {
      importer_.damage(offset, scanner_.has_overlong_value()
                                   ? "a value is longer than 256 MiB, so the rest of the file is skipped"
                                   : "the file ends in the middle of a value");
    }
    return value;
  }

  /// Parses many events at once. If the text up to a guessed end of one is the inside of an array, the guess
  /// was right.
  bool add_guessed_events() {
    if (scanner_.offset() < guessed_until_) return false;
    const std::string_view objects = scanner_.guess_objects();
    guessed_until_ = scanner_.offset() + std::max(objects.size(), Scanner::least_guessed_bytes);
    simdjson::dom::array array;
    if (objects.empty() || parser_.parse_elements(objects).get(array) != simdjson::SUCCESS) return false;
    for (const Element element : array) {
      if (!element.is_object()) return false;
    }
    for (const Element element : array) events_.add(element.get_object().value_unsafe());
    scanner_.skip(objects.size());
    guessed_until_ = 0;
    missed_guesses_ = 0;
    return true;
  }

  /// Most files have an event on each line, and then need no scanning.
  bool add_guessed_event() {
    constexpr int most_misses = 8;
    if (missed_guesses_ == most_misses) return false;
    const std::string_view line = scanner_.guess_object();
    simdjson::dom::object object;
    if (line.empty() || parser_.parse(line).get(object) != simdjson::SUCCESS) {
      ++missed_guesses_;
      return false;
    }
    missed_guesses_ = 0;
    scanner_.skip(line.size());
    events_.add(object);
    return true;
  }

  /// Among such lines, one that lacks a quote or a brace must not take the rest of the file with it.
  bool skip_broken_line() {
    if (missed_guesses_ != 1) return false;
    const auto [next, distance] = scanner_.guess_object_after_open_line();
    if (next.empty() || !parser_.parse(next)["ph"].is_string()) return false;
    importer_.damage(scanner_.offset(), invalid_event);
    scanner_.skip(distance);
    return true;
  }

  void read_events() {
    scanner_.skip(1);
    for (std::optional<char> next; (next = scanner_.peek());) {
      if (next == ']') return scanner_.skip(1);
      if (add_guessed_events() || add_guessed_event() || skip_broken_line()) continue;
      const uint64_t offset = scanner_.offset();
      const std::optional<std::string_view> text = take_value();
      if (!text) return;
      simdjson::dom::object object;
      parser_.parse(*text).get(object) == simdjson::SUCCESS ? events_.add(object)
                                                            : importer_.damage(offset, invalid_event);
    }
  }

  void read_object() {
    scanner_.skip(1);
    std::string profile;
    while (!has_stopped_ && scanner_.peek() != '}') {
      if (!scanner_.peek()) {
        importer_.damage(scanner_.offset(), "the file ends before its object does");
        return;
      }
      const std::string key(take_value().value_or(""));
      if (has_stopped_) return;
      if (key == R"("traceEvents")" && scanner_.peek() == '[') {
        read_events();
      } else if (const std::optional<std::string_view> value = take_value()) {
        read_member(key, *value, profile);
      }
    }
    if (!has_stopped_) scanner_.skip(1);
    if (profile.empty()) return;
    profile[0] = '{';
    profile += '}';
    const size_t size = profile.size();
    profile.append(imported::Input::padding, ' ');
    const Found whole = parser_.parse({profile.data(), size});
    if (whole["nodes"].is_array()) return profiles_.add_whole(0, whole);
    if (simdjson::dom::array samples;
        whole["samples"].get(samples) == simdjson::SUCCESS && samples.size() != 0)
      importer_.skip("samples that refer to stackFrames", samples.size());
  }

  /// The members of a CPU profile are gathered in `profile`, each after a comma.
  void read_member(const std::string& key, std::string_view value, std::string& profile) {
    if (key == R"("nodes")" || key == R"("samples")" || key == R"("timeDeltas")" || key == R"("startTime")")
      profile.append(",").append(key).append(":").append(value);
    if (key != R"("systemTraceEvents")") return;
    const Found system_trace = parser_.parse(value);
    if (!system_trace.is_string()) return importer_.skip("system traces that are not ftrace's text");
    ftrace_text::LineReader lines(importer_);
    for (std::string_view rest = text_of(system_trace); !rest.empty();)
      lines.add_line(take_until(rest, '\n'), scanner_.offset() - value.size());
    lines.finish();
  }

  imported::Importer importer_;
  Scanner scanner_;
  Parser parser_;
  CpuProfiles profiles_{importer_};
  Events events_{importer_, profiles_};
  bool has_stopped_ = false;
  uint64_t guessed_until_ = 0;  ///< Before this offset, events are taken one at a time.
  int missed_guesses_ = 0;      ///< In a row.
};

}  // namespace

bool has_signature(const std::string& path) {
  // DevTools puts its metadata, source maps and all, before the events.
  constexpr size_t searched_bytes = size_t{64} << 20;
  const std::optional<char> first = Scanner(path).peek();
  if (first != '[' && first != '{') return false;
  imported::Input input(path, imported::Input::Content::text);
  const auto has = [&](std::string_view key) { return input.window().find(key) != std::string_view::npos; };
  while (input.window().size() < searched_bytes && input.extend()) {
    if (first == '[') return has(R"("ph")");
    if (has(R"("traceEvents")") || has(R"("systemTraceEvents")") || has(R"("callFrame")")) return true;
  }
  return false;
}

std::unique_ptr<model::Trace> open(const std::string& path) {
  return std::make_unique<FileReader>(path)->read();
}

}  // namespace weft::chrome_json
