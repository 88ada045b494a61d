package hadoop

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
)

// Exception is a server's refusal.
type Exception struct {
	Class   string `json:"javaClassName"`
	Message string `json:"message"`
}

// Error leaves out the stack trace.
func (e *Exception) Error() string {
	firstLine, _, _ := strings.Cut(e.Message, "\n")
	return cmp.Or(firstLine, e.Class)
}

var standardErrors = map[string]error{
	"FileNotFoundException":        fs.ErrNotExist,
	"FileAlreadyExistsException":   fs.ErrExist,
	"AlreadyBeingCreatedException": fs.ErrExist,
	"AccessControlException":       fs.ErrPermission,
	"AuthorizationException":       fs.ErrPermission,
	"SecurityException":            fs.ErrPermission,
}

// Is matches the errors of package fs.
func (e *Exception) Is(target error) bool { return standardErrors[e.shortClass()] == target }

func (e *Exception) shortClass() string { return e.Class[strings.LastIndexAny(e.Class, ".$")+1:] }

// ExceptionClass returns the class of a server's refusal without its package, and "" for any other error.
func ExceptionClass(err error) string {
	if exception, ok := errors.AsType[*Exception](err); ok {
		return exception.shortClass()
	}
	return ""
}
