package flightsql

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost-sql/roost/internal/coordinator"
)

func TestLeakedParametersExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBoundParameters()
		b.put("leaked", &coordinator.Batch{})
		b.put("used", &coordinator.Batch{})
		for range 3 {
			if time.Sleep(boundLifetime - time.Second); b.get("used") == nil {
				t.Fatal("parameters that are in use have gone")
			}
		}
		if b.get("leaked") != nil {
			t.Error("leaked parameters are still there")
		}
		if time.Sleep(boundLifetime + 2*sweepInterval); b.entries.Used() != 0 {
			t.Errorf("%d bytes are still held", b.entries.Used())
		}
	})
}
