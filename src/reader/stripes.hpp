#pragma once

// Work on a reader's events that uses several cores, though its results come in the events' order.
//
// Each thread has a reader of its own and passes every event, so the threads share nothing but the results.
// All cut the events into the same stripes. The first thread to reach a stripe works on it, and the others
// only skip it, which is several times quicker.

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include <weft/reader.hpp>

namespace weft::reader {

/// What a stripe, or a piece of a large one, has been made into.
struct Part {
  virtual ~Part() = default;
};

/// One thread's pass over the events.
class StripeWorker {
 public:
  enum class Reached : uint8_t { end_of_part, end_of_stripe, end_of_events };

  virtual ~StripeWorker() = default;
  virtual Reached work(std::unique_ptr<Part>& part) = 0;
  /// Passes a whole stripe.
  virtual Reached skip() = 0;
};

/// Whether the traces are large enough for this to pay, and cost little to open again.
bool is_worth_striping(const Reader& reader);

class Stripes {
 public:
  /// Is called on a helper's thread, with a reader that has no selection and outlives the result.
  using MakeHelper = std::function<std::unique_ptr<StripeWorker>(Reader&)>;

  /// `own` reads `reader` on the calling thread, which therefore gets every loss and warning. Without
  /// `make_helper` it does all the work.
  Stripes(Reader& reader, StripeWorker& own, MakeHelper make_helper);
  Stripes(const Stripes&) = delete;
  ~Stripes();

  /// Null at the end. Throws what a worker has thrown, and Error if the threads have read different events.
  std::unique_ptr<Part> next();

 private:
  using Reached = StripeWorker::Reached;
  /// The last record of a stripe: its time, its stream and its position there.
  using Ending = std::tuple<int64_t, size_t, uint64_t>;
  struct Place {
    const Reader* reader = nullptr;
    uint64_t stripe = 0;
    bool is_working = false;
    bool has_ended = false;
    size_t waiting_parts = 0;
  };
  struct Result {
    Place* maker;
    Reached reached = Reached::end_of_events;
    std::unique_ptr<Part> part = {};
    Ending ending = {};
    std::exception_ptr failure = {};
    std::vector<Warning> warnings = {};
  };

  void help(Place& place);
  void advance(StripeWorker& worker, Place& place, std::vector<Warning>& warnings,
               std::unique_lock<std::mutex>& lock);
  std::unique_ptr<Part> take_first(std::unique_lock<std::mutex>& lock);

  Reader& reader_;
  StripeWorker& own_;
  const MakeHelper make_helper_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::deque<Place> places_{1};                         ///< The calling thread's, and then each helper's.
  std::multimap<uint64_t, Result> results_;             ///< By stripe.
  std::deque<std::pair<Reached, Ending>> own_endings_;  ///< From the due stripe on.
  uint64_t unclaimed_stripe_ = 0, due_stripe_ = 0;
  bool has_ended_ = false;
  std::vector<std::jthread> helpers_;  ///< Declared last, since they use the other members.
};

}  // namespace weft::reader
