package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"cassbridge/bridge/dump"
	"cassbridge/bridge/option"
	"cassbridge/storage/stores"
)

// Past this, garbage is collected sooner. Only giant rows or thousands of SSTables come near it.
const dumpMemory, dumpMemoryPerCore = 128 << 20, 320 << 20

type dumpFlags struct {
	readFlags
	overwrite bool
	lifecycle runFlags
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
	f.register(flags, option.Dump)
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace an earlier dump of the same table, once the new one is whole")
	f.lifecycle.register(flags, "dump")
	return command
}

func (f *dumpFlags) run(command *cobra.Command, args []string) (err error) {
	options := dump.Options{Overwrite: f.overwrite}
	options.Output, err = dump.ParseOutput(f.options)
	if err != nil {
		return err
	}
	options.Options, err = f.lifecycle.options()
	if err != nil {
		return err
	}
	b, request, err := f.prepare(command, args[0])
	if err != nil {
		return err
	}
	defer b.Close()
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
			"resumed": result.Resumed, "resumed_splits": result.ResumedSplits, "published_before": result.PublishedBefore,
		}
		if result.Backup != nil {
			fields["as_of"] = result.Backup.AsOf
			fields["expired_rows"] = result.Backup.ExpiredRows
		}
		return printJSON(command, fields)
	}
	if result.PublishedBefore {
		_, err := fmt.Fprintf(command.OutOrStdout(), "Wrote nothing: the job %q was published before, and the dump is in place. Its snapshot is of %s; a new dump needs a new --job.\n",
			f.lifecycle.job, result.SnapshotTime.Format(time.RFC3339))
		return failed(err)
	}
	took := pace(result.Rows, seconds)
	if result.ResumedSplits > 0 { // An earlier process wrote some of the rows.
		took = fmt.Sprintf("in %.1f s", seconds)
	}
	summary := fmt.Sprintf("Wrote %s to %s %s: %s in %s.\n",
		count(result.Rows, "row"), result.Destination, took, humanize.IBytes(uint64(result.Bytes)), count(result.Files, "file"))
	if f.lifecycle.part != "" {
		state := "The dump appears when all parts are written"
		if result.Complete {
			state = "All parts are written, and the dump is in place"
		}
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
