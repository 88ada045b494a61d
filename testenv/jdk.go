package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// JDK is a Java installation that Cassandra runs on.
type JDK struct{ Java, Javac, Home string }

var javacVersion = regexp.MustCompile(`javac (\d+)\S*`)

// FindJDK looks in TESTENV_JAVA_HOME, then JAVA_HOME, then on the PATH.
func FindJDK(ctx context.Context) (JDK, error) {
	const advice = "install JDK 11 or 17 and set JAVA_HOME or TESTENV_JAVA_HOME to it"
	jdk := JDK{Java: "java", Javac: "javac"}
	if home := cmp.Or(os.Getenv("TESTENV_JAVA_HOME"), os.Getenv("JAVA_HOME")); home != "" {
		jdk = JDK{Java: filepath.Join(home, "bin", "java"), Javac: filepath.Join(home, "bin", "javac")}
	}
	out, err := exec.CommandContext(ctx, jdk.Javac, "-version").CombinedOutput()
	if err == nil {
		jdk.Java, err = exec.LookPath(jdk.Java)
	}
	if err == nil {
		jdk.Home, err = filepath.EvalSymlinks(jdk.Java)
		jdk.Home = filepath.Dir(filepath.Dir(jdk.Home))
	}
	if err != nil {
		return JDK{}, fmt.Errorf("no JDK found (%w); %s", err, advice)
	}
	if version := javacVersion.FindSubmatch(out); version == nil {
		return JDK{}, fmt.Errorf("%s does not tell its version; %s", jdk.Javac, advice)
	} else if major := string(version[1]); major != "11" && major != "17" {
		return JDK{}, fmt.Errorf("JDK %s cannot run Cassandra 5.0; %s", major, advice)
	}
	return jdk, nil
}

// Compile builds Java sources into the folder classes.
func (j JDK) Compile(ctx context.Context, classPath, classes string, sources ...string) error {
	// Cassandra's jars name others that are absent, and hold an annotation processor.
	args := []string{"-Xlint:all,-path,-classfile", "-proc:none", "-Werror", "-cp", classPath, "-d", classes}
	_, err := output(ctx, j.Javac, append(args, sources...)...)
	return err
}

// quickStart suits a JVM that lives for seconds.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}
