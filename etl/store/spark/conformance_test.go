package spark_test

import (
	"testing"

	"dimly/etl/store/spark"
	"dimly/etl/store/storetest"
)

func TestConformance(t *testing.T) {
	address := requireSparkAddress(t)
	storetest.Run(t, spark.Store{}, func(*testing.T) string { return address })
}
