package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"cassbridge/bridge"
	"cassbridge/bridge/dump"
	"cassbridge/cql"
	"cassbridge/hdfsout"
	"cassbridge/internal/fileformat"
	"cassbridge/storage/stores"
)

// Past this, garbage is collected sooner. Only giant rows or thousands of SSTables come near it.
const dumpMemory, dumpMemoryPerCore = 128 << 20, 320 << 20

type dumpFlags struct {
	readFlags
	format, compression, dialect, partitionBy, fileSize, tempDir string
	decimals                                                     []string
	overwrite, writeTime                                         bool
	lifecycle                                                    runFlags
}

func dumpCommand() *cobra.Command {
	var f dumpFlags
	command := &cobra.Command{
		Use:     "dump KEYSPACE.TABLE DESTINATION",
		Short:   "Write a table to HDFS, S3 or a local folder, as Parquet, Avro, CSV or JSON lines",
		Example: "  cassbridge dump shop.orders hdfs://namenode:8020/warehouse/orders\n  cassbridge dump --columns id,total shop.orders out/\n  cassbridge dump --from /backups/orders shop.orders out/",
		Args:    takes("a table", "a destination"),
		RunE:    f.run,
	}
	flags := command.Flags()
	f.register(flags)
	flags.StringVar(&f.options.Columns, "columns", "", "the `names` of the columns to write, with commas between (default: all)")
	flags.StringArrayVar(&f.decimals, "decimal", nil,
		"the `type` of decimal and varint: P,S or string, or either for one column, as in total=18,2 (repeatable; default: 38,18 in parquet and avro)")
	flags.StringVar(&f.format, "format", "parquet", "file `format`: parquet, avro, csv or jsonl")
	flags.StringVar(&f.compression, "compression", "", "`codec`: none, snappy, gzip or zstd (default: snappy, and none for csv and jsonl)")
	flags.StringVar(&f.dialect, "dialect", "", "CSV `dialect`: rfc4180 (default), dsbulk or cqlsh")
	flags.StringVar(&f.partitionBy, "partition-by", "", "the `names` of the columns whose values become folders, such as day=2026-01-01")
	flags.StringVar(&f.tempDir, "temp-dir", "", "the local `folder` in which --partition-by sorts the rows (default: the system's)")
	flags.StringVar(&f.fileSize, "file-size", "256MiB", "the `size` at which a new file is begun")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace an earlier dump of the same table, once the new one is whole")
	flags.BoolVar(&f.writeTime, "writetime", false, "add each cell's write time and TTL, which a load restores")
	f.lifecycle.register(flags, "dump")
	return command
}

func (f *dumpFlags) output() (o hdfsout.Options, err error) {
	o.TempDir = f.tempDir
	if o.Format, err = fileformat.ParseFormat(f.format); err != nil {
		return o, err
	}
	if o.Compression, err = fileformat.Choose("compression", f.compression, fileformat.None, fileformat.Snappy, fileformat.Gzip, fileformat.Zstd); err != nil {
		return o, err
	}
	if o.Dialect, err = fileformat.Choose("dialect", f.dialect, fileformat.Dialects...); err != nil {
		return o, err
	}
	if strings.TrimSpace(f.partitionBy) != "" {
		if o.PartitionBy, err = cql.ParseColumnNames(f.partitionBy); err != nil {
			return o, fmt.Errorf("--partition-by: %w", err)
		}
	}
	if o.FileBytes, err = bridge.ParseSize(f.fileSize); err != nil {
		return o, fmt.Errorf("file size: %w", err)
	}
	return o, nil
}

func (f *dumpFlags) run(command *cobra.Command, args []string) (err error) {
	options := dump.Options{Overwrite: f.overwrite}
	if options.Output, err = f.output(); err != nil {
		return err
	}
	if options.Options, err = f.lifecycle.options(); err != nil {
		return err
	}
	f.options.Decimal = strings.Join(f.decimals, " ")
	b, request, err := f.prepare(command, args[0])
	if err != nil {
		return err
	}
	defer b.Close()
	request.AllTimes = f.writeTime
	options.Allow = request.Allow
	options.Log = logger(command)
	defer limitMemory(min(debug.SetMemoryLimit(-1), dumpMemory+dumpMemoryPerCore*int64(runtime.GOMAXPROCS(0))))()

	start := time.Now()
	store, destination, err := stores.Open(command.Context(), args[1])
	if err != nil {
		return failed(err)
	}
	defer store.Close()
	bar := newProgressBar(command.ErrOrStderr(), map[bool]string{false: "Taking a snapshot...", true: "Listing the backup..."}[f.isBackup()])
	options.Progress = bar.update
	result, err := dump.Run(command.Context(), b.Source(request.ForDump(options.Output)), store, destination, options)
	bar.erase()
	if err != nil {
		return failed(err)
	}
	return f.report(command, result, time.Since(start).Seconds())
}

func (f *dumpFlags) report(command *cobra.Command, result *dump.Result, seconds float64) error {
	if f.json {
		fields := map[string]any{
			"rows": result.Rows, "bytes": result.Bytes, "seconds": seconds, "files": result.Files,
			"empty_values": result.EmptyValues, "destination": result.Destination, "snapshot_time": result.SnapshotTime, "complete": result.Complete,
			"resumed": result.Resumed, "resumed_splits": result.ResumedSplits,
		}
		if result.Backup != nil {
			fields["as_of"] = result.Backup.AsOf
			fields["expired_rows"] = result.Backup.ExpiredRows
		}
		return printJSON(command, fields)
	}
	summary := fmt.Sprintf("Wrote %s to %s %s: %s in %s.\n",
		count(result.Rows, "row"), result.Destination, pace(result.Rows, seconds), humanize.IBytes(uint64(result.Bytes)), count(result.Files, "file"))
	if f.lifecycle.part != "" {
		state := map[bool]string{true: "All parts are written, and the dump is in place", false: "The dump appears when all parts are written"}[result.Complete]
		summary += fmt.Sprintf("That is part %s of the snapshot of %s. %s.\n", f.lifecycle.part, result.SnapshotTime.Format(time.RFC3339), state)
	}
	if result.Resumed || result.ResumedSplits > 0 {
		summary += fmt.Sprintf("Resumed an earlier run, which had finished %s of the snapshot of %s.\n",
			count(result.ResumedSplits, "split"), result.SnapshotTime.Format(time.RFC3339))
	}
	if result.Backup != nil {
		summary += fmt.Sprintf("The backup is of %s, and was read from %s.\n", result.SnapshotTime.Format(time.RFC3339), count(len(result.Backup.Folders), "folder"))
	}
	if result.Backup != nil && result.Backup.ExpiredRows > 0 {
		summary += fmt.Sprintf("Left out %s that had expired by %s; --as-of chooses another time.\n", count(result.Backup.ExpiredRows, "row"), result.TTLClock().Format(time.RFC3339))
	}
	if result.EmptyValues > 0 {
		summary += fmt.Sprintf("Zero-length values written as null: %s.\n", humanize.Comma(result.EmptyValues))
	}
	_, err := fmt.Fprint(command.OutOrStdout(), summary)
	return failed(err)
}
