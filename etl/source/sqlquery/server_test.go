package sqlquery

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/source"
)

func TestPasswordComesFromTheEnvironment(t *testing.T) {
	runOnDatabases(t, serverKinds, func(t *testing.T, db *testDatabase) {
		const password = "c0rrect/#@ horse"
		account, variable := db.name, "PGPASSWORD"
		if db.kind == "postgres" {
			db.exec("CREATE USER " + account + " PASSWORD '" + password + "'")
		} else {
			account, variable = db.name+"@'127.0.0.1'", "MYSQL_PWD"
			db.exec("CREATE USER "+account+" IDENTIFIED BY '"+password+"'", "GRANT SELECT ON "+db.name+".* TO "+account)
		}
		defer db.exec("DROP USER " + account)
		passwordFile := filepath.Join(t.TempDir(), "pgpass")
		t.Setenv("PGPASSFILE", passwordFile)
		db.location = editAddress(t, db.location, func(address *url.URL) { address.User = url.User(db.name) })
		for _, wrongPassword := range []string{"", "wr0ng"} {
			t.Setenv(variable, wrongPassword)
			_, err := db.readQuery("SELECT 1")
			if assertFault(t, err, variable); err != nil && strings.Contains(err.Error(), "wr0ng") {
				t.Errorf("the message has the password: %v", err)
			}
		}
		t.Setenv(variable, password)
		db.assertRows("SELECT 1", "1")
		if db.kind == "postgres" {
			t.Setenv(variable, "")
			requireNoError(t, os.WriteFile(passwordFile, []byte("*:*:*:"+db.name+":"+password+"\n"), 0o600))
			db.assertRows("SELECT 1", "1")
		}
		_, err := ListTables(t.Context(), editAddress(t, db.location, func(address *url.URL) { address.User = url.UserPassword(db.name, password) }))
		if assertFault(t, err, "contains a password"); err != nil && strings.Contains(err.Error(), "c0rrect") {
			t.Errorf("the message has the password: %v", err)
		}
	})
}

func TestTLSVerifiesTheCertificate(t *testing.T) {
	runOnDatabases(t, serverKinds, func(t *testing.T, db *testDatabase) {
		certificate := os.Getenv("DIMLY_TEST_CERTIFICATE")
		if certificate == "" {
			t.Skip("the server's certificate is unknown")
		}
		verify, trust, noVerify := "?sslmode=verify-full", "&sslrootcert=", "?sslmode=require"
		if db.kind == "mysql" {
			verify, trust, noVerify = "?tls=true", "&tls_ca=", "?tls=skip-verify"
		}
		_, err := ListTables(t.Context(), db.location+verify)
		assertFault(t, err, trust[1:]+"FILE")
		_, err = ListTables(t.Context(), strings.Replace(db.location, "127.0.0.1", "localhost", 1)+verify+trust+certificate)
		assertFault(t, err, "localhost")
		for _, parameters := range []string{verify + trust + certificate, noVerify} {
			_, metadata, err := readRows(t.Context(), db.location+parameters, source.Options{Settings: job.Source{Query: "SELECT 1"}})
			if expected := strings.Replace(db.location, "dimly@", "", 1) + "[query]"; err != nil || metadata.Name != expected {
				t.Errorf("%s: actual name %q and error %v, expected %q", parameters, metadata.Name, err, expected)
			}
		}
	})
}

// The addresses are only parsed.
func TestRemoteServerIsVerifiedByDefault(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	t.Setenv("PGHOST", "db.invalid")
	for address, expected := range map[string]bool{
		"postgres://u@db.invalid/d": true, "postgres:///d?connect_timeout=3": true, "postgres://localhost,db.invalid/d?": true,
		"postgres://localhost/d?host=db.invalid": true, "postgres://db.invalid/d?sslmode=require": false, "postgres://[::1]/d": false,
		"postgres:///d?host=/run/postgresql": false, "mysql://u@db.invalid/d": true, "mariadb://localhost.invalid/d": true,
		"mysql://db.invalid/d?tls=false": false, "mysql://127.0.0.1/d": false, "mysql:///d?socket=/run/mysqld.sock": false,
	} {
		var actual bool
		if strings.HasPrefix(address, "postgres") {
			config, err := buildPostgresConfig(address)
			requireNoError(t, err)
			actual = config.TLSConfig != nil && !config.TLSConfig.InsecureSkipVerify
			for _, fallback := range config.Fallbacks {
				actual = actual && fallback.TLSConfig != nil && !fallback.TLSConfig.InsecureSkipVerify
			}
		} else {
			config, err := buildMySQLConfig(address)
			requireNoError(t, err)
			actual = config.TLSConfig == "true"
		}
		if actual != expected {
			t.Errorf("%s: actual verification %t, expected %t", address, actual, expected)
		}
	}
}

func TestInvalidAddressIsExplained(t *testing.T) {
	for address, expected := range map[string]string{
		"mysql://h/d?multiStatements=true": `"multiStatements" is unknown`, "mysql://h/d?tls=yes": "skip-verify", "mysql://h:x/d": "port",
		"mysql://h/d?connect_timeout=0": "seconds", "mysql://h/d?tls=false&tls_ca=a": "no effect", "mysql://h/d?tls_ca=absent.pem": "absent.pem",
	} {
		_, err := buildMySQLConfig(address)
		assertFault(t, err, expected)
	}
	_, err := buildPostgresConfig("postgres://h/d?sslmode=yes")
	assertFault(t, err, "sslmode is invalid")
}

func TestUnresponsiveServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	for _, scheme := range []string{"postgres", "mysql"} {
		_, err := ListTables(t.Context(), scheme+"://u@"+listener.Addr().String()+"/d?connect_timeout=1")
		assertFault(t, err, "did not respond in time")
	}
}

func TestKilledConnectionRefusesTheSource(t *testing.T) {
	runOnDatabases(t, serverKinds, func(t *testing.T, db *testDatabase) {
		sleep, kill := "pg_sleep(60)::text", "SELECT pg_terminate_backend(ID)"
		if db.kind == "mysql" {
			sleep, kill = "SLEEP(60)", "KILL ID"
		}
		db.exec("CREATE TABLE numbers AS SELECT * FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i FROM n) n")
		query := "SELECT repeat('x', 1000), CASE WHEN i = 800 THEN " + sleep + " END FROM numbers"
		input, err := Open(t.Context(), db.location, source.Options{Settings: job.Source{Query: query}})
		requireNoError(t, err)
		defer input.Close()
		isKilled := false
		_, err = input.ReadBatches(t.Context(), func(*source.Batch) { // the first rows arrive while the query is still running
			if !isKilled {
				db.exec(strings.Replace(kill, "ID", db.findRunningQuery(query), 1))
				isKilled = true
			}
		})
		assertFault(t, err, "the connection was lost")
	})
}

func TestOversizedRowIsRefused(t *testing.T) {
	db := createDatabase(t, "postgres")
	if _, err := db.readQuery("SELECT repeat('x', 60000000)"); err == nil || !strings.Contains(err.Error(), "the limit") {
		t.Errorf("actual error %v, expected the row limit", err)
	}
}
