package main

import (
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"
)

// resolveLoopback refuses any address but a loopback one. With no logins and no
// TLS, whoever reaches a server can read every table.
func resolveLoopback(address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("refusing to listen on %s: only loopback addresses are allowed, as cassbridge has no logins or TLS yet", address)
	}
	return resolved, nil
}

func listenAndServe(command *cobra.Command, address *net.TCPAddr, serve func(context.Context, net.Listener) error) error {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	logger(command).Info("listening", "address", listener.Addr())
	return serve(command.Context(), listener)
}
