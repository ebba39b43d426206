// Reaches getppid by several routes. Each time it prints Go's own traceback from that place, with an empty line after it.
package main

import (
	"runtime"
	"sort"
	"strconv"
	"sync"
	"syscall"
)

var sink int

//go:noinline
func mark() {
	callers := make([]uintptr, 200)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	text := ""
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		text += frame.Function + "\t" + frame.File + "\t" + strconv.Itoa(frame.Line) + "\n"
	}
	syscall.Write(1, []byte(text+"\n"))
	sink += syscall.Getppid()
}

func inner() { mark() }

func middle() { inner() }

type cart struct{ items [300]int }

//go:noinline
func (c *cart) descend(levels int) int {
	copied := *c
	if levels == 0 {
		middle()
		return 0
	}
	return copied.descend(levels-1) + copied.items[levels]
}

//go:noinline
func apply[T any](value T, action func(T)) {
	action(value)
	sink++
}

//go:noinline
func faults(pointer *int) {
	defer func() {
		mark()
		recover()
	}()
	sink = *pointer
}

func main() {
	new(cart).descend(5)
	apply(1, func(int) { mark() })
	faults(nil)
	numbers := []int{2, 1}
	sort.Slice(numbers, func(a, b int) bool { mark(); return numbers[a] < numbers[b] })
	var group sync.WaitGroup
	group.Add(1)
	go func() {
		middle()
		group.Done()
	}()
	group.Wait()
}
