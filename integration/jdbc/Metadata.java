import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;

/** What tools ask of the driver. */
public class Metadata {
  /** The driver throws for a key of SqlInfo that the server left out, or gave another type. */
  public static void everyGetterAnswers(Client client) throws Exception {
    DatabaseMetaData about = client.connection.getMetaData();
    Set<String> failed = new TreeSet<>();
    for (Method getter : DatabaseMetaData.class.getDeclaredMethods()) {
      try {
        Object[] arguments = Arrays.stream(getter.getParameterTypes()).map(type -> argument(getter, type)).toArray();
        if (getter.invoke(about, arguments) instanceof ResultSet rows) {
          Client.text(rows);
        }
      } catch (InvocationTargetException e) {
        // The driver has a few stubs, which ask the server nothing.
        if (!"todo: implement this method".equals(e.getCause().getMessage())) {
          failed.add(getter.getName() + ": " + e.getCause());
        }
      }
    }
    Client.expect(Set.of(), failed);
  }

  private static Object argument(Method getter, Class<?> type) {
    if (type == int.class) {
      return getter.getName().contains("Isolation") ? Connection.TRANSACTION_NONE : ResultSet.TYPE_FORWARD_ONLY;
    }
    return type == boolean.class ? false : type == String.class ? "roost" : null;
  }

  /** The calls of DBeaver's generic data source, with the URL that its set-up gives. */
  public static void dbeaverConnectsBrowsesAndPreviews(Client client) throws Exception {
    client.execute("CREATE SCHEMA \"odd one\"", "CREATE VIEW \"odd one\".a_b AS SELECT 1.50::DECIMAL(9,2) AS price, "
        + "TIMESTAMPTZ '2024-02-29 01:02:03+00' AS \"at\", 'b'::ENUM('a', 'b') AS kind, {'n': [1]} AS nested");
    try (Client tool = client.with("roost-timestamps=text&threadPoolSize=2")) {
      connect(tool.connection);
      browse(tool.connection.getMetaData());
      Client.expect("1.50,2024-02-29 01:02:03+00,b,{\"n\":[1]}", preview(tool.connection, "roost.\"odd one\".a_b").get(0));
      Client.expect(200, preview(tool.connection, "roost.main.t").size());
      Client.expect("180000", tool.query("SELECT COUNT(*) FROM roost.main.t"));
      Client.expect("179999", tool.query("SELECT x.id FROM roost.main.t x WHERE file = 8 ORDER BY x.id DESC LIMIT 1"));
    } finally {
      client.execute("DROP VIEW \"odd one\".a_b", "DROP SCHEMA \"odd one\"");
    }
  }

  private static void connect(Connection connection) throws Exception {
    DatabaseMetaData about = connection.getMetaData();
    connection.setAutoCommit(true);
    Client.expect(List.of(true, false), List.of(connection.isValid(5), about.isReadOnly()));
    Client.expect(List.of("Roost", false), List.of(about.getDatabaseProductName(), about.getDatabaseProductVersion().isEmpty()));
    Client.expect(List.of("catalog", "schema", "procedure"),
        List.of(about.getCatalogTerm(), about.getSchemaTerm(), about.getProcedureTerm()));
    Client.expect(List.of("\"", "\\", ""),
        List.of(about.getIdentifierQuoteString(), about.getSearchStringEscape(), about.getExtraNameCharacters()));
    Client.expect(List.of(true, true, true),
        List.of(about.supportsBatchUpdates(), about.supportsCorrelatedSubqueries(), about.isCatalogAtStart()));
    // Otherwise it would offer a Rollback that does nothing.
    Client.expect(false, about.supportsTransactions());
    Client.expect(Connection.TRANSACTION_NONE, about.getDefaultTransactionIsolation());
    Client.expect(false, about.supportsTransactionIsolationLevel(Connection.TRANSACTION_SERIALIZABLE));
    // Otherwise it would name a table without its schema.
    Client.expect(List.of(true, true),
        List.of(about.supportsSchemasInDataManipulation(), about.supportsCatalogsInDataManipulation()));
    Client.expect(List.of(true, true, true, true, true),
        List.of(about.getSQLKeywords().contains("QUALIFY"), about.getNumericFunctions().contains("ABS"),
        about.getStringFunctions().contains("LTRIM"), about.getSystemFunctions().contains("IFNULL"), about.getTimeDateFunctions().contains("YEAR")));
    Client.text(about.getTypeInfo());
  }

  private static void browse(DatabaseMetaData about) throws Exception {
    Client.expect(List.of("MATERIALIZED VIEW", "TABLE", "VIEW"), Client.column(about.getTableTypes(), "TABLE_TYPE"));
    Client.expect(true, Client.column(about.getCatalogs(), "TABLE_CAT").contains("roost"));
    Client.expect(true, Client.column(about.getSchemas("roost", "%"), "TABLE_SCHEM").containsAll(List.of("main", "odd one")));
    Client.expect(List.of("t"), Client.column(about.getTables("roost", "main", "%", null), "TABLE_NAME"));
    Client.expect(List.of("VIEW"), Client.column(about.getTables("roost", "odd one", "%", null), "TABLE_TYPE"));
    Client.expect(List.of("BIGINT", "INTEGER", "VARCHAR"), Client.column(about.getColumns("roost", "main", "t", "%"), "TYPE_NAME"));
    Client.expect(List.of("price", "at", "kind", "nested"), Client.column(about.getColumns("roost", "odd one", "a\\_b", "%"), "COLUMN_NAME"));
    Client.expect(List.of("9"), Client.column(about.getColumns("roost", "odd one", "a\\_b", "price"), "COLUMN_SIZE"));
    Client.expect(List.of("2"), Client.column(about.getColumns("roost", "odd one", "a\\_b", "price"), "DECIMAL_DIGITS"));
    for (ResultSet none : List.of(about.getPrimaryKeys("roost", "main", "t"), about.getImportedKeys("roost", "main", "t"),
        about.getExportedKeys("roost", "main", "t"), about.getIndexInfo("roost", "main", "t", false, true))) {
      Client.expect("", Client.text(none));
    }
  }

  private static List<String> preview(Connection connection, String table) throws Exception {
    try (Statement statement = connection.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY)) {
      statement.setMaxRows(200);
      statement.setFetchSize(200);
      Client.expect(true, statement.execute("SELECT x.* FROM " + table + " x"));
      ResultSet rows = statement.getResultSet();
      ResultSetMetaData about = rows.getMetaData();
      List<String> shown = new ArrayList<>();
      while (rows.next()) {
        StringJoiner row = new StringJoiner(",");
        for (int i = 1; i <= about.getColumnCount(); i++) {
          row.add(String.valueOf(rows.getObject(about.getColumnLabel(i))));
        }
        shown.add(row.toString());
      }
      return shown;
    }
  }
}
