package integration

import (
	"errors"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

func flightClient(t *testing.T, address string) flight.Client {
	t.Helper()
	client, err := flight.NewClientWithMiddleware(address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { check(t, client.Close()) })
	return client
}

func countRows(t *testing.T, client flight.Client, endpoints []*flight.FlightEndpoint) (rows int64, err error) {
	t.Helper()
	for _, endpoint := range endpoints {
		stream, err := client.DoGet(t.Context(), endpoint.GetTicket())
		check(t, err)
		reader, err := flight.NewRecordReader(stream)
		if err != nil {
			return 0, err
		}
		for reader.Next() {
			rows += reader.RecordBatch().NumRows()
		}
		if reader.Err() != nil {
			return 0, reader.Err()
		}
	}
	return rows, nil
}

func TestTicketsWorkOnAnyBridge(t *testing.T) {
	port := freePort(t)
	session := connect(t, env.Nodes[0])
	execute(t, session, createKeyspace("shop", 3), "CREATE TABLE shop.growing (k int PRIMARY KEY)",
		"INSERT INTO shop.growing (k) VALUES (1)", "INSERT INTO shop.growing (k) VALUES (2)")
	plannerAddress, onReplica := startBridge(t, "127.0.0.1", port), startBridge(t, env.Nodes[1].Address, port)
	planner := flightClient(t, plannerAddress)
	info, err := planner.GetFlightInfo(t.Context(), &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{"shop", "growing"}})
	check(t, err)
	for _, endpoint := range info.GetEndpoint() {
		var locations []string
		for _, location := range endpoint.GetLocation() {
			locations = append(locations, location.GetUri())
		}
		equal(t, "locations", locations, []string{"grpc+tcp://" + onReplica, "grpc+tcp://" + plannerAddress})
	}

	// Neither a later write, a new column nor a sidecar's restart changes what a ticket gives.
	execute(t, session, "INSERT INTO shop.growing (k) VALUES (3)", "ALTER TABLE shop.growing ADD v int")
	env.Nodes[0].Sidecar.Kill()
	check(t, env.Nodes[0].StartSidecar(t.Context()))
	later := flightClient(t, startBridge(t, "127.0.0.1", freePort(t)))
	rows, err := countRows(t, later, info.GetEndpoint())
	check(t, err)
	equal(t, "rows", rows, 2)

	results, err := later.DoAction(t.Context(), &flight.Action{Type: "release", Body: info.GetAppMetadata()})
	check(t, err)
	if _, err := results.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	equal(t, "snapshots left", snapshots(t), nil)
	for _, client := range []flight.Client{planner, later} {
		_, err = countRows(t, client, info.GetEndpoint())
		equal(t, "reading a released job", status.Code(err), codes.NotFound)
	}
	_, err = countRows(t, planner, []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: []byte("shop.growing")}}})
	equal(t, "reading a made-up ticket", status.Code(err), codes.InvalidArgument)
}
