package spark_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
)

// newCertificate returns a server's TLS settings for 127.0.0.1, and the PEM file that trusts it.
func newCertificate(d *fixture) (*tls.Config, string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &tls.Config{Certificates: server.TLS.Certificates},
		d.writeFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// testServer is a loopback listener that the test owns.
type testServer struct {
	address       string
	disconnectAll func() // closes every connection
}

func startServer(t *testing.T, config *tls.Config, handle func(net.Conn)) testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	ctx, cancel := context.WithCancel(t.Context())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = client.Close() })
			go func() {
				defer client.Close()
				handle(client)
			}()
		}
	}()
	return testServer{"hive://" + listener.Addr().String() + "/default", cancel}
}

// startRelay starts a TCP proxy to Spark.
func startRelay(t *testing.T, config *tls.Config) testServer {
	target, err := url.Parse(os.Getenv("DIMLY_TEST_SPARK"))
	if err != nil {
		t.Fatal(err)
	}
	return startServer(t, config, func(client net.Conn) {
		spark, err := net.Dial("tcp", target.Host)
		if err != nil {
			return
		}
		defer spark.Close()
		go func() { _, _ = io.Copy(client, spark) }()
		_, _ = io.Copy(spark, client)
	})
}

// startRejectingServer starts a server that sends each login to the channel, and then echoes it in a rejection.
func startRejectingServer(t *testing.T, config *tls.Config) (testServer, chan string) {
	logins := make(chan string, 8)
	return startServer(t, config, func(client net.Conn) {
		var body []byte
		for range 2 { // SASL's mechanism, then its credentials
			var head [5]byte
			if _, err := io.ReadFull(client, head[:]); err != nil {
				return
			}
			body, _ = io.ReadAll(io.LimitReader(client, int64(binary.BigEndian.Uint32(head[1:]))))
		}
		logins <- string(body)
		const bad = 3
		_, _ = client.Write(append(binary.BigEndian.AppendUint32([]byte{bad}, uint32(len(body))), body...))
	}), logins
}

func TestPasswordIsSentOnlyToVerifiedServer(t *testing.T) {
	const password = "s3cret!"
	t.Setenv(job.PasswordVariable, password)
	d := newFixture(t, "warehouse.db", simpleSettings)
	config, _ := newCertificate(d)
	server, logins := startRejectingServer(t, config)
	try := func(address string, substrings ...string) {
		t.Helper()
		d.job.Database = address
		_, err := etl.Load(t.Context(), d.newRequest("", "id,a 1,x"))
		d.assertError(err, substrings...)
		if strings.Contains(err.Error(), password) {
			t.Fatalf("the password is in %q", err)
		}
	}
	try(server.address+"?tls=true", "unknown authority")
	try(strings.Replace(server.address, "127.0.0.1", "localhost", 1)+"?ca=ca.pem", "not localhost")
	try(strings.Replace(server.address, "//", "//ann:"+password+"@", 1), "contains a password")
	try(server.address+"?password="+password, job.PasswordVariable)
	try(server.address+";password="+password, job.PasswordVariable)
	if len(logins) > 0 {
		t.Fatalf("the server received %q", <-logins)
	}
	try(strings.Replace(server.address, "//", "//ann@", 1)+"?ca=ca.pem", "rejected the login", "***")
	if login := <-logins; !strings.HasSuffix(login, "\x00ann\x00"+password) {
		t.Fatalf("the server received %q", login)
	}
}

func TestALoadRunsOverTLS(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	config, ca := newCertificate(d)
	d.job.Database = startRelay(t, config).address + "?ca=" + url.QueryEscape(ca)
	d.loadLines("2024-01-01", "id,a 1,x")
	assertRows(t, "the view", d.runSQL("SELECT a FROM DIM WHERE sk > 0"), "x")
}

func TestUnsupportedSettingsFailValidation(t *testing.T) {
	for settings, expected := range map[string]string{
		"source: a.csv, recent: 9d":                                      "recent is not available",
		"source: a.csv, index_dates: true":                               "no indexes",
		"source: a.csv, technical_key: {name: k, method: autoincrement}": "no autoincrement",
		"source: a.csv, fields: {'${x}': insert}":                        "cannot contain ${",
		"source: {path: a.csv, where: x > 1}":                            "filter step",
		"source: {table: 'a; b'}":                                        "not the name of a table",
		"source: {table: a.b, delimiter: tab}":                           "no setting but where",
		"source: {table: a.b}, steps: [{filter: x > 1}]":                 "in a view",
	} {
		_, err := job.Parse([]byte("{database: 'hive://127.0.0.1/s', table: dim, keys: [id], "+settings+"}"), "job.yaml")
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: actual %v, expected %q", settings, err, expected)
		}
	}
}
