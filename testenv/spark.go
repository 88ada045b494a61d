package testenv

import "path/filepath"

// Spark is one that pip has installed.
type Spark struct {
	// Home is the folder of the package pyspark.
	Home, Python string
}

// Submit is the path of spark-submit.
func (s Spark) Submit() string { return filepath.Join(s.Home, "bin", "spark-submit") }

// Environ keeps Spark on loopback.
func (s Spark) Environ(jdk JDK) []string {
	return append(CleanEnviron(), "SPARK_HOME="+s.Home, "PYSPARK_PYTHON="+s.Python, "JAVA_HOME="+jdk.Home, "SPARK_LOCAL_IP=127.0.0.1",
		"SPARK_SCALA_VERSION=2.13") // A local cluster asks for it, and makes no use of it with these jars.
}
