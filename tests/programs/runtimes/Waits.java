// Waits once on each of the JDK's primitives, in a method that is named after the cause.

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.example.Permits;

public class Waits {
  /** Does it once the calling thread has waited for a while. */
  static Thread later(Runnable release) {
    Thread waiter = Thread.currentThread();
    Thread thread = new Thread(() -> {
      try {
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        Thread.sleep(100);
      } catch (InterruptedException error) {
        throw new IllegalStateException(error);
      }
      release.run();
    });
    thread.start();
    return thread;
  }

  static void future() throws Exception {
    CompletableFuture<Integer> result = new CompletableFuture<>();
    later(() -> result.complete(1));
    result.get();
  }

  static void join() throws Exception {
    later(() -> {}).join();
  }

  static void semaphore() throws Exception {
    Semaphore permits = new Semaphore(0);
    later(permits::release);
    Permits.acquire(permits);
  }

  static void barrier() throws Exception {
    CountDownLatch latch = new CountDownLatch(1);
    later(latch::countDown);
    latch.await();
  }

  static void condition() throws Exception {
    LinkedBlockingQueue<Integer> queue = new LinkedBlockingQueue<>();
    later(() -> queue.add(1));
    queue.take();
  }

  static void child() throws Exception {
    Process cat = new ProcessBuilder("cat").start();
    later(cat::destroy);
    cat.waitFor();
  }

  static void forIdlePool() throws Exception {
    Executors.newScheduledThreadPool(1).schedule(() -> 1, 300, TimeUnit.MILLISECONDS).get();
  }

  static void onEach() throws Exception {
    future();
    join();
    semaphore();
    barrier();
    condition();
    child();
  }
}
