package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// kms is Hadoop's key server. Anyone who logs in may make and use keys.
type kms struct {
	env  *Env
	dir  string
	port int
}

// uri is the value of hadoop.security.key.provider.path, which is empty for a nil server.
func (k *kms) uri() string {
	if k == nil {
		return ""
	}
	return "kms://http@localhost:" + strconv.Itoa(k.port) + "/kms"
}

func (k *kms) startWithKerberos(ctx context.Context, kdc *KDC, keytab string) error {
	return k.start(ctx, []string{"-Djava.security.krb5.conf=" + kdc.Config}, map[string]string{
		"hadoop.kms.authentication.type":                "kerberos",
		"hadoop.kms.authentication.kerberos.keytab":     keytab,
		"hadoop.kms.authentication.kerberos.principal":  "HTTP/localhost",
		"hadoop.kms.authentication.kerberos.name.rules": "DEFAULT",
	})
}

func (k *kms) start(ctx context.Context, javaFlags []string, settings map[string]string) error {
	jars, err := k.env.Jars(ctx, "kms")
	if err != nil {
		return err
	}
	if err := os.Mkdir(k.dir, 0o755); err != nil {
		return err
	}
	var rights []property
	for _, operation := range []string{"MANAGEMENT", "GENERATE_EEK", "DECRYPT_EEK", "READ"} {
		rights = append(rights, property{"default.key.acl." + operation, "*"})
	}
	const logging = "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
	err = errors.Join(
		writeSite(k.dir, "core-site.xml", nil),
		writeSite(k.dir, "kms-acls.xml", rights),
		writeSite(k.dir, "kms-site.xml", withSettings(settings, []property{
			{"hadoop.kms.http.host", "localhost"},
			{"hadoop.kms.http.port", strconv.Itoa(k.port)},
			{"hadoop.kms.key.provider.uri", "jceks://file@" + filepath.Join(k.dir, "keys.jceks")},
			{"hadoop.http.temp.dir", filepath.Join(k.dir, "tmp")},
		})),
		os.WriteFile(filepath.Join(k.dir, "log4j.properties"), []byte(logging), 0o644),
	)
	if err != nil {
		return err
	}
	command := slices.Concat([]string{k.env.JDK.Java, "-Xmx256m"}, quickStart, javaFlags, []string{
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "-Dkms.config.dir=" + k.dir, "-Dkms.log.dir=" + k.dir,
		"-Dlog4j.configuration=file:" + filepath.Join(k.dir, "log4j.properties"),
		"-cp", k.dir + ":" + jars + "/*", "org.apache.hadoop.crypto.key.kms.server.KMSWebServer",
	})
	_, err = k.env.startServer(ctx, "kms", loopback(k.port), command...)
	return err
}
