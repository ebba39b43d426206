// An HTTP server on the loopback interface, with clients of its own. It prints how many replies were right.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

//go:noinline
func handle(writer http.ResponseWriter, request *http.Request) {
	io.WriteString(writer, request.URL.Path)
}

func main() {
	const clients = 8
	rounds, _ := strconv.Atoi(os.Args[1])
	runtime.GOMAXPROCS(4)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(handle))
	var right int64
	var group sync.WaitGroup
	for index := 0; index < clients; index++ {
		group.Add(1)
		go func() {
			defer group.Done()
			client := http.Client{Transport: &http.Transport{}}
			for round := 0; round < rounds; round++ {
				path := "/" + strconv.Itoa(round)
				reply, err := client.Get("http://" + listener.Addr().String() + path)
				if err != nil {
					panic(err)
				}
				if body, _ := io.ReadAll(reply.Body); string(body) == path {
					atomic.AddInt64(&right, 1)
				}
				// The collector preempts by signal, walks every stack and moves some.
				if round%20 == 0 {
					runtime.GC()
				}
			}
		}()
	}
	group.Wait()
	fmt.Println(right)
}
