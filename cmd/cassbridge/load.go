package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"cassbridge/bridge"
	"cassbridge/internal/allow"
	"cassbridge/sidecar"
)

type loadFlags struct {
	clusterFlags
	options bridge.LoadOptions
	resume  string
	json    bool
}

func loadCommand() *cobra.Command {
	var f loadFlags
	command := &cobra.Command{
		Use:   "load SOURCE... KEYSPACE.TABLE",
		Short: "Load Parquet, Avro, CSV or JSON lines into a table, as SSTables",
		Example: "  cassbridge load hdfs://namenode:8020/incoming/orders shop.orders\n" +
			"  cassbridge load --max-rejects 100 'exports/2026-*/*.csv.gz' shop.orders",
		RunE: f.run,
	}
	flags, o := command.Flags(), &f.options
	f.register(flags)
	flags.StringVar(&o.Consistency, "consistency", "EACH_QUORUM", "consistency `level`")
	flags.StringVar(&o.Datacenter, "dc", "", "the local `datacenter` (default: that of the first host to answer)")
	flags.StringVar(&o.Rates, "dc-rate", "", dcRateUsage)
	flags.StringVar(&o.Allow, "allow", "", allowUsage)
	flags.BoolVar(&f.json, "json", false, "print one JSON object on stdout")

	flags.StringVar(&o.Format, "format", "", "file `format`: parquet, avro, csv or jsonl (default: by each file's name)")
	flags.StringVar(&o.Columns, "columns", "", "the `names` of the columns to load, or of the fields of a file with no header")
	flags.StringSliceVar(&o.Map, "map", nil, "rename columns, as `FILE_COLUMN=TABLE_COLUMN` with commas between")
	flags.BoolVar(&o.NoHeader, "no-header", false, "take a CSV file's first line for a row, whatever it holds")
	flags.StringVar(&o.Dialect, "dialect", "", "CSV `dialect`: rfc4180, dsbulk or cqlsh (default: the one that a file fits)")
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `character` between CSV fields, or tab (default: by the header)")
	flags.StringVar(&o.NullText, "null-text", "", "the `text` of a CSV field that is null (default: none at all)")
	flags.StringVar(&o.DateOrder, "date-order", "", "the `order` of dates such as 01/02/2026: dmy or mdy")
	flags.StringVar(&o.DecimalMark, "decimal-mark", "", "the `mark` before a fraction, where 1,234 could be either: . or ,")
	flags.StringVar(&o.Blobs, "blobs", "", "the `spelling` of blobs, where a file fits both: base64 or hex")

	flags.StringVar(&o.Nulls, "nulls", "delete", "what a null does to the old value: `delete` or skip")
	flags.StringVar(&o.Missing, "missing", "keep", "what a column that a row lacks does to the old value: `keep`, or null to count as one")
	flags.BoolVar(&o.ReplacePartitions, "replace-partitions", false, "also delete the older rows of each partition that is loaded")
	flags.StringVar(&o.TTL, "ttl", "", "`seconds`, or the column that has them (default: the table's)")
	flags.StringVar(&o.Timestamp, "timestamp", "", "the write `time`, in microseconds, as a date or now, or the column that has it (default: the job's start, or a dump's own)")

	flags.StringVar(&o.Memory, "memory", "1GiB", "the `size` of memory to stay within")
	flags.StringVar(&o.TempDir, "temp-dir", "", "the local `folder` for the sort (default: the system's)")
	flags.Int64Var(&o.MaxRejects, "max-rejects", 0, "let this `many` bad rows pass into the rejects file")
	flags.StringVar(&o.Rejects, "rejects", "", "the rejects `file`, on HDFS or disk (default: rejects-JOB.jsonl)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "check all input, and load nothing")
	flags.StringVar(&f.resume, "resume", "", "finish the imports of this `job`")
	return command
}

func (f *loadFlags) parse(args []string) (request bridge.LoadRequest, err error) {
	switch {
	case f.resume != "" && !sidecar.ValidUploadID(f.resume):
		return request, fmt.Errorf("%.200q is no job: give the id that the load printed", f.resume)
	case f.resume != "" && f.options.DryRun:
		return request, errors.New("--resume imports, and so cannot be a --dry-run")
	case f.resume != "": // The first command may be repeated whole. The job knows its own table.
		return request, nil
	case len(args) < 2:
		return request, errors.New("load needs a source and a table")
	}
	f.options.Sources, f.options.Table = args[:len(args)-1], args[len(args)-1]
	return f.options.Parse()
}

func (f *loadFlags) run(command *cobra.Command, args []string) error {
	request, err := f.parse(args)
	if err != nil {
		return err
	}
	allowed, err := allow.Parse(f.options.Allow)
	if err != nil {
		return err
	}
	b, err := f.bridge(command)
	if err != nil {
		return err
	}
	defer b.Close()

	start := time.Now()
	bar := newProgressBar(command.ErrOrStderr(), "Looking at the cluster and the files...")
	events := bridge.LoadEvents{Progress: bar.update, Importing: func(job string) {
		bar.erase()
		fmt.Fprintf(command.ErrOrStderr(), "Importing. If this is cut short, `cassbridge load --resume %s` finishes it.\n", job)
	}}
	var result *bridge.LoadResult
	if f.resume != "" {
		result, err = b.Resume(command.Context(), f.resume, allowed, events)
	} else {
		defer limitMemory(request.MemoryBytes)()
		defer limitCores(request.MemoryBytes)()
		result, err = b.Load(command.Context(), request, events)
	}
	if bar.erase(); err != nil {
		return failed(err)
	}
	if err := f.report(command, result, time.Since(start).Seconds()); err != nil || result.Rejected == 0 && result.Advice == "" {
		return err
	}
	return errIncomplete
}

// limitCores leaves out the cores for which a load has no memory. Go keeps caches, pools and a
// garbage collector's thread for each one that it may use. A load has a worker for each 32 MiB at most.
func limitCores(memory int64) (restore func()) {
	const memoryPerCore = 16 << 20
	before := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(int(min(int64(before), max(memory/memoryPerCore, 2))))
	return func() { runtime.GOMAXPROCS(before) }
}

func (f *loadFlags) report(command *cobra.Command, result *bridge.LoadResult, seconds float64) error {
	if result.Advice != "" {
		fmt.Fprintln(command.ErrOrStderr(), result.Advice)
	}
	if f.json {
		return printJSON(command, struct {
			*bridge.LoadResult
			Seconds float64 `json:"seconds"`
			DryRun  bool    `json:"dry_run"`
		}{result, seconds, f.options.DryRun})
	}
	input := fmt.Sprintf("%s in %s", humanize.IBytes(uint64(result.Bytes)), count(result.Files, "file"))
	var summary strings.Builder
	if f.options.DryRun {
		fmt.Fprintf(&summary, "Checked %s for %s %s: %s. Nothing was loaded.\n", count(result.Rows, "good row"), result.Table, pace(result.Rows, seconds), input)
	} else {
		fmt.Fprintf(&summary, "Loaded %s into %s %s: %s, as %s on %s.\n", count(result.Rows, "row"), result.Table, pace(result.Rows, seconds),
			input, count(result.SSTables, "SSTable"), count(len(result.Imported), "node"))
	}
	if result.Duplicates > 0 {
		fmt.Fprintf(&summary, "Rows combined with an earlier one of the same key: %s.\n", humanize.Comma(result.Duplicates))
	}
	if result.RejectsFile != "" {
		fmt.Fprintf(&summary, "Rejected %s, now in %s. Mend that file and load it.\n", count(result.Rejected, "row"), result.RejectsFile)
	} else if result.Rejected > 0 {
		fmt.Fprintf(&summary, "Bad rows: %s.\n", humanize.Comma(result.Rejected))
	}
	_, err := fmt.Fprint(command.OutOrStdout(), summary.String())
	return failed(err)
}
