#include "analysis/runtime_work.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::analysis {
namespace {

using Prefixes = std::initializer_list<std::string_view>;

bool has_prefix(std::string_view name, Prefixes prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_in_jvm(const Frame& frame, Prefixes functions) {
  return frame.module == "libjvm.so" && has_prefix(frame.symbol, functions);
}

bool is_of_jdk(const Frame& frame) {
  return has_prefix(frame.symbol, {"java.", "javax.", "jdk.", "sun.", "com.sun."});
}

bool is_of_java_collector(const Frame& frame) {
  return is_in_jvm(frame,
                   {// Pauses, and the threads that work in them or beside the program.
                    "VM_G1", "VM_GC_", "VM_GenCollect", "VM_SerialCollect", "VM_SerialGC", "VM_ParallelGC",
                    "VM_ParallelCollect", "VM_CollectFor", "VM_CMS_", "VM_Z", "VM_X", "VM_Shenandoah",
                    "GangWorker::", "WorkerThread::run", "GCTaskThread::", "ConcurrentGCThread::run",
                    // A thread that needs memory, or has asked for a collection.
                    "JVM_GC", "G1CollectedHeap::do_collection_pause", "G1CollectedHeap::try_collect",
                    "GCLocker::stall_until_clear", "MetaspaceGC::", "ShenandoahPacer::",
                    "ShenandoahHeap::collect", "ShenandoahControlThread::handle_",
                    "ShenandoahController::handle_", "ZPageAllocator::alloc_page_stall",
                    "XPageAllocator::alloc_page_stall", "CollectedHeap::satisfy_failed_metadata_allocation"});
}

bool is_of_v8_collector(std::string_view name) {
  return take_prefix(name, "v8::internal::") &&
         has_prefix(name, {"Heap::CollectGarbage", "Heap::CollectAll", "Heap::PerformGarbageCollection",
                           "Heap::StartIncrementalMarking(", "Heap::FinalizeIncrementalMarking", "Scavenger",
                           "MarkCompactCollector::", "MinorMarkSweepCollector::", "IncrementalMarking::Step",
                           "IncrementalMarking::Advance", "IncrementalMarkingJob::Task",
                           "ConcurrentMarking::Run", "Sweeper::"});
}

bool is_of_go_collector(std::string_view name) {
  return take_prefix(name, "runtime.") &&
         (name == "GC" || has_prefix(name, {"gcAssistAlloc", "gcParkAssist", "gcStart", "gcMarkDone",
                                            "gcMarkTermination", "gcBgMarkWorker", "gcDrain", "gcWaitOnMark",
                                            "bgsweep", "sweepone", "deductSweepCredit"}));
}

/// By the classes of the JDK that the program called. Most of them wait in a lock's or a condition's code.
std::optional<Cause> cause_of_jdk_call(std::string_view method) {
  if (method.starts_with("java.lang.Thread.sleep")) return Cause::sleep;
  if (method == "java.lang.Thread.join") return Cause::join;
  if (method.starts_with("java.lang.Object.wait")) return Cause::condition;
  if (method == "java.lang.ProcessImpl.waitFor" || method == "java.lang.UNIXProcess.waitFor")
    return Cause::child;
  if (!take_prefix(method, "java.util.concurrent.")) return std::nullopt;
  if (has_prefix(method, {"FutureTask.get", "CompletableFuture.get", "CompletableFuture.join",
                          "ForkJoinTask.get", "ForkJoinTask.join"}))
    return Cause::future;
  if (has_prefix(method, {"CountDownLatch.", "CyclicBarrier.", "Phaser."})) return Cause::barrier;
  if (method.starts_with("Semaphore.")) return Cause::semaphore;
  if (method.find("$ConditionObject.await") != std::string_view::npos) return Cause::condition;
  if (has_prefix(method, {"locks.Reentrant", "locks.StampedLock"})) return Cause::lock;
  return std::nullopt;
}

}  // namespace

bool is_of_script_library(const Frame& frame) {
  return frame.module == "[java]" ? is_of_jdk(frame) : frame.file.starts_with("node:");
}

bool is_of_script_package(const Frame& frame) {
  if (frame.module != "[java]") return frame.file.find("/node_modules/") != std::string_view::npos;
  return has_prefix(
      frame.symbol,
      {// Languages, servers and frameworks.
       "kotlin.", "kotlinx.", "scala.", "clojure.", "jakarta.", "org.apache.", "org.eclipse.jetty.",
       "org.springframework.", "io.netty.", "io.vertx.", "io.undertow.", "io.grpc.", "reactor.core.",
       // Clients and utilities.
       "org.hibernate.", "com.zaxxer.hikari.", "org.postgresql.", "com.mysql.", "redis.clients.", "okhttp3.",
       "okio.", "com.fasterxml.", "com.google.common.", "com.google.gson.", "com.google.protobuf.",
       "org.slf4j.", "ch.qos.logback."});
}

bool is_of_virtual_machine(const Frame& frame) {
  const bool has_name_of_node = frame.module == "node" || frame.module == "nodejs";
  return has_name_of_node ||
         has_prefix(frame.module, {"libnode.so", "libuv.so", "libjvm.so", "libjava.so", "libjli.so",
                                   "libnio.so", "libnet.so", "libzip.so", "libjimage.so"});
}

bool is_in_collector(std::span<const Frame> user) {
  bool is_waiting_for_vm = false;
  return std::ranges::any_of(user, [&](const Frame& frame) {
    // An allocation waits for the heap's lock, or for the VM's thread, only while a collection is due.
    is_waiting_for_vm |= is_in_jvm(frame, {"VMThread::execute", "Mutex::lock", "Monitor::lock"});
    return is_of_java_collector(frame) || is_of_v8_collector(frame.symbol) ||
           is_of_go_collector(frame.symbol) ||
           (is_waiting_for_vm && is_in_jvm(frame, {"MemAllocator::", "CollectedHeap::common_mem_allocate"}));
  });
}

bool is_paused_by_runtime(std::span<const Frame> user) {
  return std::ranges::any_of(user, [](const Frame& frame) {
    return is_in_jvm(frame, {"SafepointSynchronize::block", "LinuxWaitBarrier::wait"}) ||
           has_prefix(frame.symbol, {"runtime.gcstopm", "runtime.stopTheWorld"});
  });
}

bool is_idle_carrier(std::span<const Frame> user) {
  return std::ranges::find(user, "java.util.concurrent.ForkJoinPool.awaitWork", &Frame::symbol) != user.end();
}

bool is_in_go_scheduler(std::span<const Frame> user) {
  return std::ranges::find(user, "runtime.schedule", &Frame::symbol) != user.end();
}

std::optional<Cause> cause_of_runtime_wait(std::span<const Frame> user) {
  if (is_paused_by_runtime(user)) return std::nullopt;
  std::optional<Cause> cause;
  for (const Frame& frame : user) {
    if (is_in_jvm(frame, {"ObjectMonitor::enter", "ObjectMonitor::EnterI", "ObjectMonitor::ReenterI",
                          "ObjectMonitor::reenter", "ObjectSynchronizer::enter"}))
      return Cause::lock;
    // JavaScript's Atomics.wait.
    if (frame.symbol.starts_with("v8::internal::FutexEmulation::Wait")) return Cause::condition;
    if (frame.module != "[java]") continue;
    // What the program's own code, or a task's runner, was called by says nothing of this wait.
    if (!is_of_jdk(frame) || frame.symbol.ends_with(".run")) break;
    if (const std::optional<Cause> outer = cause_of_jdk_call(frame.symbol)) cause = outer;
  }
  return cause;
}

}  // namespace weft::analysis
