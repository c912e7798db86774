package flightsql

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/release"
)

// registerSQLInfo gives what drivers ask for as they connect. JDBC casts each
// value strictly, so the Go types here matter.
func (h *handlers) registerSQLInfo(ctx context.Context) error {
	keywords, err := h.coordinator.Keywords(ctx)
	if err != nil {
		return err
	}
	for key, value := range map[flightsql.SqlInfo]any{
		flightsql.SqlInfoFlightSqlServerName:                "Roost",
		flightsql.SqlInfoFlightSqlServerVersion:             release.Version,
		flightsql.SqlInfoFlightSqlServerArrowVersion:        arrow.PkgVersion,
		flightsql.SqlInfoFlightSqlServerReadOnly:            true,
		flightsql.SqlInfoFlightSqlServerSql:                 true,
		flightsql.SqlInfoFlightSqlServerSubstrait:           false,
		flightsql.SqlInfoFlightSqlServerSubstraitMinVersion: "",
		flightsql.SqlInfoFlightSqlServerSubstraitMaxVersion: "",
		flightsql.SqlInfoFlightSqlServerTransaction:         int32(flightsql.SqlTransactionNone),
		flightsql.SqlInfoFlightSqlServerCancel:              false,
		flightsql.SqlInfoFlightSqlServerBulkIngestion:       false,

		flightsql.SqlInfoIdentifierQuoteChar: `"`,
		flightsql.SqlInfoSearchStringEscape:  `\`,
		flightsql.SqlInfoExtraNameChars:      "",
		flightsql.SqlInfoCatalogTerm:         "catalog",
		flightsql.SqlInfoSchemaTerm:          "schema",
		flightsql.SqlInfoProcedureTerm:       "procedure",
		flightsql.SqlInfoCatalogAtStart:      true,
		flightsql.SqlInfoKeywords:            keywords,
		flightsql.SqlInfoMaxStatementLen:     int64(kernel.MaxStatementBytes),

		// These list what JDBC's {fn ...} escapes may name, and there are none.
		flightsql.SqlInfoNumericFunctions:  []string{},
		flightsql.SqlInfoStringFunctions:   []string{},
		flightsql.SqlInfoSystemFunctions:   []string{},
		flightsql.SqlInfoDateTimeFunctions: []string{},

		flightsql.SqlInfoTransactionsSupported:                false,
		flightsql.SqlInfoDefaultTransactionIsolation:          int64(0),
		flightsql.SqlInfoSupportedTransactionsIsolationlevels: int32(1), // the bit for "none"
		flightsql.SqlInfoBatchUpdatesSupported:                false,
		flightsql.SqlInfoCorrelatedSubqueriesSupported:        true,
		flightsql.SqlInfoSupportsColumnAliasing:               true,
		flightsql.SqlInfoSupportedSubqueries:                  int32(0b1111), // comparisons, EXISTS, IN, quantified
		flightsql.SqlInfoSchemasSupportedActions:              int32(0),
		flightsql.SqlInfoCatalogsSupportedActions:             int32(0),
	} {
		if err := h.RegisterSqlInfo(key, value); err != nil {
			return err
		}
	}
	return nil
}
