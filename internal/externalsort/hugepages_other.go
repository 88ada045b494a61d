//go:build !linux

package externalsort

func preferHugePages([]byte) {}
