package main

import (
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"cassbridge/sidecar"
)

func sidecarCommand() *cobra.Command {
	var config sidecar.Config
	var port, jmxPort uint16
	command := &cobra.Command{
		Use:     "sidecar",
		Short:   "Take and serve snapshots, beside one Cassandra node",
		Example: "  cassbridge sidecar --node 127.0.0.2 --data-dir /var/lib/cassandra/data --nodetool /usr/bin/nodetool",
		Args:    takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Lease < time.Second {
				return errors.New("--snapshot-lease must be at least 1s")
			}
			host, _, err := net.SplitHostPort(config.Node)
			if err != nil {
				host = config.Node
			}
			address, err := resolveLoopback(net.JoinHostPort(host, strconv.Itoa(int(port))))
			if err != nil {
				return failed(err)
			}
			config.JMXPort, config.Log = int(jmxPort), logger(command)
			server, err := sidecar.NewServer(command.Context(), config)
			if err != nil {
				return failed(err)
			}
			return failed(listenAndServe(command, address, server.Serve))
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Node, "node", "127.0.0.1", "the node's CQL `host[:port]`; the sidecar listens on the same host")
	flags.StringArrayVar(&config.DataDirs, "data-dir", []string{"/var/lib/cassandra/data"},
		"a `folder` of the node's data_file_directories; repeat it for each")
	flags.StringVar(&config.Nodetool, "nodetool", "nodetool", "the `path` of nodetool")
	flags.Uint16Var(&jmxPort, "jmx-port", 0, "the node's JMX `port` (default: nodetool's own)")
	flags.Uint16Var(&port, "sidecar-port", sidecar.DefaultPort, "the `port` to listen on")
	flags.DurationVar(&config.Lease, "snapshot-lease", sidecar.DefaultLease, "clear a snapshot that was not read for this `long`")
	return command
}
