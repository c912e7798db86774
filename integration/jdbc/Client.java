import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.Callable;

/** A connection for one check. Table t has 9 files of 20,000 rows: id, file, and text, the MD5 of id. */
final class Client implements AutoCloseable {
  static final int ROWS = 180_000;
  /** A result that is ten times the workers' spools. */
  static final String BIG = "SELECT id, repeat(text, 22) FROM t";
  static final String ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1";

  final String url;
  final Connection connection;

  Client(String url) throws SQLException {
    this.url = url;
    connection = DriverManager.getConnection(url, System.getenv("ROOST_USER"), System.getenv("ROOST_PASSWORD"));
  }

  Client with(String property) throws SQLException {
    return new Client(url + "&" + property);
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }

  ResultSet open(String sql) throws SQLException {
    Statement statement = connection.createStatement();
    statement.closeOnCompletion();
    return statement.executeQuery(sql);
  }

  void execute(String... statements) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      for (String sql : statements) {
        statement.execute(sql);
      }
    }
  }

  String query(String sql) throws SQLException {
    return text(open(sql));
  }

  /** Returns the sum of a column of system.status(). */
  long total(String figure) throws SQLException {
    return column(open("CALL system.status()"), figure).stream().mapToLong(Long::parseLong).sum();
  }

  void awaitIdle() throws Exception {
    eventually("the workers are idle", () -> total("running_tasks") + total("queued_tasks") == 0);
  }

  /** Reads rows to their end, as "a,b;c,d". */
  static String text(ResultSet rows) throws SQLException {
    try (rows) {
      StringJoiner all = new StringJoiner(";");
      while (rows.next()) {
        StringJoiner row = new StringJoiner(",");
        for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
          row.add(rows.getString(i));
        }
        all.add(row.toString());
      }
      return all.toString();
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

  /** Checks that the first column has each id of t once. */
  static void expectEveryId(ResultSet rows) throws SQLException {
    try (rows) {
      BitSet seen = new BitSet();
      int count = 0;
      for (; rows.next(); count++) {
        seen.set(rows.getInt(1));
      }
      expect(List.of(ROWS, ROWS), List.of(count, seen.nextClearBit(0)));
    }
  }

  static void expect(Object want, Object got) {
    if (!Objects.equals(want, got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }

  static void expectError(String part, Callable<?> call) {
    StringBuilder messages = new StringBuilder();
    try {
      call.call();
    } catch (Exception e) {
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        messages.append(cause).append('\n');
      }
    }
    if (!messages.toString().contains(part)) {
      throw new AssertionError("got the error '" + messages + "', want one with " + part);
    }
  }

  static void eventually(String what, Callable<Boolean> holds) throws Exception {
    // The workers would stop an unread task by themselves after 30 seconds.
    for (long deadline = System.nanoTime() + 20_000_000_000L; !holds.call(); Thread.sleep(20)) {
      if (System.nanoTime() > deadline) {
        throw new AssertionError("timed out waiting until " + what);
      }
    }
  }
}
