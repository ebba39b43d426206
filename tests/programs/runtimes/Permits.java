// Stands for a well-known library between the user's code and the JDK.

package org.apache.example;

import java.util.concurrent.Semaphore;

public class Permits {
  public static void acquire(Semaphore permits) throws InterruptedException {
    permits.acquire();
  }
}
