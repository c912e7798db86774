package flightsql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/substrait"
)

// registerSQLInfo gives every key of the specification, and no other, since JDBC throws for one that
// it does not know. It also casts each value strictly, so the Go types here matter.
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
		flightsql.SqlInfoFlightSqlServerStatementTimeout:            int32(boundLifetime.Milliseconds()),
		flightsql.SqlInfoFlightSqlServerTransactionTimeout:          int32(coordinator.TransactionTimeout.Milliseconds()),

		flightsql.SqlInfoDDLCatalog:           false,
		flightsql.SqlInfoDDLSchema:            true,
		flightsql.SqlInfoDDLTable:             true,
		flightsql.SqlInfoIdentifierCase:       int32(flightsql.SqlCaseSensitivityCaseInsensitive),
		flightsql.SqlInfoQuotedIdentifierCase: int32(flightsql.SqlCaseSensitivityCaseInsensitive),
		flightsql.SqlInfoNullOrdering:         int32(flightsql.SqlNullOrderingSortAtEnd),

		flightsql.SqlInfoIdentifierQuoteChar: `"`,
		flightsql.SqlInfoSearchStringEscape:  `\`,
		flightsql.SqlInfoExtraNameChars:      "",
		flightsql.SqlInfoCatalogTerm:         "catalog",
		flightsql.SqlInfoSchemaTerm:          "schema",
		flightsql.SqlInfoProcedureTerm:       "procedure",
		flightsql.SqlInfoCatalogAtStart:      true,
		flightsql.SqlInfoKeywords:            keywords,
		flightsql.SqlInfoMaxStatementLen:     int64(kernel.MaxStatementBytes),

		// Tools complete these names. They are the kernel's that JDBC and ODBC also have.
		flightsql.SqlInfoNumericFunctions:  strings.Fields("ABS ACOS ASIN ATAN ATAN2 CEILING COS COT DEGREES EXP FLOOR LOG10 MOD PI POWER RADIANS ROUND SIGN SIN SQRT TAN"),
		flightsql.SqlInfoStringFunctions:   strings.Fields("ASCII CHAR_LENGTH CHARACTER_LENGTH CONCAT LCASE LEFT LENGTH LTRIM OCTET_LENGTH REPEAT REPLACE RIGHT RTRIM SUBSTRING UCASE"),
		flightsql.SqlInfoSystemFunctions:   strings.Fields("IFNULL USER"),
		flightsql.SqlInfoDateTimeFunctions: strings.Fields("CURRENT_DATE DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR HOUR MINUTE MONTH MONTHNAME NOW QUARTER SECOND WEEK YEAR"),

		flightsql.SqlInfoSupportsConvert: map[int32][]int32{},

		// Each of these is a set of bits, numbered by the enum of the same name.
		flightsql.SqlInfoSupportedTransactionsIsolationlevels:                int32(0b1),    // none
		flightsql.SqlInfoSupportedSubqueries:                                 int32(0b1111), // comparisons, EXISTS, IN, quantified
		flightsql.SqlInfoOuterJoinsSupportLevel:                              int32(0b110),  // limited, full
		flightsql.SqlInfoSupportedGroupBy:                                    int32(0b11),   // unrelated, beyond SELECT
		flightsql.SqlInfoSupportedUnions:                                     int32(0b11),   // UNION, UNION ALL
		flightsql.SqlInfoSupportedResultSetTypes:                             int32(0b10),   // forward only
		flightsql.SqlInfoSupportedConcurrenciesForResultSetForwardOnly:       int32(0b10),   // read only
		flightsql.SqlInfoSupportedConcurrenciesForResultSetUnspecified:       int32(0),
		flightsql.SqlInfoSupportedConcurrenciesForResultSetScrollSensitive:   int32(0),
		flightsql.SqlInfoSupportedConcurrenciesForResultSetScrollInsensitive: int32(0),
		flightsql.SqlInfoSupportedGrammar:                                    int32(0b1), // minimum
		flightsql.SqlInfoANSI92SupportedLevel:                                int32(0),
		flightsql.SqlInfoSupportedPositionedCommands:                         int32(0),
		flightsql.SqlInfoSchemasSupportedActions:                             int32(0),
		flightsql.SqlInfoCatalogsSupportedActions:                            int32(0),

		flightsql.SqlInfoDefaultTransactionIsolation: int32(0), // none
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
	h.sqlInfo = info
	return h.RegisterSqlInfo(flightsql.SqlInfoFlightSqlServerName, info[flightsql.SqlInfoFlightSqlServerName]) // GetFlightInfoSqlInfo wants one
}

// DoGetSqlInfo leaves out the keys that it does not know. arrow-go's fails for them.
func (h *handlers) DoGetSqlInfo(ctx context.Context, command flightsql.GetSqlInfo) (*arrow.Schema, <-chan flight.StreamChunk, error) { //nolint:revive // the interface names it
	answer, keys := flightsql.BaseServer{Alloc: h.Alloc}, infoKeys{}
	for _, key := range slices.Sorted(maps.Keys(h.sqlInfo)) {
		if wanted := command.GetInfo(); len(wanted) > 0 && !slices.Contains(wanted, uint32(key)) {
			continue
		}
		value := h.sqlInfo[key]
		if key == flightsql.SqlInfoDefaultTransactionIsolation && sessionOf(ctx).Client != kernel.AnyClient {
			value = int64(value.(int32)) // as JDBC casts it, against the specification
		}
		if err := answer.RegisterSqlInfo(key, value); err != nil {
			return nil, nil, err
		}
		keys = append(keys, uint32(key))
	}
	return answer.DoGetSqlInfo(ctx, keys)
}

type infoKeys []uint32

func (k infoKeys) GetInfo() []uint32 { return k }
