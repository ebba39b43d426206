// An HTTP server that prints its address. /plain does nothing, and /pool takes a lock and waits for a worker.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
)

func main() {
	jobs := make(chan chan string)
	for count := 0; count < 4; count++ {
		go func() {
			for result := range jobs {
				result <- "ok"
			}
		}()
	}
	var lock sync.Mutex
	served := 0
	http.HandleFunc("/plain", func(reply http.ResponseWriter, _ *http.Request) { io.WriteString(reply, "ok") })
	http.HandleFunc("/pool", func(reply http.ResponseWriter, _ *http.Request) {
		lock.Lock()
		served++
		lock.Unlock()
		result := make(chan string)
		jobs <- result
		io.WriteString(reply, <-result)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, nil))
}
