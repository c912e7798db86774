import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;

/** Table t has 9 files of 20,000 rows: id, file, and text, the MD5 of id. */
public class Checks {
  static final int ROWS = 180_000;

  public static void main(String[] args) throws Exception {
    String user = System.getenv("ROOST_USER");
    String password = System.getenv("ROOST_PASSWORD");
    try (Connection connection = DriverManager.getConnection(args[0], user, password)) {
      readsEveryRow(connection, 22);
      bindsParameters(connection);
      bindsExactValues(connection);
      browses(connection.getMetaData());
      survivesErrors(connection);
      readsWideIntegers(connection);
      writesOnce(connection);
    }
    // With a catalog the driver sets up a session at each worker. The connection stays open,
    // because version 18.3 then closes its own channel twice and throws.
    readsEveryRow(DriverManager.getConnection(args[0] + "&catalog=roost", user, password), 1);
    System.out.println("JDBC checks passed");
    System.exit(0);
  }

  static void expect(Object want, Object got) {
    if (!Objects.equals(want, got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    try (rows) {
      List<String> values = new ArrayList<>();
      while (rows.next()) {
        values.add(rows.getString(name));
      }
      return values;
    }
  }

  /** With 22 repeats, the result is ten times the spools. */
  static void readsEveryRow(Connection connection, int repeats) throws Exception {
    MessageDigest md5 = MessageDigest.getInstance("MD5");
    BitSet seen = new BitSet();
    try (Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery("SELECT id, repeat(text, " + repeats + ") FROM t")) {
      while (rows.next()) {
        int id = rows.getInt(1);
        byte[] digest = md5.digest(Integer.toString(id).getBytes(StandardCharsets.UTF_8));
        expect(HexFormat.of().formatHex(digest).repeat(repeats), rows.getString(2));
        expect(false, seen.get(id));
        seen.set(id);
      }
    }
    expect(ROWS, seen.cardinality());
  }

  static void bindsParameters(Connection connection) throws SQLException {
    try (PreparedStatement statement =
        connection.prepareStatement("SELECT file FROM t WHERE id = ? AND text <> ?")) {
      for (long id : new long[] {5, 170_000}) {
        statement.setLong(1, id);
        statement.setString(2, "it's");
        expect(List.of(Long.toString(id / 20_000)), column(statement.executeQuery(), "file"));
      }
    }
    try (PreparedStatement statement =
        connection.prepareStatement("SELECT ? AS a, ?::DECIMAL(9,2) + 1 AS b, ?::TIMESTAMP::VARCHAR AS c")) {
      statement.setString(1, "open type");
      statement.setBigDecimal(2, new BigDecimal("1.25"));
      statement.setTimestamp(3, java.sql.Timestamp.valueOf("2024-02-29 01:02:03.004"));
      try (ResultSet rows = statement.executeQuery()) {
        expect(true, rows.next());
        expect("open type", rows.getString("a"));
        expect(new BigDecimal("2.25"), rows.getBigDecimal("b"));
        expect("2024-02-29 01:02:03.004", rows.getString("c"));
      }
    }
  }

  static void bindsExactValues(Connection connection) throws SQLException {
    String sql = "SELECT ?::TIME::VARCHAR || count(*) FILTER (file = ?) AS v FROM t HAVING sum(id) > ?";
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setTime(1, java.sql.Time.valueOf("12:34:56"));
      statement.setLong(2, (1L << 32) + 1);
      statement.setLong(3, 0);
      expect(List.of("12:34:560"), column(statement.executeQuery(), "v"));
    }
  }

  static void browses(DatabaseMetaData about) throws Exception {
    for (java.lang.reflect.Method getter : DatabaseMetaData.class.getMethods()) {
      Class<?> result = getter.getReturnType();
      if (getter.getParameterCount() == 0 && (result.isPrimitive() || result == String.class)) {
        getter.invoke(about); // the driver throws for a key that the server left out
      }
    }
    expect("Roost", about.getDatabaseProductName());
    expect("\"", about.getIdentifierQuoteString());
    expect(false, about.supportsTransactions());
    expect(true, about.getSQLKeywords().contains("QUALIFY"));
    expect(List.of("roost"), column(about.getCatalogs(), "TABLE_CAT"));
    expect(List.of("main"), column(about.getSchemas(), "TABLE_SCHEM"));
    expect(List.of("t"), column(about.getTables("roost", "main", "%", null), "TABLE_NAME"));
    expect(List.of("BIGINT", "INTEGER", "VARCHAR"), column(about.getColumns(null, null, "t", "%"), "TYPE_NAME"));
    expect(List.of(), column(about.getPrimaryKeys("roost", "main", "t"), "COLUMN_NAME"));
  }

  static void survivesErrors(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      String message = "";
      try {
        statement.executeQuery("FROM nope");
      } catch (SQLException e) {
        message = e.getMessage();
      }
      expect(true, message.contains("table \"nope\" not found"));
      expect(List.of("roost.main.t"), column(statement.executeQuery("CALL system.flush('t')"), "table"));
    }
  }

  static void writesOnce(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      expect(false, statement.execute("CREATE TABLE w (n INTEGER, s VARCHAR)"));
      expect(false, statement.execute("INSERT INTO w VALUES (1, 'a')"));
      expect(1, statement.getUpdateCount());
      expect(1, statement.executeUpdate("UPDATE w SET n = n + 1"));
      expect(List.of("3"), column(statement.executeQuery("INSERT INTO w VALUES (3, NULL) RETURNING n"), "n"));
      try (PreparedStatement insert = connection.prepareStatement("INSERT INTO w VALUES (?, ?)")) {
        for (int n = 4; n <= 6; n++) {
          insert.setInt(1, n);
          insert.setString(2, "it's");
          insert.addBatch();
        }
        insert.executeBatch();
      }
      try (PreparedStatement delete = connection.prepareStatement("DELETE FROM w WHERE n = ?")) {
        delete.setInt(1, 5);
        expect(1, delete.executeUpdate());
      }
      for (String sql : List.of("BEGIN", "DELETE FROM w", "ROLLBACK", "BEGIN", "INSERT INTO w (n) VALUES (7)", "COMMIT")) {
        statement.execute(sql);
      }
      expect(List.of("2", "3", "4", "6", "7"), column(statement.executeQuery("FROM w ORDER BY n"), "n"));
      statement.execute("DROP TABLE w");
    }
  }

  static void readsWideIntegers(Connection connection) throws SQLException {
    String sql =
        "SELECT sum(id), 200::UTINYINT, 60000::USMALLINT, 4000000000::UINTEGER, 18446744073709551615::UBIGINT FROM t";
    try (Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery(sql)) {
      expect(true, rows.next());
      List<String> want = List.of("16199910000", "200", "60000", "4000000000", "18446744073709551615");
      for (int i = 0; i < want.size(); i++) {
        expect(want.get(i), rows.getObject(i + 1).toString());
      }
    }
  }
}
