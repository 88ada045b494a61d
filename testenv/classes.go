package testenv

import "context"

// AddClass compiles a Java source file against Cassandra, and puts its class where the running node finds it.
func (n *Node) AddClass(ctx context.Context, source string) error {
	return n.env.cassandraJDK.Compile(ctx, n.jars+"/*", n.dir, source)
}
