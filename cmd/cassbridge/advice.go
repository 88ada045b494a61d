package main

import (
	"errors"
	"fmt"

	"cassbridge/bridge/dump"
	"cassbridge/bridge/feed"
	runner "cassbridge/bridge/run"
	"cassbridge/internal/allow"
)

const resumeAdvice = "the same command with --resume goes on from there"

// adviceFor says which flag helps with an error. It is empty if none does.
func adviceFor(err error) string {
	if refusal, ok := errors.AsType[*allow.Refusal](err); ok {
		return fmt.Sprintf("to go ahead anyway, give --allow %s", refusal.Reason)
	}
	switch {
	case errors.Is(err, dump.ErrExists):
		return "--overwrite replaces an earlier dump"
	case errors.Is(err, feed.ErrDeadLettersExist):
		return "give --dead-letters a new name"
	case errors.Is(err, runner.ErrJobNameTaken):
		return "--job gives that name"
	case errors.Is(err, runner.ErrResumable):
		return resumeAdvice
	}
	return ""
}
