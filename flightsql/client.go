package flightsql

import (
	"context"
	"strings"

	"github.com/roost-sql/roost/internal/kernel"
)

// clientOf takes any Java client for JDBC, which before version 19 names only gRPC's library as its agent.
func clientOf(ctx context.Context) kernel.Client {
	switch {
	case !strings.Contains(header(ctx, "user-agent"), "grpc-java"):
		return kernel.AnyClient
	case hasHeader(ctx, "roost-timestamps", "text"):
		return kernel.JDBCTool
	}
	return kernel.JDBC
}
