// An HTTP server with a planted delay behind each path. It prints its port, and then the runtime's own
// traceback at each delay. With an argument, /fetch and /ask call the server on that port.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const delay = 150 * time.Millisecond

// Prints the callers. It returns its argument, so that it can be on the line that waits.
func traced[T any](value T) T {
	addresses := make([]uintptr, 64)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	var texts []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		texts = append(texts, fmt.Sprintf("%s %s %d", frame.Function, frame.File, frame.Line))
	}
	fmt.Println(strings.Join(texts, "\t"))
	return value
}

func nap() { time.Sleep(traced(delay)) }

var stock sync.Mutex

func restock(locked chan<- bool) {
	stock.Lock()
	locked <- true
	// The count of waiters is above the three lowest bits.
	for atomic.LoadInt32((*int32)(unsafe.Pointer(&stock)))>>3 == 0 {
		runtime.Gosched()
	}
	time.Sleep(delay)
	stock.Unlock()
}

func reserve() {
	locked := make(chan bool)
	go restock(locked)
	<-locked
	traced(&stock).Lock()
	stock.Unlock()
}

var total uint64

//go:noinline
func price(rounds int) {
	sum := uint64(1)
	for round := 0; round < rounds; round++ {
		sum = sum*6364136223846793005 + sum>>7
	}
	atomic.AddUint64(&total, sum)
}

func hog() { price(traced(100_000_000)) }

func pack(parcels chan<- int) {
	price(100_000_000)
	parcels <- 1
}

func collect() {
	parcels := make(chan int)
	go pack(parcels)
	<-traced(parcels)
}

func hang() { <-traced(make(chan int)) }

func expire() {
	select {
	case <-make(chan int):
	case <-time.After(delay):
	}
}

func lapse() {
	deadline, cancel := context.WithTimeout(context.Background(), delay)
	defer cancel()
	<-deadline.Done()
}

func quote(group *sync.WaitGroup, length time.Duration) {
	defer group.Done()
	// The count of waiters is in the lowest bits.
	for atomic.LoadUint32((*uint32)(unsafe.Pointer(group))) == 0 {
		runtime.Gosched()
	}
	time.Sleep(length)
}

func compare() {
	var group sync.WaitGroup
	for _, length := range []time.Duration{0, delay} {
		group.Add(1)
		go quote(&group, length)
	}
	traced(&group).Wait()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Its connection is served by two goroutines of net/http's.
func fetch() {
	reply, err := http.Get("http://127.0.0.1:" + os.Args[1] + "/sleep")
	check(err)
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

func ask() {
	connection, err := net.Dial("tcp", "127.0.0.1:"+os.Args[1])
	check(err)
	defer connection.Close()
	fmt.Fprint(connection, "GET /sleep HTTP/1.1\r\nHost: here\r\n\r\n")
	_, err = http.ReadResponse(bufio.NewReader(connection), nil)
	check(err)
}

// The thread itself waits, in the kernel.
func block() {
	length := syscall.NsecToTimespec(int64(delay))
	for syscall.Nanosleep(&length, &length) != nil {
	}
}

// A raw system call keeps its share of the scheduler, so the world cannot stop until it returns. No signal
// ends it sooner under GODEBUG=asyncpreemptoff=1.
func straggle(begun *int32) {
	length := syscall.NsecToTimespec(int64(2 * delay))
	atomic.StoreInt32(begun, 1)
	syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
}

// Stays runnable while another goroutine stops the world.
func endure(stop func()) {
	var begun, done int32
	go straggle(&begun)
	go func() {
		for atomic.LoadInt32(&begun) == 0 {
			runtime.Gosched()
		}
		stop()
		atomic.StoreInt32(&done, 1)
	}()
	for atomic.LoadInt32(&done) == 0 {
		runtime.Gosched()
	}
}

func pause() { endure(runtime.GC) }

func census() { endure(func() { runtime.ReadMemStats(new(runtime.MemStats)) }) }

func crowd() {
	for count := 0; count < 5000; count++ {
		go func() { select {} }()
	}
}

// Two goroutines wake each other, far more often than a probe may be hit.
func chatter() {
	words := make(chan int)
	go func() {
		for range words {
		}
	}()
	for count := 0; count < 10_000; count++ {
		words <- count
	}
	close(words)
}

func main() {
	handlers := map[string]func(){
		"/sleep": nap, "/lock": reserve, "/hog": hog, "/channel": collect, "/timeout": expire, "/group": compare,
		"/fetch": fetch, "/ask": ask, "/block": block, "/pause": pause, "/crowd": crowd, "/chatter": chatter,
		"/hang": hang, "/census": census, "/deadline": lapse,
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/exit" {
			os.Exit(0)
		}
		handlers[request.URL.Path]()
		io.WriteString(reply, "ok")
	}))
}
