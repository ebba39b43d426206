#pragma once

// Reads weft's traces and other tracers' files as one sequence of events in time order.
//
//   auto reader = weft::Reader::open({"host.dat", "weft.trace"});
//   const auto next = reader.field("sched:sched_switch", "next_pid");
//   reader.follow("sched:sched_switch", [&](const weft::Event& event) { ++runs[event.get<int64_t>(next)]; });
//   reader.iterate();

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/error.hpp>
#include <weft/event.hpp>

namespace weft {
namespace detail {
struct ReaderAccess;
}

/// What a callback may return. One that returns nothing always proceeds.
enum class Flow : uint8_t { proceed, stop };

/// Holds any callable that takes `const Item&` and returns a Flow or nothing.
template <class Item>
class Callback {
 public:
  Callback() = default;
  template <std::invocable<const Item&> Callable>
    requires(!std::is_same_v<Callable, Callback>)
  Callback(Callable callable)
      : function_([callable = std::move(callable)](const Item& item) mutable -> Flow {
          if constexpr (std::is_void_v<std::invoke_result_t<Callable&, const Item&>>) {
            callable(item);
            return Flow::proceed;
          } else {
            return callable(item);
          }
        }) {}

  explicit operator bool() const { return static_cast<bool>(function_); }
  Flow operator()(const Item& item) const { return function_(item); }

 private:
  std::function<Flow(const Item&)> function_;
};

/// Failures throw Error. Use a reader from one thread at a time; callbacks run on the thread that iterates.
///
/// `events` is always a pattern: a full name, a system or a name alone, or a glob of any of them, as in
/// "sched:sched_switch", "sched" and "*:sys_enter_*". One that matches no event type is an error (ENOENT).
class WEFT_API Reader {
 public:
  /// A path is a tracer's file, an archive of a trace, a CTF trace, or a folder with CTF traces anywhere
  /// below it.
  static Reader open(const std::vector<std::string>& paths);
  static Reader open(std::initializer_list<std::string> paths) {
    return open(std::vector<std::string>(paths));
  }
  static Reader open(const std::string& path) { return open({path}); }

  /// One of weft's own traces, to be read while it is being recorded:
  ///
  ///   do reader.iterate(callback); while (reader.wait_for_more());
  ///
  /// Events may be declared later, so a pattern or field that matches nothing yet is no error.
  static Reader open_live(const std::string& path);
  /// Waits for the recorder to write more, for at most `timeout_ns`; false once the recording has ended and
  /// all of it has been iterated. Views of event_types() and of a trace's information expire.
  bool wait_for_more(int64_t timeout_ns = INT64_MAX);

  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  /// In the order of the paths.
  std::span<const TraceInfo> traces() const;
  /// Every kind of event that the traces declare, whether or not it occurs.
  std::span<const EventType* const> event_types() const;
  /// As Event::kernel_symbol, for one of traces().
  std::string_view kernel_symbol(size_t trace, uint64_t address) const;
  /// Looks up a field or context in the matching event types, at least one of which must have it.
  FieldHandle field(std::string_view events, std::string_view name);

  /// Followers of an event are called in the order added, and before iterate's own callback.
  void follow(std::string_view events, Callback<Event> follower);
  void follow(std::string_view system, std::string_view name, Callback<Event> follower);
  void follow_losses(Callback<Loss> follower);

  // The selection. An event must pass all of it before any callback sees it. It can change at any time.

  /// Keeps only the matching events. Further calls add to them.
  void select_events(std::string_view events);
  /// An empty list selects all again.
  void select_cpus(const std::vector<int32_t>& cpus);
  /// Keeps the events whose pid or tid is listed.
  void select_pids(const std::vector<int64_t>& pids);
  /// A condition in the kernel's filter syntax. A comparison with a field that an event lacks is false.
  void filter(std::string_view expression);
  /// A condition for the matching events alone.
  void filter(std::string_view events, std::string_view expression);

  // These start the iteration afresh.

  /// Keeps the events from `begin_ns` to `end_ns`, both included, without reading the rest.
  void select_time(int64_t begin_ns, int64_t end_ns = INT64_MAX);
  /// Gives the latest event first.
  void set_reverse(bool reverse);
  /// Adds to the times of one of traces(), on top of the reader's own alignment of clocks.
  void set_offset(size_t trace, int64_t offset_ns);
  /// Goes to the first event at or after a time; in reverse, to the last one at or before it.
  void seek(int64_t time_ns);
  void rewind();

  /// Calls the followers, and `callback` for every selected event. Returns Flow::stop if any of them did:
  /// the others still see that event, and the next call resumes after it. With nobody to call: EINVAL.
  Flow iterate(const Callback<Event>& callback = {});
  /// The next selected event, once its followers have seen it; null at the end. Flow::stop has no effect
  /// here.
  const Event* next();

  /// Calls `handler` for the warnings so far, and then for each as it arises.
  void on_warning(std::function<void(const Warning&)> handler);
  /// The first thousand warnings. The view expires when the reader next reads.
  std::span<const Warning> warnings() const;

  class Iterator {
   public:
    using value_type = Event;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Reader& reader) : reader_(&reader), event_(reader.next()) {}
    const Event& operator*() const { return *event_; }
    const Event* operator->() const { return event_; }
    Iterator& operator++() {
      event_ = reader_->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return event_ == nullptr; }

   private:
    Reader* reader_;
    const Event* event_;
  };
  /// Goes on from where the reader stands.
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend detail::ReaderAccess;
  struct State;
  explicit Reader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weft
