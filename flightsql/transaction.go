package flightsql

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/fault"
)

type transactional interface{ GetTransactionId() []byte }

// within puts a command's transaction in the session. One that has the session's id
// stands for whichever that has now, since Python keeps a statement prepared from one to the next.
func within(ctx context.Context, command transactional) context.Context {
	session := sessionOf(ctx)
	if id := string(command.GetTransactionId()); id != session.ID {
		session.Transaction = id
	}
	return context.WithValue(ctx, sessionKey{}, session)
}

func (h *handlers) BeginTransaction(ctx context.Context, _ flightsql.ActionBeginTransactionRequest) ([]byte, error) {
	if !h.Transactions {
		return nil, fault.Unsupported.Errorf("Flight SQL transactions are off; start the coordinator with --transactions, or send BEGIN")
	}
	// ADBC has one at a time, and leaves its id out of an ingest.
	id, err := h.coordinator.BeginTransaction(ctx, sessionOf(ctx), isADBC(ctx))
	return []byte(id), err
}

func (h *handlers) EndTransaction(ctx context.Context, request flightsql.ActionEndTransactionRequest) error {
	action := request.GetAction()
	if action != flightsql.EndTransactionCommit && action != flightsql.EndTransactionRollback {
		return fault.User.Errorf("the action must be a commit or a rollback")
	}
	session := sessionOf(within(ctx, request))
	err := h.coordinator.EndTransaction(ctx, session, action == flightsql.EndTransactionCommit)
	// After a failure ADBC begins no new one, and its next statements must not each commit.
	if err != nil && session.Transaction == "" && isADBC(ctx) {
		h.coordinator.HoldSession(context.WithoutCancel(ctx), session)
	}
	return err
}
