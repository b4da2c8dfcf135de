package sqlquery

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"dimly/etl/source/logical"
	"dimly/etl/value"
)

type mysqlConnection struct {
	ctx       context.Context
	connector driver.Connector
	conn      driver.Conn
	id        string // CONNECTION_ID()
	sqlMode   string
	isBusy    bool // the server may still be running a query
}

func connectMySQL(ctx context.Context, address string) (connection, error) {
	config, err := buildMySQLConfig(address)
	if err != nil {
		return nil, err
	}
	c := &mysqlConnection{ctx: ctx}
	if c.connector, err = mysql.NewConnector(config); err != nil {
		return nil, newAddressError("%s", err)
	}
	connectContext, cancel := context.WithTimeout(ctx, config.Timeout) // the driver limits only the dial
	defer cancel()
	if c.conn, err = c.connector.Connect(connectContext); err != nil {
		cause, ok := errors.AsType[*mysql.MySQLError](err)
		isDenied := ok && slices.Contains([]string{"28000", "42000"}, string(cause.SQLState[:]))
		return nil, newConnectError(err, isDenied, connectHints{
			authentication: "Put the password in MYSQL_PWD.",
			tls:            "Add ?tls_ca=FILE to the address to trust the server's certificate authority, or ?tls=false to connect without TLS.",
		})
	}
	if err := c.beginRead(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *mysqlConnection) beginRead() error {
	for _, sql := range []string{
		// A server's own sql_select_limit would silently omit rows.
		"SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615",
		"SET SESSION TRANSACTION READ ONLY", // which outlasts an implicit commit
		"START TRANSACTION READ ONLY",
	} {
		if _, err := c.conn.(driver.ExecerContext).ExecContext(c.ctx, sql, nil); err != nil {
			return translateMySQLError(err)
		}
	}
	return c.runQuery("SELECT CONNECTION_ID(), @@sql_mode", func([]column) {}, func(cells [][]byte) error {
		c.id, c.sqlMode = string(cells[0]), string(cells[1])
		return nil
	})
}

func (c *mysqlConnection) close() {
	// The server notices a closed connection only when it next writes to it.
	if c.isBusy && c.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), cancelTimeout)
		defer cancel()
		if other, err := c.connector.Connect(ctx); err == nil {
			_, _ = other.(driver.ExecerContext).ExecContext(ctx, "KILL "+c.id, nil) // it fails if the connection has already ended
			_ = other.Close()
		}
	}
	_ = c.conn.Close()
}

func (c *mysqlConnection) getDialect() dialect {
	singleQuoted, doubleQuoted := `'(?:\\.|[^'\\])*'`, `"(?:\\.|[^"\\])*"`
	if strings.Contains(c.sqlMode, "NO_BACKSLASH_ESCAPES") {
		singleQuoted, doubleQuoted = `'[^']*'`, `"[^"]*"`
	} else if strings.Contains(c.sqlMode, "ANSI_QUOTES") {
		doubleQuoted = `"[^"]*"`
	}
	return dialect{
		// The server executes the text of a comment that starts with /*! or /*M!.
		literalPattern:  `(?:#|--[ \t\r])[^\n]*|--(?:\n|$)|/\*(?:M?\*/|(?:[^!M]|M[^!]).*?\*/)|\x60[^\x60]*\x60|` + singleQuoted + "|" + doubleQuoted,
		identifierQuote: "`",
		tableQuery: `SELECT table_schema, table_name, CAST(table_schema AS BINARY) = CAST(DATABASE() AS BINARY) FROM information_schema.tables
			WHERE table_type <> 'SEQUENCE'
			AND (table_schema = DATABASE() OR table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys'))`,
		buildKeyQuery: func(t table) string { return "SHOW KEYS FROM " + t.quoteName("`") + " WHERE Key_name = 'PRIMARY'" },
	}
}

// runQuery uses a prepared statement, since the text protocol rounds a FLOAT to six digits.
func (c *mysqlConnection) runQuery(sql string, onHeader func([]column), onRow rowFunc) error {
	c.isBusy = true
	statement, err := c.prepareQuery(sql)
	if err != nil {
		return err
	}
	// Closing rows would read the rest of them, so that is left to the connection's end.
	rows, err := statement.(driver.StmtQueryContext).QueryContext(c.ctx, nil)
	if err != nil {
		return translateMySQLError(err)
	}
	var columns []column
	var typeNames []string
	for i, name := range rows.Columns() {
		typeName := rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
		columns, typeNames = append(columns, column{name, mapMySQLType(typeName)}), append(typeNames, typeName)
	}
	onHeader(columns)
	values, cells := make([]driver.Value, len(columns)), make([][]byte, len(columns))
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			c.isBusy = false
			return translateMySQLError(rows.Close())
		} else if err != nil {
			return translateMySQLError(err)
		}
		for i, cell := range values {
			cells[i] = appendMySQLValue(cells[i][:0], cell, typeNames[i])
		}
		if err := onRow(cells); err != nil {
			return err
		}
	}
}

func (c *mysqlConnection) prepareQuery(sql string) (driver.Stmt, error) {
	preparer := c.conn.(driver.ConnPrepareContext)
	statement, err := preparer.PrepareContext(c.ctx, sql)
	if err != nil {
		return nil, translateMySQLError(err)
	}
	if statement.NumInput() > 0 {
		return nil, newParameterError()
	}
	// A read-only transaction allows SELECT INTO OUTFILE. The server's parser finds the clause, which a subquery cannot have.
	// SHOW is buildKeyQuery's, and never the user's.
	if !strings.HasPrefix(sql, "SHOW ") && strings.Contains(strings.ToUpper(sql), "INTO") {
		_, err := preparer.PrepareContext(c.ctx, "SELECT EXISTS ("+sql+"\n)")
		if _, ok := errors.AsType[*mysql.MySQLError](err); ok {
			return nil, newNotReadOnlyError()
		}
		return statement, translateMySQLError(err)
	}
	return statement, nil
}

func mapMySQLType(typeName string) value.Type {
	switch strings.TrimPrefix(typeName, "UNSIGNED ") {
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "YEAR", "BIT":
		return value.Integer
	case "DECIMAL", "FLOAT", "DOUBLE":
		return value.Decimal
	case "DATE":
		return value.Date
	case "DATETIME", "TIMESTAMP":
		return value.Timestamp
	}
	return value.Text
}

func appendMySQLValue(buffer []byte, cell driver.Value, typeName string) []byte {
	switch cell := cell.(type) {
	case int64:
		return strconv.AppendInt(buffer, cell, 10)
	case float32:
		return logical.AppendFloat(buffer, float64(cell), 32)
	case float64:
		return logical.AppendFloat(buffer, cell, 64)
	case []byte:
		switch typeName {
		case "BIT":
			var number uint64
			for _, octet := range cell {
				number = number<<8 | uint64(octet)
			}
			return strconv.AppendUint(buffer, number, 10)
		case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
			return append(buffer, checkBinary(cell)...)
		case "DATETIME", "TIMESTAMP":
			return append(buffer, trimTimestamp(cell)...)
		}
		return append(buffer, cell...)
	}
	return buffer
}

func translateMySQLError(err error) error {
	switch cause, ok := errors.AsType[*mysql.MySQLError](err); {
	case err == nil:
		return nil
	case !ok || slices.Contains([]string{"08S01", "40001", "70100"}, string(cause.SQLState[:])): // shutdown, deadlock, KILL
		return newInterruptedError(err)
	case string(cause.SQLState[:]) == "25006":
		return newNotReadOnlyError()
	default:
		return newRejectedQueryError(cause.Message)
	}
}
