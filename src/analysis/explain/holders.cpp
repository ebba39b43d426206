#include "analysis/explain/holders.hpp"

#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "analysis/runtime_work.hpp"

namespace weft::analysis {

LockKind HolderFinder::kind_of(const PastInterval& wait) {
  if (wait.is_uninterruptible) return LockKind::none;
  if (wait.is_for_gil) return LockKind::exclusive;
  if (!wait.futex.is_given) return is_semop(wait.syscall) ? LockKind::semaphore : LockKind::none;
  const auto [place, is_new] = kinds_.try_emplace(wait.stack);
  if (is_new) {
    const std::span<const Frame> frames = recent_.stacks.named(wait.stack).user;
    // A collector signals through semaphores and the like, which nobody holds.
    place->second = is_in_collector(frames) ? LockKind::none : lock_kind_of_futex(frames);
  }
  if (place->second != LockKind::pthread_rwlock) return place->second;
  // glibc's lock is aligned to 8 bytes. A writer waits for another on a word that is not, and for readers on
  // one that is.
  return wait.futex.address % 8 == 4 ? LockKind::exclusive : LockKind::shared;
}

/// The releases of a wait's futex that woke other waiters meanwhile, in order.
std::vector<HolderFinder::Handover> HolderFinder::handovers_before(const PastInterval& wait) const {
  std::span<const Release> releases =
      recent_.releases.after(static_cast<int64_t>(wait.futex.address), wait.begin_ns);
  releases = {releases.begin(), std::ranges::lower_bound(releases, wait.uncut_end_ns, {}, &Release::end_ns)};
  if (releases.empty()) return {};
  // Unrelated processes can have a futex at the same address, so count only the processes that the lock is
  // seen to pass between.
  std::set<int64_t> pids = {recent_.thread(wait.tid).pid};
  const bool is_released = wait.has_waker && !wait.is_interrupted;
  if (is_released) pids.insert(recent_.thread(wait.waker).pid);
  int64_t next_waker = is_released ? wait.waker : 0;
  std::unordered_set<int64_t> served;
  std::vector<Handover> handovers;
  for (const Release& release : releases | std::views::reverse) {
    if (release.woken == wait.tid || !pids.contains(release.woken_pid)) continue;
    pids.insert(release.waker_pid);
    // One call can wake many, and a thread can take the lock back before the one that it woke gets there.
    if (std::exchange(next_waker, release.waker) == release.waker) continue;
    served.insert(release.woken);
    handovers.push_back({release, static_cast<uint32_t>(served.size()),
                         handovers.empty() ? release.woken : handovers[0].queued_behind});
  }
  std::ranges::reverse(handovers);
  return handovers;
}

int64_t HolderFinder::sole_holder_since_ns(const HeldInterval& piece, int64_t released_ns) const {
  const PastInterval& wait = piece.interval;
  const int64_t pid = recent_.thread(wait.tid).pid;
  // An omitted thread may have run.
  const int64_t begin_ns =
      recent_.schedule.omitted_for(wait.tid).last_with_any_omitted_ns(wait.begin_ns, released_ns);
  return recent_.schedule.last_run_ns(begin_ns, released_ns, [&](const Thread& thread) {
    return thread.is_recorded && thread.tid != wait.waker && thread.tid != wait.tid &&
           (!wait.futex.is_private || thread.pid == pid || thread.pid == 0);
  });
}

/// When the thread that a release woke was next seen asleep.
int64_t HolderFinder::next_wait_ns(const Release& release, int64_t until_ns) {
  recent_.for_each_interval(release.woken, release.end_ns, until_ns, [&](const PastInterval& interval) {
    if (interval.state == State::blocked) until_ns = std::min(until_ns, interval.begin_ns);
  });
  return until_ns;
}

void HolderFinder::divide(const PastInterval& wait,
                          const std::function<void(const HeldInterval&)>& on_piece) {
  const LockKind kind = kind_of(wait);
  if (kind == LockKind::none) return on_piece({wait});
  int64_t covered_ns = wait.begin_ns;
  const auto emit = [&](HeldInterval piece, int64_t end_ns) {
    piece.interval.is_continued |= covered_ns != wait.begin_ns;
    piece.interval.begin_ns = covered_ns;
    piece.interval.end_ns = std::min(end_ns, wait.end_ns);
    if (piece.interval.end_ns <= covered_ns) return;
    covered_ns = piece.interval.end_ns;
    on_piece(piece);
  };
  const Release* previous = nullptr;
  const auto emit_until_release = [&](HeldInterval piece, int64_t released_ns) {
    piece.interval.begin_ns = covered_ns;
    if (piece.interval.has_waker && !piece.interval.is_interrupted && covered_ns < wait.end_ns) {
      HeldInterval uncertain = piece;
      uncertain.holders = kind == LockKind::shared ? Holders::readers : Holders::several;
      // Other releases may have been omitted.
      emit(uncertain,
           recent_.schedule.omitted_for(wait.tid).last_with_all_omitted_ns(covered_ns, released_ns));
      if (kind == LockKind::shared || kind == LockKind::semaphore) {
        emit(uncertain, sole_holder_since_ns(piece, released_ns));
      } else if (kind == LockKind::exclusive && previous != nullptr &&
                 previous->woken != piece.interval.waker) {
        // Another thread took the lock before the woken one. Until that one sleeps again, a release wakes
        // nobody.
        emit(uncertain, next_wait_ns(*previous, released_ns));
      }
    }
    emit(piece, released_ns);
  };
  const std::vector<Handover> handovers =
      wait.futex.is_given ? handovers_before(wait) : std::vector<Handover>();
  for (const Handover& handover : handovers) {
    HeldInterval piece = {wait, Holders::one, handover.queue_length, handover.queued_behind};
    piece.interval.has_waker = true;
    piece.interval.is_interrupted = false;
    piece.interval.interrupt = Interrupt::none;
    piece.interval.waker = handover.release.waker;
    piece.interval.waker_stack = handover.release.waker_stack;
    emit_until_release(piece, handover.release.end_ns);
    previous = &handover.release;
  }
  emit_until_release({wait}, wait.uncut_end_ns);
}

}  // namespace weft::analysis
