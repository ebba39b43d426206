#include "binding/cursor.hpp"

#include <algorithm>
#include <utility>

#include "base/clock.hpp"
#include "base/names.hpp"
#include "reader/batch_hook.hpp"
#include "tables/catalog.hpp"

namespace weft::python {
namespace {

/// How long the GIL is held at a time. A waiting thread asks for it only after Python's switch interval, so
/// this must be longer than that.
constexpr int64_t gil_slice_ns = 20'000'000;

[[noreturn]] void throw_closed() {
  PyErr_SetString(PyExc_ValueError, "the reader is closed");
  throw PythonError();
}

}  // namespace

Reader Query::open() const {
  std::optional<Reader> reader;
  without_gil([&] { reader = is_live ? Reader::open_live(paths.at(0)) : Reader::open(paths); });
  for (const auto& [trace, offset_ns] : offsets_ns) reader->set_offset(trace, offset_ns);
  if (!groups.empty()) {
    for (const std::string& pattern : groups.back()) reader->select_events(pattern);
  }
  for (const auto& [events, expression] : filters)
    events ? reader->filter(*events, expression) : reader->filter(expression);
  reader->select_cpus(cpus);
  reader->select_pids(pids);
  reader->select_time(begin_ns, end_ns);
  reader->set_reverse(is_reverse);
  return std::move(*reader);
}

bool Query::selects(const EventType& type) const {
  return std::ranges::all_of(groups, [&](const std::vector<std::string>& group) {
    return std::ranges::any_of(group, [&](const std::string& pattern) {
      return type.name == pattern || event_matches(pattern, type.name);
    });
  });
}

struct Cursor::Open {
  Open(Query given, PyObject* frame_class)
      : query(std::move(given)),
        reader(query.open()),
        symbols{query.symbol_folders, query.wants_lines, note_warning()},
        converter(reader, symbols, frame_class) {
    reader.on_warning(note_warning());
    reader.follow_losses([this](const Loss& loss) {
      if (!reports_losses) return Flow::proceed;
      losses.push_back(loss);
      return Flow::stop;
    });
  }

  std::function<void(const Warning&)> note_warning() {
    return [this](const Warning& warning) { warnings.push_back(warning); };
  }

  bool selects(const EventType& type) {
    if (type.index >= matches_by_type.size()) matches_by_type.resize(type.index + 1);
    std::optional<bool>& matches = matches_by_type[type.index];
    if (!matches) matches = query.selects(type);
    return *matches;
  }

  std::vector<const EventType*> selected_types() {
    std::vector<const EventType*> types;
    for (const EventType* type : reader.event_types()) {
      if (selects(*type)) types.push_back(type);
    }
    return types;
  }

  tables::Options table_options() {
    return {.symbols = symbols,
            .on_loss = [this](const Loss& loss) { losses.push_back(loss); },
            .selects = [this](const EventType& type) { return query.selects(type); }};
  }

  const Query query;
  std::vector<std::optional<bool>> matches_by_type;  ///< By EventType::index.
  std::vector<Loss> losses;
  std::vector<Warning> warnings;
  Reader reader;
  const SymbolOptions symbols;
  Converter converter;
  bool reports_losses = true;  ///< An analysis accounts for them itself, and must not be stopped.

  Object taken;
  const Callback<Event> take = [this](const Event& event) {
    if (!selects(event.type())) return Flow::proceed;
    taken = converter.event(event);
    return Flow::stop;
  };
};

Cursor::Cursor(const Query& query, PyObject* frame_class)
    : open_(std::make_unique<Open>(query, frame_class)) {}

Cursor::~Cursor() { release(); }

void Cursor::release() {
  is_closed_ = true;
  // A reader would wait for its thread, which a forked child does not have.
  if (fork_count() != fork_count_at_open_) std::ignore = open_.release();
  open_.reset();
}

void Cursor::close() {
  is_closed_ = true;
  if (!is_busy_) release();
}

template <class Work>
auto Cursor::use(const Work& work) {
  if (is_closed_) throw_closed();
  if (is_busy_) throw Error(EBUSY, "this iteration is in use", {}, "give each thread an iterator of its own");
  if (fork_count() != fork_count_at_open_)
    throw Error(EINVAL, "an iteration cannot go on after a fork", {}, "start a new one in the child");
  struct Busy {
    Cursor& cursor;
    bool has_succeeded = false;
    ~Busy() {
      cursor.is_busy_ = false;
      if (!has_succeeded || cursor.is_closed_) cursor.release();
    }
  } busy{*this};
  is_busy_ = true;
  const reader::BatchHook batch_hook(poll_);
  auto result = work(*open_);
  busy.has_succeeded = true;
  return result;
}

void Cursor::poll() {
  if (const uint64_t now_ns = monotonic_ns(); now_ns >= next_yield_ns_) {
    if (next_yield_ns_ != 0) without_gil([] {});
    next_yield_ns_ = monotonic_ns() + gil_slice_ns;
  }
  if (PyErr_CheckSignals() != 0) throw PythonError();
  if (is_closed_) throw_closed();
}

Object Cursor::next() {
  return use([this](Open& open) {
    for (bool has_more = true; !open.taken && open.losses.empty() && open.warnings.empty();) {
      if (!has_more) return none();
      if (open.reader.iterate(open.take) == Flow::stop) break;
      has_more = open.query.is_live;
      if (!has_more) continue;
      without_gil([&] { has_more = open.reader.wait_for_more(gil_slice_ns); });
      poll();
    }
    return open.losses.empty() && open.warnings.empty() ? std::move(open.taken) : boolean(false);
  });
}

std::vector<Column> Cursor::columns(const std::optional<std::vector<std::string>>& names,
                                    const std::optional<std::string>& table) {
  return use([&](Open& open) {
    return read_table(open.reader, open.table_options(), table, names, open.converter);
  });
}

Object Cursor::explain(ExplainOptions options) {
  return use([&](Open& open) {
    open.reports_losses = false;
    options.symbols = open.symbols;
    return text(explain_as_json(open.reader, options));
  });
}

Object Cursor::origin(const std::string& target, OriginOptions options) {
  return use([&](Open& open) {
    options.symbols = open.symbols;
    return text(origin_as_json(open.reader, target, options));
  });
}

Object Cursor::profile(ProfileRequest request) {
  return use([&](Open& open) {
    open.reports_losses = false;
    request.options.symbols = open.symbols;
    return text(profile_as_json(open.reader, request, open.warnings));
  });
}

Object Cursor::take_notices() {
  return use([](Open& open) {
    const auto each = [](const auto& item) { return convert(item); };
    return tuple(tuple_of(std::exchange(open.losses, {}), each),
                 tuple_of(std::exchange(open.warnings, {}), each));
  });
}

Object Cursor::traces() {
  return use([](Open& open) {
    return tuple_of(open.reader.traces(), [](const TraceInfo& info) { return convert(info); });
  });
}

Object Cursor::table_names() {
  return use(
      [](Open& open) { return tuple_of(tables::Catalog(open.reader, open.table_options()).names(), text); });
}

Object Cursor::event_types() {
  return use([](Open& open) {
    return tuple_of(open.selected_types(), [](const EventType* type) { return convert(*type); });
  });
}

}  // namespace weft::python
