package main

import (
	"encoding/json"
	"errors"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cassbridge/bridge"
	"cassbridge/sidecar"
)

// clusterFlags say how to reach the cluster.
type clusterFlags struct {
	hosts       []string
	sidecarPort uint16
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.hosts, "hosts", []string{"127.0.0.1"}, "any Cassandra nodes, each as `host[:port]`")
	flags.Uint16Var(&f.sidecarPort, "sidecar-port", sidecar.DefaultPort, "the sidecars' `port`")
}

func (f *clusterFlags) bridge(command *cobra.Command) (*bridge.Bridge, error) {
	// An empty name, as after a trailing comma, would be dialled as this machine.
	if f.hosts = slices.DeleteFunc(f.hosts, func(host string) bool { return strings.TrimSpace(host) == "" }); len(f.hosts) == 0 {
		return nil, errors.New("--hosts is empty")
	}
	return bridge.New(bridge.Config{Hosts: f.hosts, SidecarPort: int(f.sidecarPort), Log: logger(command)}), nil
}

// readFlags are those of every command that plans a read.
type readFlags struct {
	clusterFlags
	options bridge.Options
	json    bool
}

func (f *readFlags) register(flags *pflag.FlagSet) {
	f.clusterFlags.register(flags)
	flags.StringVar(&f.options.Consistency, "consistency", "LOCAL_QUORUM", "consistency `level`")
	flags.StringVar(&f.options.Datacenter, "dc", "", "the local `datacenter` (default: that of the first host to answer)")
	flags.StringVar(&f.options.SplitSize, "split-size", "", "the `size` aimed at per split (default: 256MiB, or less to use every core)")
	flags.StringVar(&f.options.Where, "where", "", "read only the rows that meet a `condition`, written as in CQL")
	flags.BoolVar(&f.json, "json", false, "print one JSON object on stdout")
}

func (f *readFlags) prepare(command *cobra.Command, table string) (*bridge.Bridge, bridge.Request, error) {
	f.options.Table = table
	request, err := f.options.Parse()
	if err != nil {
		return nil, request, err
	}
	b, err := f.bridge(command)
	return b, request, err
}

func printJSON(command *cobra.Command, value any) error {
	return failed(json.NewEncoder(command.OutOrStdout()).Encode(value))
}

// limitMemory keeps Go from letting garbage grow as large as what is in use. The program's own pages are not counted in its limit.
func limitMemory(bytes int64) (restore func()) {
	before := debug.SetMemoryLimit(max(bytes, 64<<20) - 16<<20)
	return func() { debug.SetMemoryLimit(before) }
}
