import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;

/** Does what the scheduler of virtual threads does for two requests that sleep: one thread of a pool reads both, is idle, and answers both. */
public class Carrier {
  static Socket read(Socket socket) throws Exception {
    socket.getInputStream().read(new byte[4096]);
    return socket;
  }

  static Socket answer(Socket socket) throws Exception {
    socket.getOutputStream().write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok".getBytes());
    return socket;
  }

  /** Waiting with join() could run the task on this thread. */
  static void await(ForkJoinTask<?> task) throws Exception {
    while (!task.isDone()) Thread.sleep(1);
  }

  public static void main(String[] arguments) throws Exception {
    ForkJoinPool pool = new ForkJoinPool(1);
    ServerSocket listener = new ServerSocket(0, 2, InetAddress.getLoopbackAddress());
    System.out.println(listener.getLocalPort());
    Socket first = listener.accept(), second = listener.accept();
    await(pool.submit(() -> read(first)));
    await(pool.submit(() -> read(second)));
    Thread.sleep(300);
    await(pool.submit(() -> answer(second)));
    await(pool.submit(() -> answer(first)));
    System.in.read();
  }
}
