//go:build !linux

package client

import (
	"net"
	"os"
)

func sendFile(*net.TCPConn, *os.File, int64, int) (sent int) { return 0 }
