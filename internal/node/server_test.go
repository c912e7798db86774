package node

import (
	"net"
	"os"
	"testing"
)

func TestWildcardIsNeverAdvertised(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for listen, bound := range map[string]net.IP{"0.0.0.0:0": net.IPv4zero, "[::]:0": net.IPv6unspecified, ":0": net.IPv6unspecified} {
		if got := advertised(listen, "", &net.TCPAddr{IP: bound, Port: 7}); got != host+":7" {
			t.Errorf("a server on %s advertises %s", listen, got)
		}
	}
}
