// An HTTP server with planted delays. It prints its port, and then for each delay the JVM's own stack trace.

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.LinkedList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

public class Shop {
  static final Object catalogue = new Object();
  static final ReentrantLock stock = new ReentrantLock();
  static final LinkedList<Object> orders = new LinkedList<>();
  static volatile boolean isCollected;
  static long hash;

  /** Returns its argument, so that it can be called on the line of a delay. */
  static <T> T traced(T value, int ms) {
    if (ms == 0) return value;
    StackTraceElement[] frames = new Throwable().getStackTrace();
    StringBuilder text = new StringBuilder();
    for (int index = 1; index < frames.length; index++) {
      StackTraceElement frame = frames[index];
      text.append(frame.getClassName()).append('.').append(frame.getMethodName()).append(' ');
      text.append(frame.getFileName()).append(' ').append(frame.getLineNumber()).append('\t');
    }
    System.out.println(text);
    return value;
  }

  static void confirmPayment(int ms) throws Exception {
    Thread.sleep(traced(ms, ms));
  }

  static void lookUpPrice(int ms) {
    synchronized (traced(catalogue, ms)) {
      hash++;
    }
  }

  static void reserveStock(int ms) {
    traced(stock, ms).lock();
    stock.unlock();
  }

  static void countTags(int ms) {
    long sum = 0;
    for (long step = traced(ms, ms) * 500_000L + 3; step > 0; step--) sum = sum * 31 + (sum >> 7) + step;
    hash += sum;
  }

  static void tidyUp(int ms) {
    if (traced(ms, ms) != 0) System.gc();
  }

  static void standBy() {
    while (!isCollected) hash++;
  }

  static void awaitInput() throws IOException {
    System.in.read();
  }

  public static class Even implements Runnable {
    public void run() { for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end;); }
  }

  public static class Odd implements Runnable {
    public void run() { for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end;); }
  }

  /** Unloads the last such class, so that the new one's method and code can take its place. */
  static Runnable reload(String name) throws Exception {
    for (int count = 0; count < 3; count++) System.gc();
    URL[] path = {Shop.class.getProtectionDomain().getCodeSource().getLocation()};
    return (Runnable) new URLClassLoader(path, null).loadClass(name).getConstructor().newInstance();
  }

  static void callEven() throws Exception { reload("Shop$Even").run(); }

  static void callOdd() throws Exception { reload("Shop$Odd").run(); }

  static void refresh(Thread waiter, CountDownLatch begun) {
    begun.countDown();
    try {
      while (waiter.getState() != Thread.State.BLOCKED && !stock.hasQueuedThreads()) Thread.sleep(1);
      Thread.sleep(200);
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  static void prepare(String path) throws Exception {
    Thread waiter = Thread.currentThread();
    CountDownLatch begun = new CountDownLatch(1);
    new Thread(() -> {
      if (path.equals("/monitor")) {
        synchronized (catalogue) { refresh(waiter, begun); }
      } else if (path.equals("/lock")) {
        stock.lock();
        refresh(waiter, begun);
        stock.unlock();
      } else {
        begun.countDown();
        // The first collection may come before the other thread has begun to stand by.
        for (int count = 0; count < 3 && path.equals("/bystander"); count++) System.gc();
        isCollected = path.equals("/bystander");
      }
    }, "refresher").start();
    begun.await();
  }

  static void checkOut(int delay, int ms) throws Exception {
    if (delay == 0) confirmPayment(ms);
    if (delay == 1) lookUpPrice(ms);
    if (delay == 2) reserveStock(ms);
    if (delay == 3) countTags(ms);
    if (delay == 4) tidyUp(ms);
  }

  static void serve(HttpExchange exchange) throws IOException {
    String path = exchange.getRequestURI().getPath();
    try {
      prepare(path);
      if (path.equals("/fill")) while (orders.size() < 500_000) orders.add(new Object());
      if (path.equals("/bystander")) standBy();
      if (path.equals("/waits")) Waits.onEach();
      if (path.equals("/pool")) Waits.forIdlePool();
      if (path.equals("/even")) callEven();
      if (path.equals("/odd")) callOdd();
      if (path.equals("/warm")) for (int count = 0; count < 60_000; count++) checkOut(count % 5, 0);
      checkOut(java.util.Arrays.asList("/sleep", "/monitor", "/lock", "/hog", "/gc").indexOf(path), 200);
    } catch (Exception error) {
      error.printStackTrace();
    }
    exchange.sendResponseHeaders(200, 2);
    exchange.getResponseBody().write("ok".getBytes());
    exchange.close();
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments.length != 0) {
      awaitInput();
      return;
    }
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 16);
    server.setExecutor(Executors.newFixedThreadPool(2));
    server.createContext("/", Shop::serve);
    server.start();
    System.out.println(server.getAddress().getPort());
  }
}
