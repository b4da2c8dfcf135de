package sqlquery

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"dimly/etl/fault"
)

// buildMySQLConfig parses address. The driver's own parameters are not accepted, since some change values or allow writes.
func buildMySQLConfig(address string) (*mysql.Config, error) {
	config, err := parseMySQLAddress(address)
	if err != nil {
		return nil, newAddressError("%s", err).
			WithHint("Write it like mysql://user@host:3306/db. Its parameters are tls, tls_ca, socket and connect_timeout.")
	}
	if config.User == "" {
		if account, err := user.Current(); err == nil {
			config.User = account.Username
		}
	}
	config.Passwd, config.Logger = os.Getenv("MYSQL_PWD"), &mysql.NopLogger{}
	return config, config.Apply(mysql.TinyInt1IsBool(false)) // a TINYINT(1) can hold any number
}

func parseMySQLAddress(address string) (*mysql.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address
	}
	parameters, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, err
	}
	host := cmp.Or(parsed.Hostname(), "localhost")
	config := mysql.NewConfig()
	config.User, config.DBName = parsed.User.Username(), strings.TrimPrefix(parsed.Path, "/")
	config.Net, config.Addr, config.Timeout = "tcp", net.JoinHostPort(host, cmp.Or(parsed.Port(), "3306")), defaultConnectTimeout
	config.TLSConfig = "true"
	if (isLocalHost(host) || parameters.Has("socket")) && !parameters.Has("tls_ca") {
		config.TLSConfig = "preferred"
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) { // tls_ca depends on tls
		if err := setMySQLParameter(config, name, parameters.Get(name)); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func setMySQLParameter(config *mysql.Config, name, text string) error {
	switch name {
	case "socket":
		config.Net, config.Addr = "unix", text
	case "connect_timeout":
		seconds, err := strconv.ParseUint(text, 10, 16)
		if err != nil || seconds == 0 {
			return fmt.Errorf("connect_timeout is %s, not a number of seconds", fault.Quote(text))
		}
		config.Timeout = time.Duration(seconds) * time.Second
	case "tls":
		if !slices.Contains([]string{"true", "false", "skip-verify", "preferred"}, text) {
			return fmt.Errorf("tls is %s, not true, false, skip-verify or preferred", fault.Quote(text))
		}
		config.TLSConfig = text
	case "tls_ca":
		if config.TLSConfig != "true" {
			return fmt.Errorf("tls_ca has no effect with tls=%s", config.TLSConfig)
		}
		certificates, err := os.ReadFile(text)
		if err != nil {
			return fmt.Errorf("cannot read tls_ca: %w", err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("the tls_ca file %s has no PEM certificate", fault.Quote(text))
		}
	default:
		return fmt.Errorf("the parameter %s is unknown", fault.Quote(name))
	}
	return nil
}
