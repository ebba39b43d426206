// The markers are LETTER|PID|..., and by their letter go on with:
//
//   B  NAME          a slice begins on the thread       E                 the thread's latest slice ends
//   S  NAME|COOKIE   an asynchronous slice begins       F  NAME|COOKIE    it ends
//   G  TRACK|NAME|COOKIE   the same, on a named track   H  TRACK|COOKIE   it ends
//   I  NAME          an instant                         N  TRACK|NAME     an instant on a named track
//   C  NAME|VALUE    a counter

#include "formats/imported/atrace.hpp"

#include <cctype>

#include "base/text.hpp"
#include "base/whole_number.hpp"

namespace weft::imported {
namespace {

/// Removes and returns what follows the last bar.
std::string_view take_last_part(std::string_view& text) {
  const size_t bar = text.rfind('|');
  if (bar == std::string_view::npos) return {};
  const std::string_view last = text.substr(bar + 1);
  text = text.substr(0, bar);
  return last;
}

/// Android puts serial numbers and addresses in names, as in "Choreographer#doFrame 81234", which would make
/// each such slice a kind of its own. Returns an empty string for a name that has none.
std::string fold_numbers(std::string_view name) {
  constexpr size_t least_digits = 3;
  const auto is_in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::string folded;
  size_t copied = 0;
  for (size_t begin = 0, end = 0; begin < name.size(); begin = end + 1) {
    for (end = begin; end < name.size() && is_in_word(name[end]);) ++end;
    const std::string_view word = name.substr(begin, end - begin);
    if (word.size() < least_digits ||
        !(word.starts_with("0x") || word.find_first_not_of("0123456789") == std::string_view::npos))
      continue;
    folded.append(name.substr(copied, begin - copied)).append("{id}");
    copied = end;
  }
  return copied == 0 ? folded : folded.append(name.substr(copied));
}

bool add_counter_value(std::string_view text, Fields& fields) {
  if (const std::optional<int64_t> whole = whole_number<int64_t>(text)) {
    fields.add_signed("value", *whole);
    return true;
  }
  const std::optional<double> real = whole_number<double>(text);
  if (real) fields.add_real("value", *real);
  return real.has_value();
}

}  // namespace

bool add_atrace_marker(Importer& importer, Draft marker, std::string_view text, Fields& fields) {
  text = trim(text.substr(0, text.find('\0')));
  const std::string_view letter = take_until(text, '|');
  const std::string_view pid_text = take_until(text, '|');
  const std::optional<int32_t> pid = whole_number<int32_t>(pid_text);
  const std::optional<int64_t> tid = importer.threads[marker.thread].tid;
  if (letter.size() != 1 || !tid || (!pid && (letter != "E" || !pid_text.empty()))) return false;

  std::string_view name = text;
  const auto set_key = [&](bool is_begin, std::string_view track, std::string_view cookie) {
    marker.purpose = is_begin ? Purpose::keyed_begin : Purpose::keyed_end;
    marker.track = track_of(track_of(pid.value_or(0), track), cookie);
    if (is_begin) fields.add_text("cookie", cookie);
  };
  switch (letter[0]) {
    case 'B':
    case 'E':
      marker.purpose = letter == "B" ? Purpose::span_begin : Purpose::span_end;
      marker.track = track_of(*tid, "atrace");
      if (letter == "E") name = {};
      // Another process can be named as the owner of a counter or an asynchronous slice, but not of these.
      if (pid > 0) importer.threads.set_process(*tid, pid.value_or(0));
      break;
    case 'S':
    case 'F': {
      const std::string_view cookie = take_last_part(name);
      set_key(letter == "S", name, cookie);
      break;
    }
    case 'G':
    case 'H': {
      const std::string_view cookie = take_last_part(name), track = take_until(name, '|');
      set_key(letter == "G", track, cookie);
      if (letter == "G") fields.add_text("track", track);
      break;
    }
    case 'N':
      fields.add_text("track", take_until(name, '|'));
      break;
    case 'I':
      break;
    case 'C':
      name = take_until(text, '|');
      marker.purpose = Purpose::counter;
      if (!add_counter_value(take_until(text, '|'), fields)) return false;
      break;
    default:
      return false;
  }
  const std::string folded = letter == "C" ? std::string() : fold_numbers(name);
  if (!folded.empty()) fields.add_text("name", name);
  marker.name = importer.qualify("atrace", folded.empty() ? name : folded);
  marker.author = Author::program;
  importer.add(marker, fields);
  return true;
}

}  // namespace weft::imported
