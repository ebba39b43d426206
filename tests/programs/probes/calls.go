// Functions to put probes on. It prints what they return.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

type point struct {
	tag int8
	x   int64
}

type inner struct{ count int }
type outer struct{ inner }

//go:noinline
func (self *inner) Add(amount int) int { return deep(300) + self.count + amount }

//go:noinline
func deep(levels int) int {
	var padding [64]int
	padding[levels&63] = 1
	if levels == 0 {
		return 0
	}
	return deep(levels-1) + padding[levels&63]
}

//go:noinline
func order(_ int, item string, ratio float64, at point, count int32) (int, string, error) {
	return int(at.x) + int(at.tag) + int(count) + int(ratio), item[1:], errors.New(item)
}

//go:noinline
func crowded(a, b, c, d, e, f, g, h, i, j int, last string) int {
	return a + b + c + d + e + f + g + h + i + j + len(last) + int(last[0])
}

//go:noinline
func atLeast(low, value uintptr) uintptr {
	if value == 0 {
		value = low
	} else {
		value = (value + low - 1) &^ (low - 1)
	}
	return value + low
}

//go:noinline
func route(kind int) int {
	switch kind {
	case 0:
		return deep(1)
	case 1:
		return deep(500) + 1
	case 2:
		return 33
	case 3:
		return deep(7) * 2
	case 4:
		return 44
	case 5:
		return deep(9) - 1
	case 6:
		return 61
	case 7:
		return deep(2) + 5
	}
	return -1
}

//go:noinline
func recovers(pointer *int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return *pointer
}

// The stack grows before and after the sleep, and the goroutine can wake on any thread.
//
//go:noinline
func request(milliseconds int) int {
	deep(100)
	time.Sleep(time.Duration(milliseconds) * time.Millisecond)
	return deep(400) - 400 + milliseconds
}

var adder interface{ Add(int) int } = &outer{inner{5}}

func main() {
	if len(os.Args) > 1 {
		runtime.GOMAXPROCS(4)
		var group sync.WaitGroup
		for index := 0; index < 40; index++ {
			group.Add(1)
			go func(milliseconds int) { request(milliseconds); group.Done() }(10 + index%2*190)
		}
		group.Wait()
		return
	}
	fmt.Println(order(1, "tea and milk"[:3], 2, point{-3, 4}, 5))
	fmt.Println(crowded(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, "last"))
	for kind := 0; kind < 9; kind++ {
		fmt.Println(route(kind))
	}
	fmt.Println(recovers(nil), adder.Add(6), atLeast(8, 20))
}
