package testenv

import "syscall"

// dieWithParent covers the ends that run no clean-up, such as a test's timeout.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
