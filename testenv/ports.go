package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// claimSubnet reserves 127.0.N.x for this process by listening there, so that
// environments run side by side on the standard ports.
func claimSubnet() (prefix string, claim io.Closer, err error) {
	for n := 1; n < 255; n++ {
		prefix = fmt.Sprintf("127.0.%d.", n)
		claim, err = net.Listen("tcp", prefix+"1:9041")
		if err == nil {
			return prefix, claim, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return "", nil, explainListen("the ring", prefix+"1:9041", err)
}

func checkFree(server, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return explainListen(server, address, err)
	}
	return listener.Close()
}

func explainListen(server, address string, err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s needs %s, and that port is taken", server, address)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		host, _, _ := net.SplitHostPort(address)
		return fmt.Errorf("%s needs the address %s, which this machine lacks; on macOS, run `sudo ifconfig lo0 alias %s`",
			server, host, host)
	}
	return fmt.Errorf("%s needs %s: %w", server, address, err)
}

// FreePorts returns n different ports that nothing on 127.0.0.1 listens on.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

func dial(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
