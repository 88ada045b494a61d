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
		Short:   "Serve snapshots and import uploads, beside one Cassandra node",
		Example: "  cassbridge sidecar --node 127.0.0.2 --data-dir /var/lib/cassandra/data --nodetool /usr/bin/nodetool",
		Args:    takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			if min(config.Lease, config.UploadLease) < time.Second {
				return errors.New("--snapshot-lease and --upload-lease must be at least 1s")
			} else if inRange := config.MinFreePercent >= 0 && config.MinFreePercent <= 100; !inRange {
				return errors.New("--min-free-percent must be from 0 to 100")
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
	flags.StringVar(&config.StagingDir, "staging-dir", "", "the `folder` for uploads (default: .cassbridge-staging in the first --data-dir)")
	flags.DurationVar(&config.UploadLease, "upload-lease", sidecar.DefaultUploadLease, "remove an upload that was not used for this `long`")
	flags.Float64Var(&config.MinFreePercent, "min-free-percent", 5, "refuse an upload that would leave less than this `share` of the disk free")
	return command
}
