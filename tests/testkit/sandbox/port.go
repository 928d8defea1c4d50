package sandbox

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// FreePort returns a loopback port that nothing listens on. It lies below the
// ephemeral range, so no outgoing connection takes it while a server is down.
func FreePort() (int, error) {
	var err error
	for range 100 {
		port := 12000 + rand.IntN(20000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", Loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
