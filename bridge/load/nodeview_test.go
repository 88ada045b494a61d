package load

import (
	"testing"

	"cassbridge/bridge"
	"cassbridge/cluster"
	"cassbridge/sidecar/client"
	"cassbridge/sidecar/wire"
)

func eastTarget() *target {
	t := &target{Survey: &bridge.Survey{Replication: cluster.Replication{"east": 1}, Ring: &cluster.Ring{Nodes: []*cluster.Node{
		{Address: "a", Datacenter: "east", Tokens: []int64{10}},
		{Address: "b", Datacenter: "east", Tokens: []int64{20}},
	}}}}
	t.placed = t.Ring.Place(t.Replication)
	return t
}

func TestOnlyAReplicatedDatacenterMustBeStable(t *testing.T) {
	for datacenter, wantRefusal := range map[string]bool{"east": true, "": true, "west": false} {
		err := eastTarget().checkStable(client.NodeView{Replicas: []wire.Replica{{State: wire.Joining, Datacenter: datacenter}}})
		if (err != nil) != wantRefusal {
			t.Errorf("a node that joins %q: %v", datacenter, err)
		}
	}
}

func TestReplicasMustSeeTheSameRing(t *testing.T) {
	const last = "9223372036854775807"
	for _, c := range []struct {
		name        string
		ownerByEnd  map[string]string
		wantRefusal bool
	}{
		{"other names", map[string]string{"10": "x", "20": "y", last: "x"}, false},
		{"a token of an unrelated datacenter", map[string]string{"10": "x", "15": "y", "20": "y", last: "x"}, false},
		{"a further node", map[string]string{"10": "x", "15": "z", "20": "y", last: "x"}, true},
		{"a moved token", map[string]string{"10": "x", "21": "y", last: "x"}, true},
	} {
		var view client.NodeView
		for end, owner := range c.ownerByEnd {
			view.Ranges = append(view.Ranges, wire.RangeReplicas{End: end, Replicas: map[string][]string{"east": {owner}}})
		}
		if err := eastTarget().checkSameRing("a", view); (err != nil) != c.wantRefusal {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
