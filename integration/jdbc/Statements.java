import java.math.BigDecimal;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;

/** Parameters, changes and errors. */
public class Statements {
  private static String query(Client client, String sql, Object... values) throws SQLException {
    try (PreparedStatement statement = client.connection.prepareStatement(sql)) {
      for (int i = 0; i < values.length; i++) {
        statement.setObject(i + 1, values[i]);
      }
      return Client.text(statement.executeQuery());
    }
  }

  public static void preparedStatementIsReused(Client client) throws Exception {
    try (PreparedStatement statement = client.connection.prepareStatement("SELECT file FROM t WHERE id = ? AND text <> ?")) {
      for (long id : new long[] {5, 170_000}) {
        statement.setLong(1, id);
        statement.setString(2, "it's");
        Client.expect(Long.toString(id / 20_000), Client.text(statement.executeQuery()));
      }
    }
  }

  public static void parametersKeepTheirValues(Client client) throws Exception {
    Client.expect("2.25,2024-02-29 01:02:03.004",
        query(client, "SELECT ?::DECIMAL(9,2) + 1, ?::TIMESTAMP::VARCHAR", new BigDecimal("1.25"), Timestamp.valueOf("2024-02-29 01:02:03.004")));
    Client.expect("12:34:56,0",
        query(client, "SELECT ?::TIME, count(*) FILTER (file = ?) FROM t HAVING sum(id) > ?", Time.valueOf("12:34:56"), (1L << 32) + 1, 0L));
  }

  public static void parametersOfOpenTypeTakeWhatFits(Client client) throws Exception {
    Client.expect("text,a!", query(client, "SELECT ?, ? || '!'", "text", "a"));
    Client.expect("12,2.5,3", query(client, "SELECT id + ?, id * ?, ? + ? FROM t WHERE id = 5", 7L, 0.5, 1, 2));
    Client.expect("2024-03-01,2024,1.3",
        query(client, "SELECT DATE '2024-02-28' + ?, year(?), round(1.26, ?)", 2, Timestamp.valueOf("2024-02-29 01:02:03"), 1));
    Client.expectError("write ?::BIGINT", () -> query(client, "SELECT id + ? FROM t WHERE id = 5", (1L << 53) + 1));
  }

  public static void errorLeavesTheConnectionUsable(Client client) throws Exception {
    Client.expectError("table \"nope\" not found", () -> client.open("FROM nope"));
    Client.expect("roost.main.t", client.query("CALL system.flush('t')"));
  }

  public static void changesAreMadeOnce(Client client) throws Exception {
    try (Statement statement = client.connection.createStatement()) {
      Client.expect(false, statement.execute("CREATE TABLE w (n INTEGER, s VARCHAR)"));
      Client.expect(false, statement.execute("INSERT INTO w VALUES (1, 'a')"));
      Client.expect(1, statement.getUpdateCount());
      Client.expect(1, statement.executeUpdate("UPDATE w SET n = n + 1"));
    }
    Client.expect("3", client.query("INSERT INTO w VALUES (3, NULL) RETURNING n"));
    try (PreparedStatement insert = client.connection.prepareStatement("INSERT INTO w VALUES (? + 1, ?)")) {
      for (int n = 3; n <= 5; n++) {
        insert.setInt(1, n);
        insert.setString(2, "it's");
        insert.addBatch();
      }
      insert.executeBatch();
    }
    try (PreparedStatement delete = client.connection.prepareStatement("DELETE FROM w WHERE n = ?")) {
      delete.setInt(1, 5);
      Client.expect(1, delete.executeUpdate());
    }
    client.execute("BEGIN", "DELETE FROM w", "ROLLBACK", "BEGIN", "INSERT INTO w (n) VALUES (7)", "COMMIT");
    Client.expect("2;3;4;6;7", client.query("SELECT n FROM w ORDER BY n"));
    client.execute("DROP TABLE w");
  }
}
