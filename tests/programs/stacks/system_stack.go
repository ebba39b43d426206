// Works for a while in the way that its argument names. The first two are on the thread's own stack.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink int

//go:noinline
func readsClock() {
	for round := 0; round < 2000000; round++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func dumpsStacks() {
	buffer := make([]byte, 4096)
	for round := 0; round < 50000; round++ {
		sink += runtime.Stack(buffer, false)
	}
}

func doze() {
	// A signal from the runtime may cut it short.
	for rest := (syscall.Timespec{Nsec: 100000000}); syscall.Nanosleep(&rest, &rest) != nil; {
	}
}

//go:noinline
func dozes() {
	runtime.LockOSThread()
	doze()
}

func main() {
	map[string]func(){"clock": readsClock, "runtime": dumpsStacks, "library": dozes}[os.Args[1]]()
}
