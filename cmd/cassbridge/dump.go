package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"cassbridge/bridge"
)

type dumpFlags struct {
	readFlags
	format, fileSize string
	overwrite        bool
}

func dumpCommand() *cobra.Command {
	var f dumpFlags
	command := &cobra.Command{
		Use:     "dump KEYSPACE.TABLE DESTINATION",
		Short:   "Write a table to HDFS or a local folder, as Parquet",
		Example: "  cassbridge dump shop.orders hdfs://namenode:8020/warehouse/orders\n  cassbridge dump --columns id,total shop.orders out/",
		Args:    takes("a table", "a destination"),
		RunE:    f.run,
	}
	flags := command.Flags()
	f.register(flags)
	flags.StringVar(&f.options.Columns, "columns", "", "the `names` of the columns to write, with commas between (default: all)")
	flags.StringVar(&f.options.Decimal, "decimal", "", "write decimal and varint as decimals of precision and scale `P,S`, not as strings")
	flags.StringVar(&f.format, "format", "parquet", "file `format`")
	flags.StringVar(&f.fileSize, "file-size", "256MiB", "the `size` at which a new file is begun")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace an earlier dump, once the new one is whole")
	return command
}

func (f *dumpFlags) run(command *cobra.Command, args []string) (err error) {
	if !strings.EqualFold(f.format, "parquet") {
		return fmt.Errorf("the format %q is not supported, only parquet is", f.format)
	}
	options := bridge.DumpOptions{Destination: args[1]}
	options.Output.Overwrite = f.overwrite
	if options.Output.FileBytes, err = bridge.ParseSize(f.fileSize); err != nil {
		return fmt.Errorf("file size: %w", err)
	}
	b, request, err := f.prepare(command, args[0])
	if err != nil {
		return err
	}
	defer b.Close()

	start := time.Now()
	bar := newProgressBar(command.ErrOrStderr())
	options.Progress = bar.update
	result, err := b.Dump(command.Context(), request, options)
	bar.erase()
	if err != nil {
		return failed(err)
	}
	return f.report(command, result, time.Since(start).Seconds())
}

func (f *dumpFlags) report(command *cobra.Command, result *bridge.DumpResult, seconds float64) error {
	if f.json {
		return printJSON(command, map[string]any{
			"rows": result.Rows, "bytes": result.Bytes, "seconds": seconds, "files": len(result.Files),
			"empty_values": result.EmptyValues, "destination": result.Destination, "snapshot_time": result.SnapshotTime,
		})
	}
	summary := fmt.Sprintf("Wrote %s %s to %s in %.1f s (%s rows/s): %s in %s.\n",
		humanize.Comma(result.Rows), english.PluralWord(int(result.Rows), "row", ""), result.Destination, seconds,
		humanize.Comma(int64(math.Ceil(float64(result.Rows)/seconds))), humanize.IBytes(uint64(result.Bytes)), english.Plural(len(result.Files), "file", ""))
	if result.EmptyValues > 0 {
		summary += fmt.Sprintf("Zero-length values written as null: %s.\n", humanize.Comma(result.EmptyValues))
	}
	_, err := fmt.Fprint(command.OutOrStdout(), summary)
	return failed(err)
}
