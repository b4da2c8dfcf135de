package spark

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/beltran/gohive"
	"github.com/beltran/gohive/hiveserver"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

const (
	connectTimeout = 30 * time.Second
	cancelTimeout  = 10 * time.Second // for the server to process a cancellation and clean up
	callTimeout    = 30 * time.Minute // for one call; a statement that runs for longer is polled
)

// listSessionSettings returns the settings that the statements depend on, whatever the server's defaults.
func listSessionSettings() []string {
	return []string{
		"spark.sql.session.timeZone=UTC",
		"spark.sql.timestampType=TIMESTAMP_LTZ",
		"spark.sql.caseSensitive=false",
		"spark.sql.parser.escapedStringLiterals=false",
		"spark.sql.parser.quotedRegexColumnNames=false",
		"spark.sql.ansi.enabled=true",
		"spark.sql.ansi.enforceReservedKeywords=false",
		"spark.sql.lateralColumnAlias.enableImplicitResolution=true",
		"spark.sql.files.ignoreMissingFiles=false",
		"spark.sql.files.ignoreCorruptFiles=false",
		"spark.sql.maxPlanStringLength=4096", // a plan can hold a whole file
		"spark.sql.ui.explainMode=simple",
		"spark.sql.artifact.isolation.enabled=false",    // dimly adds no jars, so a load can reuse the code that earlier loads compiled
		"spark.sql.files.maxPartitionBytes=48m",         // writing is slow enough that larger partitions leave cores idle
		"spark.sql.orc.columnarReaderBatchSize=512",     // so that a batch of whole rows fits a processor's cache
		"spark.sql.constraintPropagation.enabled=false", // slow on long chains of aliases, and infers nothing here
	}
}

// conn is a session on the server, for one goroutine at a time.
type conn struct {
	session  *gohive.Connection
	socket   net.Conn
	address  string
	password string
}

func openConn(ctx context.Context, j *job.Job) (*conn, error) {
	server, invalid := j.ParseSparkAddress()
	if invalid != nil {
		return nil, invalid
	}
	c := &conn{address: j.Database, password: os.Getenv(job.PasswordVariable)}
	if err := c.dialServer(ctx, server); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	config := gohive.NewConnectConfiguration()
	config.Username, config.Password = cmp.Or(server.User, "dimly"), c.password
	config.PollIntervalInMillis, config.FetchSize, config.MaxSize, config.SocketTimeout = 10, 2000, 1<<30, callTimeout
	recorder := &recordingConn{Conn: c.socket}
	config.DialContext = func(context.Context, string, string) (net.Conn, error) { return recorder, nil }
	config.HiveConfiguration = map[string]string{"set:hiveconf:spark.sql.variable.substitute": "false"}
	for _, setting := range listSessionSettings() {
		name, setTo, _ := strings.Cut(setting, "=")
		config.HiveConfiguration["set:hiveconf:"+name] = setTo
	}
	// The library takes no context here, so a timeout closes the socket of an unresponsive server.
	connectCtx, cancel := context.WithTimeout(ctx, 4*connectTimeout)
	defer cancel()
	defer context.AfterFunc(connectCtx, func() { _ = c.socket.Close() })()
	var err error
	if c.session, err = gohive.Connect(server.Host, server.Port, "NONE", config); err != nil {
		_ = c.socket.Close()
		return nil, cmp.Or(ctx.Err(), error(c.newServerError("the server rejected the login: %s", err).
			WithHint("Check the user in the address, the password in %s, and whether the server requires ?tls=true.", job.PasswordVariable)))
	}
	if reason := findSessionRefusal(ctx, recorder.stopRecording()); reason != nil {
		_ = c.socket.Close()
		return nil, c.newServerError("the server refused the session: %s", reason).WithHint("Nothing was written. The server's log has the details.")
	}
	return c, nil
}

// dialServer performs the TLS handshake itself, since the library skips it on a supplied connection.
func (c *conn) dialServer(ctx context.Context, server job.SparkAddress) (err error) {
	address, dialer := net.JoinHostPort(server.Host, strconv.Itoa(server.Port)), &net.Dialer{Timeout: connectTimeout}
	if !server.UsesTLS {
		if c.password != "" && !isLoopback(server.Host) {
			return fault.New(fault.Usage, "the password would be sent unencrypted").WithLocation(c.address, 0).WithSetting("database").
				WithHint("Add ?tls=true to the address, or unset %s.", job.PasswordVariable)
		}
		if c.socket, err = dialer.DialContext(ctx, "tcp", address); err != nil {
			return c.newServerError("cannot reach the server: %s", err).WithHint("Check the address, and that Spark's Thrift server is running.")
		}
		return nil
	}
	config := &tls.Config{}
	if server.CAPath != "" {
		certificates, err := os.ReadFile(server.CAPath)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(certificates) {
			return fault.New(fault.Usage, "cannot read a certificate from this file").WithLocation(server.CAPath, 0).WithSetting("database").WithHint("ca takes a PEM file.")
		}
	}
	if c.socket, err = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address); err != nil {
		return c.newServerError("cannot reach the server over TLS: %s", err).WithHint("If its certificate is from your own authority, add ?ca=FILE to the address.")
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// newServerError formats cause without its stack trace, the statement or the password.
func (c *conn) newServerError(format string, cause error) *fault.Error {
	text := cause.Error()
	if hiveError, ok := errors.AsType[gohive.HiveError](cause); ok {
		text = hiveError.Message
	}
	if c.password != "" {
		text = strings.ReplaceAll(text, c.password, "***")
	}
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	if _, after, found := strings.Cut(text, "Error running query: "); found {
		text = after
	}
	const maxLength = 500
	return fault.New(fault.Failure, format, value.SanitizeForTerminal(strings.ToValidUTF8(text[:min(len(text), maxLength)], ""))).WithLocation(c.address, 0)
}

// close ends the session, and with it the temporary views and their caches.
func (c *conn) close() {
	defer time.AfterFunc(cancelTimeout, func() { _ = c.socket.Close() }).Stop()
	_ = c.session.Close()
}

// resultRow is a row of a result. Every query returns text, so a cell is text or NULL.
type resultRow []value.Value

func (r resultRow) getInt(i int) int {
	n, _ := strconv.Atoi(r[i].Raw())
	return n
}

func (r resultRow) isTrue(i int) bool { return r[i].Raw() == "true" }

// runQuery runs a statement, and calls visit, unless it is nil, for each row. Cancelling ctx stops it on the server.
func (c *conn) runQuery(ctx context.Context, sql string, visit func(resultRow) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(cancelTimeout):
			_ = c.socket.Close()
		}
	})()
	cursor := c.session.Cursor()
	defer cursor.Close()
	cursor.Exec(ctx, sql)
	if cursor.Err != nil || visit == nil {
		return c.getCursorError(ctx, cursor)
	}
	return c.fetchRows(ctx, cursor, visit)
}

// getCursorError returns the error that the library has stored in cursor, or nil.
func (c *conn) getCursorError(ctx context.Context, cursor *gohive.Cursor) error {
	if cursor.Err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), error(c.newServerError("Spark failed: %s", cursor.Err)))
}

func (c *conn) fetchRows(ctx context.Context, cursor *gohive.Cursor, visit func(resultRow) error) error {
	columns := cursor.Description()
	cells, destinations := make([]*string, len(columns)), make([]any, len(columns))
	for i, description := range columns {
		destinations[i] = &cells[i]
		if description[1] == "BOOLEAN_TYPE" {
			destinations[i] = new(bool) // SHOW TABLES has one, which nothing reads
		}
	}
	for cursor.Err == nil && cursor.HasMore(ctx) && cursor.Err == nil {
		cursor.FetchOne(ctx, destinations...)
		if cursor.Err != nil {
			break
		}
		row := make(resultRow, len(cells))
		for i, cell := range cells {
			if cell != nil {
				row[i] = value.Str(*cell)
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return c.getCursorError(ctx, cursor)
}

func (c *conn) execStatement(ctx context.Context, sql string) error { return c.runQuery(ctx, sql, nil) }

func (c *conn) queryRows(ctx context.Context, sql string) (rows []resultRow, err error) {
	err = c.runQuery(ctx, sql, func(r resultRow) error {
		rows = append(rows, r)
		return nil
	})
	return rows, err
}

// queryRow runs a query that must return exactly one row.
func (c *conn) queryRow(ctx context.Context, sql string) (resultRow, error) {
	rows, err := c.queryRows(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fault.New(fault.Failure, "Spark gave %s, expected one", fault.FormatCount(len(rows), "row")).WithLocation(c.address, 0)
	}
	return rows[0], nil
}

// queryInt runs a query that returns one integer, as text.
func (c *conn) queryInt(ctx context.Context, sql string) (int, error) {
	row, err := c.queryRow(ctx, sql)
	if err != nil {
		return 0, err
	}
	return row.getInt(0), nil
}

// hasErrorClass reports whether err is a Spark error of the given class.
func hasErrorClass(err error, class string) bool {
	return err != nil && strings.Contains(err.Error(), "["+class)
}

// The library ignores the status of the OpenSession reply, so a refused session would fail only at its
// first statement, without the reason. The reply is therefore recorded and decoded here.

// recordingConn keeps the bytes that are read, until stopRecording.
type recordingConn struct {
	net.Conn
	recordedBytes []byte
	isStopped     bool
}

func (r *recordingConn) Read(buffer []byte) (int, error) {
	n, err := r.Conn.Read(buffer)
	if !r.isStopped {
		r.recordedBytes = append(r.recordedBytes, buffer[:n]...)
	}
	return n, err
}

func (r *recordingConn) stopRecording() []byte {
	r.isStopped = true
	return r.recordedBytes
}

// stripSASLFraming returns the payload of the data frames that follow the SASL negotiation in stream.
func stripSASLFraming(stream []byte) []byte {
	const lengthSize, statusComplete = 4, 5
	readFrame := func() []byte {
		size := min(int64(binary.BigEndian.Uint32(stream)), int64(len(stream)-lengthSize))
		frame := stream[lengthSize:][:size]
		stream = stream[lengthSize+size:]
		return frame
	}
	for status := byte(0); status != statusComplete && len(stream) > lengthSize; {
		status, stream = stream[0], stream[1:]
		readFrame()
	}
	var payload []byte
	for len(stream) >= lengthSize {
		payload = append(payload, readFrame()...)
	}
	return payload
}

// findSessionRefusal returns the server's reason if stream holds an OpenSession reply with an error status.
func findSessionRefusal(ctx context.Context, stream []byte) error {
	protocol := thrift.NewTBinaryProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(stripSASLFraming(stream))}, nil)
	if _, _, _, err := protocol.ReadMessageBegin(ctx); err != nil {
		return err
	}
	var reply hiveserver.TCLIServiceOpenSessionResult
	if err := reply.Read(ctx, protocol); err != nil {
		return err
	}
	status := reply.GetSuccess().GetStatus() // the library has already rejected a reply without one
	switch status.GetStatusCode() {
	case hiveserver.TStatusCode_SUCCESS_STATUS, hiveserver.TStatusCode_SUCCESS_WITH_INFO_STATUS:
		return nil
	}
	return errors.New(cmp.Or(status.GetErrorMessage(), strings.Join(status.GetInfoMessages(), "\n"), status.GetStatusCode().String()))
}
