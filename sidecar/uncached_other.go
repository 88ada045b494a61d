//go:build !linux

package sidecar

import "os"

func bypassCache(*os.File) {}
