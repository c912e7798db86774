package flightsql

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/substrait"
)

// registerSQLInfo gives what drivers ask for as they connect. JDBC casts each
// value strictly, so the Go types here matter.
func (h *handlers) registerSQLInfo(ctx context.Context) error {
	keywords, err := h.coordinator.Keywords(ctx)
	if err != nil {
		return err
	}
	info := map[flightsql.SqlInfo]any{
		flightsql.SqlInfoFlightSqlServerName:                        "Roost",
		flightsql.SqlInfoFlightSqlServerVersion:                     release.Version,
		flightsql.SqlInfoFlightSqlServerArrowVersion:                arrow.PkgVersion,
		flightsql.SqlInfoFlightSqlServerReadOnly:                    false,
		flightsql.SqlInfoFlightSqlServerSql:                         true,
		flightsql.SqlInfoFlightSqlServerSubstrait:                   true,
		flightsql.SqlInfoFlightSqlServerSubstraitMinVersion:         substrait.MinVersion,
		flightsql.SqlInfoFlightSqlServerSubstraitMaxVersion:         substrait.MaxVersion,
		flightsql.SqlInfoFlightSqlServerTransaction:                 int32(flightsql.SqlTransactionNone),
		flightsql.SqlInfoFlightSqlServerCancel:                      true,
		flightsql.SqlInfoFlightSqlServerBulkIngestion:               true,
		flightsql.SqlInfoFlightSqlServerIngestTransactionsSupported: h.Transactions,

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

		flightsql.SqlInfoSupportsConvert: map[int32][]int32{},

		// Each of these is a set of bits, numbered by the enum of the same name.
		flightsql.SqlInfoSupportedTransactionsIsolationlevels: int32(0b1),    // none
		flightsql.SqlInfoSupportedSubqueries:                  int32(0b1111), // comparisons, EXISTS, IN, quantified
		flightsql.SqlInfoOuterJoinsSupportLevel:               int32(0b110),  // limited, full
		flightsql.SqlInfoSupportedGroupBy:                     int32(0b11),   // unrelated, beyond SELECT
		flightsql.SqlInfoSupportedUnions:                      int32(0b11),   // UNION, UNION ALL
		flightsql.SqlInfoSupportedResultSetTypes:              int32(0b10),   // forward only
		flightsql.SqlInfoSupportedGrammar:                     int32(0b1),    // minimum
		flightsql.SqlInfoANSI92SupportedLevel:                 int32(0),
		flightsql.SqlInfoSupportedPositionedCommands:          int32(0),
		flightsql.SqlInfoSchemasSupportedActions:              int32(0),
		flightsql.SqlInfoCatalogsSupportedActions:             int32(0),

		flightsql.SqlInfoDefaultTransactionIsolation: int64(0),
	}
	// Python ADBC begins one unasked if it may, and drops its work on close.
	if h.Transactions {
		info[flightsql.SqlInfoFlightSqlServerTransaction] = int32(flightsql.SqlTransactionTransaction)
	}
	for _, key := range []flightsql.SqlInfo{
		flightsql.SqlInfoBatchUpdatesSupported, flightsql.SqlInfoSupportsNonNullableColumns,
		flightsql.SqlInfoCorrelatedSubqueriesSupported, flightsql.SqlInfoSupportsColumnAliasing, flightsql.SqlInfoNullPlusNullIsNull,
		flightsql.SqlInfoSupportsTableCorrelationNames, flightsql.SqlInfoSupportsExpressionsInOrderBy,
		flightsql.SqlInfoSupportsOrderByUnrelated, flightsql.SqlInfoSupportsLikeEscapeClause, flightsql.SqlInfoAllTablesAreASelectable,
	} {
		info[key] = true
	}
	for _, key := range []flightsql.SqlInfo{
		// JDBC's commit() and rollback() send nothing.
		flightsql.SqlInfoTransactionsSupported, flightsql.SqlInfoSavePointsSupported,
		flightsql.SqlInfoSupportsDifferentTableCorrelationNames,
		flightsql.SqlInfoSupportsIntegrityEnhancementFacility, flightsql.SqlInfoSelectForUpdateSupported,
		flightsql.SqlInfoStoredProceduresSupported, flightsql.SqlInfoMaxRowSizeIncludesBlobs,
		flightsql.SqlInfoDataDefinitionCausesTransactionCommit, flightsql.SqlInfoDataDefinitionsInTransactionsIgnored,
		flightsql.SqlInfoNamedParametersSupported, flightsql.SqlInfoLocatorsUpdateCopy,
		flightsql.SqlInfoStoredFunctionsUsingCallSyntaxSupported,
	} {
		info[key] = false
	}
	// The keys between these two are limits, and 0 is "none".
	for key := flightsql.SqlInfoMaxBinaryLiteralLen; key <= flightsql.SqlInfoMaxUsernameLen; key++ {
		if info[key] == nil {
			info[key] = int64(0)
		}
	}
	for key, value := range info {
		if err := h.RegisterSqlInfo(key, value); err != nil {
			return err
		}
	}
	return nil
}
