// Sleeps in C code.
package main

// #include <unistd.h>
// __attribute__((noinline)) static int doze(void) { return usleep(100000) + 1; }
import "C"

//go:noinline
func callsC() int { return int(C.doze()) }

func main() { println(callsC()) }
