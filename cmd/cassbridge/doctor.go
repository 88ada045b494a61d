package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cassbridge/bridge/doctor"
	"cassbridge/cql"
)

func doctorCommand() *cobra.Command {
	var f clusterFlags
	var asJSON bool
	command := &cobra.Command{
		Use:     "doctor [KEYSPACE.TABLE | FOLDER/]...",
		Short:   "Check every node, sidecar and clock, and the rights to some tables and folders",
		Example: "  cassbridge doctor shop.orders hdfs://namenode:8020/warehouse",
		RunE: func(command *cobra.Command, args []string) error {
			var tables []cql.TableName
			var locations []string
			for _, arg := range args {
				if strings.Contains(arg, "/") {
					locations = append(locations, arg)
				} else if name, err := cql.ParseTableName(arg); err != nil {
					return fmt.Errorf("%w, or end a folder with a slash", err)
				} else {
					tables = append(tables, name)
				}
			}
			ring, err := f.cluster(command)
			if err != nil {
				return err
			}
			defer ring.Close()
			findings := doctor.Doctor{Cluster: ring, Advice: advice}.Examine(command.Context(), tables, locations)
			return reportFindings(command, findings, asJSON)
		},
	}
	f.register(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object on stdout")
	return command
}

func reportFindings(command *cobra.Command, findings []doctor.Finding, asJSON bool) (err error) {
	var text strings.Builder
	faults := 0
	for _, finding := range findings {
		fmt.Fprintf(&text, "%-7s  %s: %s\n", finding.Verdict, finding.Subject, finding.Text)
		if finding.Mend != "" {
			fmt.Fprintf(&text, "%-7s  To mend: %s\n", "", finding.Mend)
		}
		if finding.Verdict == doctor.Fault {
			faults++
		}
	}
	if asJSON {
		err = printJSON(command, map[string]any{"findings": findings, "faults": faults})
	} else {
		_, err = fmt.Fprint(command.OutOrStdout(), text.String())
	}
	if err == nil && faults > 0 {
		err = fmt.Errorf("found %s", count(faults, "fault"))
	}
	return failed(err)
}
