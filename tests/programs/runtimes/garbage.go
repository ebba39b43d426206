// Spends most of its time collecting garbage, as it keeps a long list and allocates at once what it drops.
package main

import "runtime/debug"

type order struct{ next *order }

var kept *order
var dropped []byte

func main() {
	for count := 0; count < 500000; count++ {
		kept = &order{kept}
	}
	debug.SetGCPercent(10)
	for count := 0; count < 20000; count++ {
		dropped = make([]byte, 1000)
	}
}
