package cluster

import (
	"errors"
	"fmt"
	"testing"

	"cassbridge/cql"
)

// Placement is also compared with a real cluster's, in the integration tests.
func TestPlaceSplitsTheWrappingRange(t *testing.T) {
	ring := &Ring{Nodes: []*Node{
		{Address: "a", Datacenter: "east", Rack: "r1", Tokens: []int64{-10}},
		{Address: "b", Datacenter: "east", Rack: "r1", Tokens: []int64{0}},
		{Address: "c", Datacenter: "east", Rack: "r2", Tokens: []int64{10}},
		{Address: "d", Datacenter: "west", Rack: "r1", Tokens: []int64{20}},
	}}
	for want, replication := range map[string]Replication{
		"-10:ab 0:bc 10:cd 20:da 9223372036854775807:ab ":      {anyDatacenter: 2},
		"-10:acd 0:bcd 10:cad 20:acd 9223372036854775807:acd ": {"east": 2, "west": 3, "gone": 1},
	} {
		var got string
		start := cql.MinToken
		for _, owned := range ring.Place(replication) {
			if owned.Range.Start != start {
				t.Errorf("%s follows %d", owned.Range, start)
			}
			got, start = got+fmt.Sprint(owned.Range.End, ":"), owned.Range.End
			for _, node := range owned.Replicas {
				got += node.Address
			}
			got += " "
		}
		if got != want {
			t.Errorf("%v: got %s, want %s", replication, got, want)
		}
	}
}

func TestQuotas(t *testing.T) {
	for text, want := range map[string]string{
		"one": "[{ 1}]", "THREE": "[{ 3}]", "quorum": "[{ 4}]", "all": "[{ 7}]", "": "[{east 2}]",
		"local-one": "[{east 1}]", "Each_Quorum": "[{east 2} {west 3}]",
	} {
		level, err := ParseConsistency(text)
		quotas, quotaErr := level.Quotas(Replication{"east": 3, "west": 4}, "east")
		if got := fmt.Sprint(quotas); got != want || errors.Join(err, quotaErr) != nil {
			t.Errorf("%q: got %s, %v, %v", text, got, err, quotaErr)
		}
	}
	if _, err := LocalQuorum.Quotas(Replication{"west": 3}, "east"); err == nil {
		t.Error("a datacenter with no replicas was accepted")
	}
	if _, err := ParseConsistency("ANY"); err == nil {
		t.Error("ANY was accepted")
	}
}

func TestOtherReplicationIsRefused(t *testing.T) {
	for _, options := range []map[string]string{
		{"class": "org.apache.cassandra.locator.LocalStrategy"},
		{"class": "org.apache.cassandra.locator.NetworkTopologyStrategy", "east": "3/1"},
		{"class": "org.apache.cassandra.locator.SimpleStrategy", "replication_factor": "3/1"},
	} {
		if got, err := ParseReplication(options); !errors.Is(err, cql.ErrUnsupported) {
			t.Errorf("%v: got %v, %v", options, got, err)
		}
	}
}
