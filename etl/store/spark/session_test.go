package spark_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/beltran/gohive/hiveserver"

	"dimly/etl"
	"dimly/etl/job"
)

// startSessionServer starts a server that accepts any login, answers OpenSession with status, and disconnects.
func startSessionServer(t *testing.T, status *hiveserver.TStatus) testServer {
	buffer := thrift.NewTMemoryBuffer()
	protocol := thrift.NewTBinaryProtocolConf(buffer, nil)
	reply := hiveserver.TCLIServiceOpenSessionResult{Success: &hiveserver.TOpenSessionResp{Status: status}}
	if err := errors.Join(protocol.WriteMessageBegin(t.Context(), "OpenSession", thrift.REPLY, 1), reply.Write(t.Context(), protocol)); err != nil {
		t.Fatal(err)
	}
	return startServer(t, nil, func(client net.Conn) {
		skipFrame := func(headerSize int) {
			header := make([]byte, headerSize)
			_, _ = io.ReadFull(client, header)
			_, _ = io.CopyN(io.Discard, client, int64(binary.BigEndian.Uint32(header[headerSize-4:])))
		}
		const statusComplete = 5
		skipFrame(5) // the SASL mechanism
		skipFrame(5) // the credentials
		_, _ = client.Write([]byte{statusComplete, 0, 0, 0, 0})
		skipFrame(4)
		_, _ = client.Write(append(binary.BigEndian.AppendUint32(nil, uint32(buffer.Len())), buffer.Bytes()...))
	})
}

func TestARefusedSessionKeepsTheServersReason(t *testing.T) {
	t.Setenv(job.PasswordVariable, "s3cret!")
	d := newFixture(t, "warehouse.db", simpleSettings)
	reason := "Failed to open new session: ann with s3cret! is not allowed to impersonate\n\tat org.apache"
	d.job.Database = startSessionServer(t, &hiveserver.TStatus{StatusCode: hiveserver.TStatusCode_ERROR_STATUS, ErrorMessage: &reason}).address
	_, err := etl.Load(t.Context(), d.newRequest("", "id,a 1,x"))
	d.assertError(err, "refused the session", "ann with *** is not allowed to impersonate")

	d.job.Database = startSessionServer(t, &hiveserver.TStatus{StatusCode: hiveserver.TStatusCode_SUCCESS_STATUS}).address
	_, err = etl.Load(t.Context(), d.newRequest("", "id,a 1,x"))
	d.assertError(err, "Spark failed")
	if strings.Contains(err.Error(), "refused") {
		t.Fatalf("an accepted session gave %v", err)
	}
}
