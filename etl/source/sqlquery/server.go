package sqlquery

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

const (
	defaultConnectTimeout = 10 * time.Second
	// cancelTimeout bounds the request that stops a query on the server.
	cancelTimeout = 800 * time.Millisecond
)

// formatLocation returns location for messages and the journal: an address loses its user and its parameters.
func formatLocation(location string) string {
	if !job.IsAddress(location) {
		return location
	}
	if job.CheckSourceAddress(location) != nil { // no part of it is known to be free of the password
		return ""
	}
	scheme, rest, _ := strings.Cut(location, "://")
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}

// isLocalHost reports whether host is a loopback address or the path of a socket.
func isLocalHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost") || filepath.IsAbs(host)
}

func newAddressError(format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, "the source's address is invalid: "+format, args...).WithSetting("source")
}

// connectHints holds a driver's advice for each cause of a failed connection.
type connectHints struct{ authentication, tls string }

// newConnectError explains cause. isDenied is set if the server refused the user or the database.
func newConnectError(cause error, isDenied bool, hints connectHints) error {
	message := strings.TrimSpace(cause.Error()[strings.LastIndex(cause.Error(), "\n")+1:]) // the last of several attempts
	_, isUnverified := errors.AsType[*tls.CertificateVerificationError](cause)
	hint := "Check the address, and that the server is running and reachable."
	switch {
	case isDenied:
		hint = "Check the user and the database in the address. " + hints.authentication
	case errors.Is(cause, context.DeadlineExceeded):
		message, hint = "the server did not respond in time", hint+" For a slow one, add ?connect_timeout=SECONDS."
	case isUnverified || strings.Contains(message, "TLS") || strings.Contains(message, "x509"):
		hint = hints.tls
	}
	return fault.New(fault.Failure, "cannot connect: %s", value.SanitizeForTerminal(message)).WithHint("%s", hint)
}

func newInterruptedError(cause error) error {
	return fault.New(fault.Failure, "the connection was lost, or the server stopped the query: %s", value.SanitizeForTerminal(cause.Error())).
		WithHint("Nothing was loaded. Check the server and the network, and try again.")
}
