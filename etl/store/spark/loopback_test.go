package spark

import "testing"

func TestOnlyLoopbackGetsAPasswordWithoutTLS(t *testing.T) {
	for host, expected := range map[string]bool{"localhost": true, "127.0.0.1": true, "::1": true, "spark.example": false, "127.0.0.1.example": false, "192.0.2.1": false} {
		if actual := isLoopback(host); actual != expected {
			t.Errorf("%s: actual %v", host, actual)
		}
	}
}
