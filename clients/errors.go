package clients

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A ServerError is an error that the cluster reported, or a failure to reach it.
type ServerError struct {
	Code    codes.Code
	Message string
}

func (e *ServerError) Error() string { return e.Message }

// GRPCStatus lets status.Code read the code.
func (e *ServerError) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// plain strips what gRPC and Arrow put around the server's own words.
func plain(err error) error {
	var fromServer interface{ GRPCStatus() *status.Status }
	if errors.As(err, &fromServer) {
		return &ServerError{fromServer.GRPCStatus().Code(), fromServer.GRPCStatus().Message()}
	}
	return err
}
