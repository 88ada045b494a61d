package bridge

import (
	"testing"

	"cassbridge/cluster"
	"cassbridge/sidecar"
)

func eastTarget() *target {
	t := &target{survey: &survey{replication: cluster.Replication{"east": 1}, ring: &cluster.Ring{Nodes: []*cluster.Node{
		{Address: "a", Datacenter: "east", Tokens: []int64{10}},
		{Address: "b", Datacenter: "east", Tokens: []int64{20}},
	}}}}
	t.placed = t.ring.Place(t.replication)
	return t
}

func TestOnlyAReplicatedDatacenterMustBeStable(t *testing.T) {
	for datacenter, wantRefusal := range map[string]bool{"east": true, "": true, "west": false} {
		err := eastTarget().checkStable(sidecar.NodeView{Replicas: []sidecar.Replica{{State: sidecar.Joining, Datacenter: datacenter}}})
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
		var view sidecar.NodeView
		for end, owner := range c.ownerByEnd {
			view.Ranges = append(view.Ranges, sidecar.RangeReplicas{End: end, Replicas: map[string][]string{"east": {owner}}})
		}
		if err := eastTarget().checkSameRing("a", view); (err != nil) != c.wantRefusal {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
