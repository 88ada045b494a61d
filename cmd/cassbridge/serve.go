package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cassbridge/cluster"
)

func serveCommand() *cobra.Command {
	var f clusterFlags
	var address string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve tables to Hadoop and other Arrow Flight clients",
		Args:  takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			b, err := f.bridge(command)
			if err != nil {
				return err
			}
			defer b.Close()
			resolved, err := resolveLoopback(address)
			if err != nil {
				return failed(err)
			}
			if err := cluster.Check(command.Context(), f.hosts...); err != nil {
				return failed(fmt.Errorf("refusing to serve: %w", err))
			}
			return failed(listenAndServe(command, resolved, b.Serve))
		},
	}
	f.register(command.Flags())
	command.Flags().StringVar(&address, "listen", "127.0.0.1:9050", "the loopback `address` to listen on")
	return command
}
