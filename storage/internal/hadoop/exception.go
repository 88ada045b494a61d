package hadoop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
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

// DialTimeout bounds the wait for any server to accept a connection.
const DialTimeout = 10 * time.Second

// HTTPClient calls Hadoop's web servers. It uses no proxy and follows no redirect, so that credentials go only to the
// server that they are addressed to.
type HTTPClient struct{ transport *http.Transport }

// NewHTTPClient returns a client that must be closed.
func NewHTTPClient() *HTTPClient {
	return &HTTPClient{&http.Transport{
		DialContext:         (&net.Dialer{Timeout: DialTimeout}).DialContext,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     5 * time.Second, // Well before Jetty closes the connection under a request.
		DisableCompression:  true,
	}}
}

// Close ends the connections.
func (c *HTTPClient) Close() { c.transport.CloseIdleConnections() }

// Do turns a status of 400 or more into an error. No error has the URL, which may hold a token.
func (c *HTTPClient) Do(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	var body struct{ RemoteException *Exception }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body) // Any other body leaves the status to speak.
	if body.RemoteException != nil {
		return nil, body.RemoteException
	}
	return nil, statusError(request.URL, response)
}

func statusError(server *url.URL, response *http.Response) error {
	err := fmt.Errorf("%s answered %s", server.Host, response.Status)
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return &Exception{Class: "SecurityException", Message: err.Error() + ": check the login, and hadoop.security.authentication"}
	}
	return err
}
