"""Runs its arguments on a pseudo-terminal, and prints what that showed."""

import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
