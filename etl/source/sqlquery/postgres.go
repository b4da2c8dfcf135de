package sqlquery

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"dimly/etl/source"
	"dimly/etl/source/logical"
	"dimly/etl/value"
)

// postgresSetupSQL fixes the text form of values, whatever the server's and the user's defaults. An unsynchronized scan starts at a
// table's first row, so that unchanged rows have the same checksum.
const postgresSetupSQL = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
	SET LOCAL client_encoding = 'UTF8'; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
	SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL standard_conforming_strings = on;
	SET LOCAL synchronize_seqscans = off`

// The OIDs of built-in types. Package pgtype has them too, but its initialization would slow every start-up.
const (
	boolOID, byteaOID, int8OID, int2OID, int4OID, oidOID = 16, 17, 20, 21, 23, 26
	float4OID, float8OID, moneyOID, numericOID           = 700, 701, 790, 1700
	dateOID, timestampOID, timestamptzOID                = 1082, 1114, 1184
)

type postgresConnection struct {
	ctx        context.Context
	conn       *pgconn.PgConn
	moneyScale int // the number of decimal places of money, which depends on lc_monetary
}

func connectPostgres(ctx context.Context, address string) (connection, error) {
	config, err := buildPostgresConfig(address)
	if err != nil {
		return nil, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		serverError, ok := errors.AsType[*pgconn.PgError](err)
		return nil, newConnectError(errors.Unwrap(err), ok && (strings.HasPrefix(serverError.Code, "28") || serverError.Code == "3D000"), connectHints{
			authentication: "Put the password in PGPASSWORD or ~/.pgpass.",
			tls:            "Add ?sslrootcert=FILE to the address to trust the server's certificate authority, or ?sslmode=disable to connect without TLS.",
		})
	}
	c := &postgresConnection{ctx: ctx, conn: conn}
	if err := conn.Exec(ctx, postgresSetupSQL).Close(); err != nil {
		c.close()
		return nil, translatePostgresError(err)
	}
	return c, nil
}

// buildPostgresConfig parses address as libpq does, except that sslmode defaults to verify-full for a remote host.
func buildPostgresConfig(address string) (*pgconn.Config, error) {
	base, query, _ := strings.Cut(address, "?")
	parameters, _ := url.ParseQuery(query) // ParseConfig reports a malformed one
	config, err := pgconn.ParseConfig(address)
	if err == nil && cmp.Or(parameters.Get("sslmode"), os.Getenv("PGSSLMODE")) == "" {
		isRemote := func(fallback *pgconn.FallbackConfig) bool { return !isLocalHost(fallback.Host) }
		if !isLocalHost(config.Host) || slices.ContainsFunc(config.Fallbacks, isRemote) {
			config, err = pgconn.ParseConfig(base + "?" + strings.TrimPrefix(strings.TrimSuffix(query, "&")+"&sslmode=verify-full", "&"))
		}
	}
	if err != nil {
		_, reason, _ := strings.Cut(err.Error(), "`: ") // after the address
		return nil, newAddressError("%s", reason).WithHint("Write it like postgres://user@host:5432/db?sslmode=verify-full.")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	config.MaxProtocolMessageBodyLen = 3 * source.MaxRowBytes // bytea takes two digits for a byte
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "dimly")
	return config, nil
}

func (c *postgresConnection) close() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), cancelTimeout)
	defer cancel()
	if c.conn.IsBusy() {
		_ = c.conn.CancelRequest(ctx) // if it fails, the server stops at its next write to the closed connection
	}
	_ = c.conn.Close(ctx)
	// After c.ctx is cancelled, pgconn sends the cancel request in the background. It must be sent before the process exits.
	select {
	case <-c.conn.CleanupDone():
	case <-ctx.Done():
	}
}

func (*postgresConnection) getDialect() dialect {
	return dialect{
		literalPattern:  `--[^\n]*|/\*(?:/\*.*?\*/|.)*?\*/|[eE]'(?:\\.|''|[^'\\])*'|'[^']*'|"[^"]*"|\$(?:[\pL_][\pL\w]*)?\$`,
		identifierQuote: `"`,
		tableQuery: `SELECT n.nspname, c.relname, pg_catalog.pg_table_is_visible(c.oid)::int
			FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
			WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
			AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')`,
		buildKeyQuery: func(t table) string {
			return `SELECT a.attname AS column_name
				FROM pg_catalog.pg_constraint c, unnest(c.conkey) WITH ORDINALITY k (attnum, position), pg_catalog.pg_attribute a
				WHERE c.contype = 'p' AND a.attrelid = c.conrelid AND a.attnum = k.attnum
				AND c.conrelid = ` + quoteText(t.quoteName(`"`), "'") + `::regclass ORDER BY k.position`
		},
	}
}

// runQuery uses the extended protocol, which accepts only one statement.
func (c *postgresConnection) runQuery(sql string, onHeader func([]column), onRow rowFunc) error {
	typeOIDs, columns, err := c.describeQuery(sql)
	if err != nil {
		return err
	}
	onHeader(columns)
	cells, buffers := make([][]byte, len(columns)), make([][]byte, len(columns))
	result := c.conn.ExecParams(c.ctx, sql, nil, nil, nil, nil)
	for result.NextRow() {
		for i, cell := range result.Values() {
			if len(cell) > 0 {
				cell = c.convertCell(cell, typeOIDs[i], &buffers[i])
			}
			cells[i] = cell
		}
		if err := onRow(cells); err != nil {
			return err
		}
	}
	_, err = result.Close()
	return translatePostgresError(err)
}

// describeQuery parses sql, which locks its tables' definitions until the transaction ends.
func (c *postgresConnection) describeQuery(sql string) (typeOIDs []uint32, columns []column, err error) {
	description, err := c.conn.Prepare(c.ctx, "", sql, nil)
	switch {
	case err != nil:
		return nil, nil, translatePostgresError(err)
	case len(description.ParamOIDs) > 0:
		return nil, nil, newParameterError()
	case len(description.Fields) == 0: // such as SELECT INTO
		return nil, nil, newNotReadOnlyError()
	}
	for _, field := range description.Fields {
		typeOIDs, columns = append(typeOIDs, field.DataTypeOID), append(columns, column{field.Name, mapPostgresType(field.DataTypeOID)})
	}
	if slices.Contains(typeOIDs, moneyOID) {
		err = c.runQuery("SELECT scale(1::money::numeric)", func([]column) {}, func(cells [][]byte) (err error) {
			c.moneyScale, err = strconv.Atoi(string(cells[0]))
			return err
		})
	}
	return typeOIDs, columns, err
}

func mapPostgresType(typeOID uint32) value.Type {
	switch typeOID {
	case boolOID:
		return value.Boolean
	case int2OID, int4OID, int8OID, oidOID:
		return value.Integer
	case float4OID, float8OID, numericOID, moneyOID:
		return value.Decimal
	case dateOID:
		return value.Date
	case timestampOID, timestamptzOID:
		return value.Timestamp
	}
	return value.Text
}

// convertCell returns a non-empty cell in the default format. The result is part of cell or of buffer, which it reuses.
func (c *postgresConnection) convertCell(cell []byte, typeOID uint32, buffer *[]byte) []byte {
	switch typeOID {
	case timestampOID, timestamptzOID:
		return trimTimestamp(bytes.TrimSuffix(cell, []byte("+00")))
	case boolOID:
		*buffer = strconv.AppendBool((*buffer)[:0], cell[0] == 't')
	case float4OID, float8OID:
		bitSize := 64
		if typeOID == float4OID {
			bitSize = 32
		}
		number, _ := strconv.ParseFloat(string(cell), bitSize) // it reads Infinity and NaN too
		*buffer = logical.AppendFloat((*buffer)[:0], number, bitSize)
	case moneyOID:
		*buffer = appendMoney((*buffer)[:0], cell, c.moneyScale)
	case byteaOID:
		*buffer, _ = hex.AppendDecode((*buffer)[:0], bytes.TrimPrefix(cell, []byte(`\x`))) // postgresSetupSQL selects this format
		return checkBinary(*buffer)
	default:
		return cell
	}
	return *buffer
}

// appendMoney appends an amount that has scale decimal places as a plain number, whatever its locale's symbols.
func appendMoney(buffer, amount []byte, scale int) []byte {
	if bytes.ContainsAny(amount, "-(−") {
		buffer = append(buffer, '-')
	}
	for _, character := range amount {
		if '0' <= character && character <= '9' {
			buffer = append(buffer, character)
		}
	}
	if scale == 0 {
		return buffer
	}
	return slices.Insert(buffer, len(buffer)-scale, '.')
}

func translatePostgresError(err error) error {
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return source.NewTooLongError("row", source.MaxRowBytes)
	}
	serverFailures := []string{"08", "40", "53", "55P03", "57", "58", "XX"} // SQLSTATE prefixes of errors that are not the query's
	switch cause, ok := errors.AsType[*pgconn.PgError](err); {
	case err == nil:
		return nil
	case !ok || slices.ContainsFunc(serverFailures, func(prefix string) bool { return strings.HasPrefix(cause.Code, prefix) }):
		return newInterruptedError(err)
	case cause.Code == "25006": // read_only_sql_transaction
		return newNotReadOnlyError()
	case cause.Hint != "":
		return newRejectedQueryError(cause.Message).WithDetails(value.SanitizeForTerminal(cause.Hint))
	default:
		return newRejectedQueryError(cause.Message)
	}
}
