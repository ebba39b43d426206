// Each of these functions does something that takes a goroutine off its stack or its thread.
package main

import (
	"os"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func descend(levels int) int {
	var filler [100]int
	filler[levels%100] = levels
	if levels == 0 {
		return 0
	}
	return descend(levels-1) + filler[levels%100]
}

//go:noinline
func landmark() {}

//go:noinline
func bystander() {}

//go:noinline
func grows() {
	descend(300)
	landmark()
}

//go:noinline
func sleeps() {
	for round := 0; round < 5; round++ {
		time.Sleep(5 * time.Millisecond)
		runtime.Gosched()
		landmark()
	}
}

// The runtime has to send it signals to collect.
//
//go:noinline
func spins(isDone *bool) {
	for !*isDone {
		for count := 0; count < 1000; count++ {
		}
	}
	landmark()
}

//go:noinline
func panics() { panic("on purpose") }

//go:noinline
func recovers() {
	defer func() { recover() }()
	panics()
}

//go:noinline
func exits() { runtime.Goexit() }

//go:noinline
func blocks() { select {} }

func main() {
	var group sync.WaitGroup
	start := func(work func()) {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	go func() {
		for {
			bystander()
			time.Sleep(time.Millisecond)
		}
	}()
	go blocks()
	isDone := false
	start(func() { spins(&isDone) })
	start(func() {
		for round := 0; round < 3; round++ {
			time.Sleep(10 * time.Millisecond)
			runtime.GC()
		}
		isDone = true
	})
	start(grows)
	start(recovers)
	start(exits)
	for count := 0; count < 8; count++ {
		start(sleeps)
	}
	group.Wait()
	os.Stdout.WriteString("done\n")
}
