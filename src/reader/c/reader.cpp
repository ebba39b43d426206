#include <cerrno>

#include "reader/c/bridge.hpp"

namespace weft::reader {
namespace {

// A fixed buffer, since reporting that memory has run out must not need any.
thread_local char last_error[2048];

void report(int code, std::string_view message) {
  last_error[message.copy(last_error, sizeof last_error - 1)] = '\0';
  errno = code;
}

template <class Work>
int change(weft_reader* reader, Work&& work) {
  return guarded(-1, [&] {
    work(required(reader)->reader);
    return 0;
  });
}

template <class Item, class Function>
Callback<Item> callback_of(Function* function, void* data) {
  if (function == nullptr) return {};
  return [function, data](const Item& item) {
    return function(wrap(&item), data) == 0 ? Flow::proceed : Flow::stop;
  };
}

}  // namespace

void report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    report(ENOMEM, "out of memory");
  } catch (const std::exception& error) {
    report(EIO, error.what());
  } catch (...) {
    report(ECANCELED, "a callback threw an exception");
  }
}

}  // namespace weft::reader

using namespace weft;
using namespace weft::reader;

const char* weft_last_error() { return last_error; }

weft_reader* weft_open(const char* const* paths, size_t count) {
  return guarded<weft_reader*>(nullptr,
                               [&] { return new weft_reader{Reader::open(strings_of(paths, count))}; });
}

weft_reader* weft_open_live(const char* path) {
  return guarded<weft_reader*>(nullptr, [&] { return new weft_reader{Reader::open_live(required(path))}; });
}

int weft_wait_for_more(weft_reader* reader, int64_t timeout_ns) {
  return guarded(-1, [&] { return required(reader)->reader.wait_for_more(timeout_ns) ? 1 : 0; });
}

void weft_close(weft_reader* reader) { delete reader; }

size_t weft_trace_count(const weft_reader* reader) {
  return reader != nullptr ? reader->reader.traces().size() : 0;
}

const char* weft_trace_path(const weft_reader* reader, size_t trace) {
  if (trace < weft_trace_count(reader)) return reader->reader.traces()[trace].path.c_str();
  report(EINVAL, "there is no such trace");
  return nullptr;
}

bool weft_trace_is_complete(const weft_reader* reader, size_t trace) {
  return trace < weft_trace_count(reader) && reader->reader.traces()[trace].complete;
}

int weft_on_warning(weft_reader* reader, weft_warning_callback* callback, void* data) {
  return change(reader, [&](Reader& inner) {
    reader->warn = nullptr;
    if (callback == nullptr) return inner.on_warning({});
    inner.on_warning(reader->warn = [callback, data](const Warning& warning) {
      callback(warning.path.c_str(), warning.offset ? static_cast<int64_t>(*warning.offset) : -1,
               warning.message.c_str(), warning.is_damage, data);
    });
  });
}

const weft_field* weft_find_field(weft_reader* reader, const char* events, const char* name) {
  return guarded<const weft_field*>(nullptr, [&] {
    const weft_field field{required(reader)->reader.field(required(events), required(name))};
    return &reader->fields.emplace_back(field);
  });
}

int weft_follow(weft_reader* reader, const char* system, const char* name, weft_event_callback* callback,
                void* data) {
  return change(reader, [&](Reader& inner) {
    inner.follow(system != nullptr ? system : "", required(name), callback_of<Event>(callback, data));
  });
}

int weft_follow_losses(weft_reader* reader, weft_loss_callback* callback, void* data) {
  return change(reader, [&](Reader& inner) { inner.follow_losses(callback_of<Loss>(callback, data)); });
}

int weft_select_events(weft_reader* reader, const char* events) {
  return change(reader, [&](Reader& inner) { inner.select_events(required(events)); });
}

int weft_select_cpus(weft_reader* reader, const int32_t* cpus, size_t count) {
  return change(reader, [&](Reader& inner) { inner.select_cpus(list_of(cpus, count)); });
}

int weft_select_pids(weft_reader* reader, const int64_t* pids, size_t count) {
  return change(reader, [&](Reader& inner) { inner.select_pids(list_of(pids, count)); });
}

int weft_filter(weft_reader* reader, const char* events, const char* expression) {
  return change(reader, [&](Reader& inner) {
    events != nullptr ? inner.filter(events, required(expression)) : inner.filter(required(expression));
  });
}

int weft_select_time(weft_reader* reader, int64_t begin_ns, int64_t end_ns) {
  return change(reader, [&](Reader& inner) { inner.select_time(begin_ns, end_ns); });
}

int weft_set_reverse(weft_reader* reader, bool reverse) {
  return change(reader, [&](Reader& inner) { inner.set_reverse(reverse); });
}

int weft_set_offset(weft_reader* reader, size_t trace, int64_t offset_ns) {
  return change(reader, [&](Reader& inner) { inner.set_offset(trace, offset_ns); });
}

int weft_seek(weft_reader* reader, int64_t time_ns) {
  return change(reader, [&](Reader& inner) { inner.seek(time_ns); });
}

int weft_rewind(weft_reader* reader) {
  return change(reader, [](Reader& inner) { inner.rewind(); });
}

int weft_iterate(weft_reader* reader, weft_event_callback* callback, void* data) {
  return guarded(-1, [&] {
    return required(reader)->reader.iterate(callback_of<Event>(callback, data)) == Flow::stop ? 1 : 0;
  });
}

const weft_event* weft_next(weft_reader* reader) {
  return guarded<const weft_event*>(nullptr, [&] {
    const Event* const event = required(reader)->reader.next();
    if (event == nullptr) errno = 0;
    return wrap(event);
  });
}
