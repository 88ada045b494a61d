package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cassbridge/arrowconv"
	"cassbridge/bridge"
	"cassbridge/sidecar"
)

// clusterFlags say how to reach the cluster.
type clusterFlags struct {
	hosts       []string
	sidecarPort uint16
	security    securityFlags
	config      bridge.Config
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.hosts, "hosts", []string{"127.0.0.1"}, "any Cassandra nodes, each as `host[:port]`")
	flags.Uint16Var(&f.sidecarPort, "sidecar-port", sidecar.DefaultPort, "the sidecars' `port`")
	f.security.registerLogin(flags)
	f.security.registerTLS(flags)
}

func (f *clusterFlags) bridge(command *cobra.Command) (*bridge.Bridge, error) {
	// An empty name, as after a trailing comma, would be dialled as this machine.
	if f.hosts = slices.DeleteFunc(f.hosts, func(host string) bool { return strings.TrimSpace(host) == "" }); len(f.hosts) == 0 {
		return nil, errors.New("--hosts is empty")
	}
	if err := f.security.load(command); err != nil {
		return nil, err
	}
	f.config.Hosts, f.config.Log, f.config.Dialer = f.hosts, logger(command), f.security.dialer
	f.config.Sidecars.Port, f.config.Sidecars.TLS, f.config.Sidecars.Insecure = int(f.sidecarPort), f.security.tlsTo(toSidecars), f.security.insecure
	return bridge.New(f.config), nil
}

// sourceFlags say where rows are read: from the cluster, or from a backup.
type sourceFlags struct {
	clusterFlags
	asOf string
}

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	f.clusterFlags.register(flags)
	flags.DurationVar(&f.config.Sidecars.ReadTimeout, "read-timeout", sidecar.DefaultReadTimeout, "how long a sidecar may take over one read before another replica is tried")
	flags.StringArrayVar(&f.config.Backup.Locations, "from", nil, "read the SSTables in and below a `folder`, on disk or HDFS, and no cluster (repeatable)")
	flags.StringVar(&f.config.Backup.Schema, "schema", "", "with --from, a CQL `file` that creates the table (default: the folders' schema.cql)")
	flags.StringVar(&f.config.Backup.Tag, "tag", "", "with --from, the `name` of the snapshot to read where there are several")
	flags.StringVar(&f.asOf, "as-of", "", "with --from, the `time` that decides which cells have expired (default: now)")
}

func (f *sourceFlags) isBackup() bool { return len(f.config.Backup.Locations) > 0 }

func (f *sourceFlags) bridge(command *cobra.Command) (*bridge.Bridge, error) {
	if !f.isBackup() && f.config.Backup.Schema+f.config.Backup.Tag+f.asOf != "" {
		return nil, errors.New("--schema, --tag and --as-of go with --from")
	} else if f.config.Sidecars.ReadTimeout <= 0 {
		return nil, errors.New("--read-timeout must be above zero")
	} else if f.asOf != "" {
		microseconds, err := new(arrowconv.Spelling).ParseWriteTime(f.asOf)
		if err != nil || strings.Trim(f.asOf, "+-0123456789 ") == "" && !strings.Contains(f.asOf[1:], "-") {
			return nil, fmt.Errorf("--as-of: %.100q is no time: write it as 2026-01-31 or 2026-01-31T12:00:00Z", f.asOf)
		}
		f.config.Clock = time.UnixMicro(microseconds)
	}
	return f.clusterFlags.bridge(command)
}

const dcRateUsage = "cap the bytes a second to and from each datacenter, as a `size` or as east=50MiB,west=10MiB"

const allowUsage = "go ahead with what is refused as unsafe for these `reasons`, with commas between; each refusal names its own"

// readFlags are those of every command that plans a read.
type readFlags struct {
	sourceFlags
	options bridge.Options
	json    bool
}

func (f *readFlags) register(flags *pflag.FlagSet) {
	f.sourceFlags.register(flags)
	flags.StringVar(&f.options.Consistency, "consistency", "LOCAL_QUORUM", "consistency `level`")
	flags.StringVar(&f.options.Datacenter, "dc", "", "the local `datacenter` (default: that of the first host to answer)")
	flags.StringVar(&f.options.SplitSize, "split-size", "", "the `size` aimed at per split (default: 256MiB, or less to use every core)")
	flags.StringVar(&f.options.Where, "where", "", "read only the rows that meet a `condition`, written as in CQL")
	flags.StringVar(&f.options.Rates, "dc-rate", "", dcRateUsage)
	flags.StringVar(&f.options.Allow, "allow", "", allowUsage)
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
